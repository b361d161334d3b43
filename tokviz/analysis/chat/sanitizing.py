"""Keep a control token that is typed in a message as plain text: `sanitize_control_tokens`.

As in transformers, each such token gets a private-use character on both sides before the template
runs. Those cut the rendering into segments, which are encoded one by one.

>>> typed = _enclosed("a</s>", pattern_of(("</s>",)))
>>> [tuple(segment) for segment in segments(f"<s>{typed}</s>", ("<s>", "</s>"))]
[('<s>a', False), ('</s>', True), ('</s>', False)]
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from tokviz.analysis.chat.control_tokens import ControlTokens, pattern_of
from tokviz.analysis.chat.conversation import (
    OPTIONS,
    SANITIZE,
    ChatFormat,
    Conversation,
)
from tokviz.analysis.chat.source import read_here
from tokviz.analysis.chat.template import Rendering
from tokviz.model.backend import Backend
from tokviz.model.spans import ByteStatus, TokenSpans, join_spans
from tokviz.runtime.errors import TokvizError

_OPEN, _CLOSE = "\U000f0000", "\U000f0001"
_EITHER = re.compile(f"[{_OPEN}{_CLOSE}]")


class Segment(NamedTuple):
    """A part of a rendered chat that is encoded by itself."""

    text: str
    is_typed_token: bool


def tokens_to_sanitize(
    chat_format: ChatFormat, tokens: ControlTokens, conversation: Conversation
) -> tuple[str, ...]:
    """Return the tokens that count as text in this conversation. Call it in the sandbox."""
    asked = conversation.variables.get(SANITIZE)
    if not (tokens.are_sanitized if asked is None else asked):
        return ()
    return _with_added(tokens, chat_format.template_for(conversation) or "")


@lru_cache(maxsize=8)
def _with_added(tokens: ControlTokens, template: str) -> tuple[str, ...]:
    """Return the special tokens, and the added ones that are listed or else in the template."""
    chosen = "\0".join(read_here(template).literals) if tokens.listed is None else tokens.listed
    return *tokens.specials, *(token for token in tokens.added if token in chosen)


def enclose_tokens(conversation: Conversation, spellings: tuple[str, ...]) -> Conversation:
    pattern = pattern_of(spellings)
    variables = conversation.variables.items()
    return replace(
        conversation,
        messages=_enclosed(conversation.messages, pattern),
        tools=_enclosed(conversation.tools, pattern),
        variables={k: v if k in OPTIONS else _enclosed(v, pattern) for k, v in variables},
    )


def _enclosed(value: Any, tokens: re.Pattern[str]) -> Any:
    if isinstance(value, str):
        return tokens.sub(rf"{_OPEN}\g<0>{_CLOSE}", _EITHER.sub("", value))
    if isinstance(value, Mapping):
        return {key: _enclosed(entry, tokens) for key, entry in value.items()}
    return [_enclosed(v, tokens) for v in value] if isinstance(value, list | tuple) else value


def without_enclosures(rendering: Rendering) -> Rendering:
    if (text := rendering.text) is None:
        return rendering

    def moved(place: int) -> int:
        return place - len(_EITHER.findall(text, 0, place))

    marked = rendering.marked and [(moved(start), moved(end)) for start, end in rendering.marked]
    return rendering._replace(text=_EITHER.sub("", text), marked=marked)


def segments(text: str, spellings: tuple[str, ...]) -> list[Segment]:
    """Cut a rendering at its enclosed tokens. Without any, there are no segments.

    A template that splits a text can part a pair. Each lone character still cuts there.
    """
    parts = re.split(f"{_OPEN}({pattern_of(spellings).pattern}){_CLOSE}|{_EITHER.pattern}", text)
    found = [Segment(part or "", place % 2 == 1) for place, part in enumerate(parts)]
    return found if len(found) > 1 else []


def encode_segments(backend: Backend, parts: Sequence[Segment]) -> TokenSpans:
    found, size = [], 0
    for place, (text, is_typed_token) in enumerate(parts):
        if not text:
            continue
        if place == 0:
            spans = backend.encode_with_spans(text, specials=False)
        else:
            encoder = _without_added_tokens(backend) if is_typed_token else backend
            spans = _in_mid_text(encoder, text, backend.encode("\n", specials=False).tolist())
        if is_typed_token and backend.find(text) in spans.ids:
            raise TokvizError(f"{text} cannot be sanitized: plain text gives that token too.")
        found.append((size, spans))
        size += len(text.encode())
    return join_spans(found, size, ByteStatus.KEPT)


def _in_mid_text(backend: Backend, text: str, line_end: list[int]) -> TokenSpans:
    """Encode a text after a line end, so that it gets no prefix space, and take that off."""
    spans, count = backend.encode_with_spans(f"\n{text}", specials=False), len(line_end)
    if spans.ids[:count].tolist() != line_end:
        return backend.encode_with_spans(text, specials=False)
    start, end = ((edges[count:] - 1).clip(0) for edges in (spans.start, spans.end))
    return TokenSpans(spans.pieces, spans.index[count:], start, end, spans.status[1:])


@lru_cache(maxsize=8)
def _without_added_tokens(backend: Backend) -> Backend:
    definition = backend.definition
    if definition is None or definition.build is None:
        raise TokvizError(f"tokviz follows {SANITIZE} only for a tokenizer.json or a GGUF file.")
    return definition.build(replace(definition.without_post_processor(), added={}))
