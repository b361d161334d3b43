"""Which tokens of a chat are its content, and which are the template's overhead."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tokviz.analysis.chat.template import Message, render
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.text import Mask, byte_offsets, replace_surrogates
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.errors import TokvizError

_OPEN, _CLOSE = "\U0010fffa", "\U0010fffb"  # Private use.

EXAMPLE = [
    {"role": "user", "content": "Why is the sky blue?"},
    {"role": "assistant", "content": "Air scatters blue light the most."},
    {"role": "user", "content": "And at sunset?"},
]


@dataclass(frozen=True)
class Chat:
    result: Tokenization
    """Of the rendered text, with the ids that `apply_chat_template` gives."""
    is_content: Mask
    doubled_bos: str | None
    """A warning, if encoding the text the usual way would begin with BOS twice."""


def chat(
    handle: TokenizerHandle,
    messages: Sequence[Message],
    prompt: bool = True,
    template: str | None = None,
) -> Chat:
    """`prompt` adds the opening of the assistant's turn."""
    template = template or handle.info.chat_template
    if not template:
        raise TokvizError(f"{handle.name} has no chat template.")
    spellings = {piece.id: piece.spelling for piece in handle.info.specials}
    roles = {
        "bos_token": handle.info.bos,
        "eos_token": handle.info.eos,
        "pad_token": handle.info.pad,
    }
    tokens = handle.info.named_tokens or {
        k: spellings[id] for k, id in roles.items() if id in spellings
    }
    fill = partial(render, template, variables={**tokens, "add_generation_prompt": prompt})
    text, _ = replace_surrogates(fill(messages))
    marked = ""
    with suppress(TokvizError):
        marked, _ = replace_surrogates(fill([_marked(message) for message in messages]))
    spans = _content_spans(text, marked, messages)
    return run_isolated(partial(_tokenize, handle, text, spans), [handle], len(text))


def _marked(message: Message) -> Message:
    """Inside any white space at its ends, so that a template can still trim that."""
    content = message["content"]
    core = content.strip()
    return {
        **message,
        "content": content.replace(core, _OPEN + core + _CLOSE, 1) if core else content,
    }


def _content_spans(text: str, marked: str, messages: Sequence[Message]) -> list[tuple[int, int]]:
    """In characters. The marks are believed if they changed nothing else."""
    parts = re.split(f"[{_OPEN}{_CLOSE}]", marked)
    if "".join(parts) == text and len(parts) % 2:
        edges = np.cumsum([len(part) for part in parts]).tolist()
        return [*zip(edges[::2], edges[1::2], strict=False)]
    spans, at = [], 0
    for content in (message["content"].strip() for message in messages):
        if content and (start := text.find(content, at)) >= 0:
            spans.append((start, at := start + len(content)))
    return spans


def _tokenize(handle: TokenizerHandle, text: str, spans: list[tuple[int, int]]) -> Chat:
    tokenizer = Tokenizer(handle)
    result = Tokenizer(replace(handle, _backend=handle.backend.unlimited)).inspect(
        text, specials=False
    )
    inside = np.zeros(len(result.spans.status) + 1, np.int64)
    offsets = byte_offsets(text)
    for start, end in spans:
        inside[offsets[start] + 1 : offsets[end] + 1] = 1
    before = np.cumsum(inside)
    is_content = before[result.spans.end] > before[result.spans.start]
    bos, warning = handle.info.bos, None
    if bos is not None and tokenizer.encode(text)[:2] == [bos, bos] != result.ids[:2]:
        warning = (
            f"The chat template writes {tokenizer.piece(bos)}, and the tokenizer adds another. "
            "Encode the rendered text with add_special_tokens=False."
        )
    elif bos is not None and result.ids[:2] == [bos, bos]:
        warning = f"The rendered text begins with {tokenizer.piece(bos)} twice. Remove one."
    return Chat(result, is_content, warning)
