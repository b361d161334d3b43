"""Tokenize a chat, and tell for each token whose it is and whether a model is trained on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np

from tokviz.analysis.chat.conservation import Dropped
from tokviz.analysis.chat.content import content_spans
from tokviz.analysis.chat.control_tokens import ControlTokens
from tokviz.analysis.chat.conversation import (
    OPTIONS,
    TEMPLATE_CHOICE,
    ChatFormat,
    Conversation,
    Span,
)
from tokviz.analysis.chat.sanitizing import encode_segments
from tokviz.analysis.chat.served import served_chat
from tokviz.analysis.chat.source import read_source
from tokviz.analysis.chat.turns import RenderedChat, lay_out
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.loading.isolation import run_isolated
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.text import Ints, Mask, byte_offsets
from tokviz.model.tokenization import Tokenization
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.frames import Frame
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

INFERRED = Notice(
    "mask-inferred",
    "The template has no {% generation %} marks, so what is trained was inferred: each of the "
    "assistant's messages, through the token that ends its turn. transformers' own assistant mask "
    "would be all zeros.",
)


@dataclass(frozen=True)
class Chat:
    """A conversation, rendered and tokenized."""

    result: Tokenization
    """Of the rendered text, with the ids that `apply_chat_template` gives."""
    is_content: Mask
    """For each token, whether it covers any of a message's text, reasoning, calls or results."""
    is_trained: Mask
    roles: Sequence[str | None]
    """For each token, the role of its message. None for what only the template writes."""
    inferred: bool
    """Whether `is_trained` was inferred, for lack of `{% generation %}` marks."""
    doubled_bos: Notice | None
    """A warning, if encoding the text the usual way would begin with BOS twice."""
    ignored: Sequence[Notice]
    """Warnings about the messages and the variables that the template ignores."""
    dropped: Sequence[Dropped] = ()
    """The strings of the conversation that do not reach the tokens."""
    is_served: bool = False
    """Whether it is a server's prompt, of which no token is trained."""
    has_ids: bool = True
    """False for a server that gives none. The result then has the text, and no tokens."""

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def text(self) -> str:
        return self.result.text

    @property
    def ids(self) -> list[int]:
        return self.result.ids

    @property
    def trained(self) -> list[int]:
        """0 or 1 for each token."""
        trained: list[int] = self.is_trained.astype(int).tolist()
        return trained

    @property
    def notices(self) -> list[Notice]:
        own = *self.ignored, self.doubled_bos, INFERRED if self.inferred else None
        return [*self.result.notices, *filter(None, own)]

    def to_dict(self) -> dict[str, Any]:
        """Return one entry of `tokviz chat --json`."""
        fields = {name: getattr(self, name) for name in ("text", "ids", "trained", "notices")}
        fields |= {"roles": [*self.roles], "inferred": self.inferred}
        fields |= {"content": self.is_content.astype(int).tolist()}
        if not self.has_ids:
            fields |= dict.fromkeys(["ids", "tokens", "trained", "roles", "content"])
        return self.result.to_dict() | fields | {"dropped": [d.to_dict() for d in self.dropped]}

    def to_frame(self) -> Frame:
        roles = np.array(self.roles, object)
        return self.result.to_frame().assign(role=roles, trained=self.trained)


def chat(handle: TokenizerHandle, conversation: Conversation, template: str | None = None) -> Chat:
    """Render a conversation, and tokenize it. `template` replaces the one that would be picked."""
    if handle.program and not template:
        tokens, contents = served_chat(handle, conversation)
        served = _labelled(tokens, conversation, RenderedChat(tokens.text, "", contents, marked=[]))
        return replace(served, is_served=True, has_ids=handle.program.gives_ids)
    chat_format = format_for(handle, conversation, template)
    job = partial(_chat, handle, chat_format, conversation)
    result = run_isolated(job, [handle], limits.CHAT_BYTES)
    unread = unread_variables(chat_format, conversation)
    return replace(result, ignored=[*result.ignored, unread]) if unread else result


def format_for(
    handle: TokenizerHandle, conversation: Conversation, template: str | None
) -> ChatFormat:
    """Return the templates to render with. Raise if there is none for this conversation."""
    chat_format = ChatFormat.of(handle.info, template)
    name = chat_format.template_name(conversation)
    if template:
        return chat_format._replace(templates={name: template})
    if not chat_format.templates:
        why = ": an engine gives only ids" * handle.spec.is_engine
        raise TokvizError(f"{handle.name} has no chat template{why}.")
    is_source = TEMPLATE_CHOICE in conversation.variables and "{" in name
    if name not in chat_format.templates and not is_source:
        names = listing([*chat_format.templates], 8)
        raise TokvizError(f"{handle.name} has no chat template called {name}, but only {names}.")
    return chat_format


def unread_variables(chat_format: ChatFormat, conversation: Conversation) -> Notice | None:
    """Name the variables that the template never reads, such as a mistyped one."""
    given = [name for name in conversation.variables if name not in OPTIONS]
    read = read_source(chat_format.template_for(conversation) or "").variables if given else []
    if not (unread := [name for name in given if name not in read]):
        return None
    close = get_close_matches(unread[0], [*read, *OPTIONS], n=1)
    unused = f"The chat template does not read {listing(unread)}, so setting that changes nothing."
    return Notice("unread-variable", unused + (f" Did you mean {close[0]}?" if close else ""))


def overlapping(start: Ints, end: Ints, spans: Iterable[Span], offsets: Ints | None) -> Mask:
    """Tell for each token whether it overlaps any span.

    The tokens' `start` and `end` count bytes, and the spans characters. `offsets` has the byte at
    which each character starts, or is None for ASCII.
    """
    mask = np.zeros(len(start), bool)
    for span in spans:
        first, stop = span if offsets is None else offsets[np.minimum(span, len(offsets) - 1)]
        mask[end.searchsorted(first, "right") : start.searchsorted(stop)] = True
    return mask


def tokenized(model: TokenizerHandle, rendered: RenderedChat) -> Tokenization:
    """Encode a rendered chat as `apply_chat_template` does, with no tokens added."""
    result = Tokenizer(model).inspect(rendered.text or "", specials=False)
    if not rendered.segments:
        return result
    spans = encode_segments(model.backend, rendered.segments)
    decoded = model.backend.decode(spans.ids.tolist(), keep_specials=True)
    return replace(result, spans=spans, decoded=decoded)


def _chat(handle: TokenizerHandle, chat_format: ChatFormat, conversation: Conversation) -> Chat:
    (rendered,) = lay_out(chat_format, ControlTokens.of(handle), [conversation])
    if rendered.text is None:
        raise TokvizError(rendered.error)
    model = as_its_model_sees(handle)
    result = tokenized(model, rendered)
    labelled = _labelled(result, conversation, rendered)
    return replace(labelled, doubled_bos=_double_bos_warning(model, result))


def _labelled(result: Tokenization, conversation: Conversation, rendered: RenderedChat) -> Chat:
    """Tell for each token whose it is, and whether it is trained."""
    start, end = result.spans.start, np.maximum.accumulate(result.spans.end)
    within = partial(overlapping, start, end, offsets=byte_offsets(result.text))
    roles = np.full(len(start), None, object)
    spans_by_role: dict[str, list[Span]] = {}
    said = [
        (n, span) for n, spans in content_spans(conversation, rendered).items() for span in spans
    ]
    for index, span in (*said, *rendered.answers.items()):
        spans_by_role.setdefault(conversation.messages[index]["role"], []).append(span)
    for role, spans in spans_by_role.items():
        roles[within(spans)] = role
    lacking = listing([*dict.fromkeys(dropped.where for dropped in rendered.dropped)])
    return Chat(
        result,
        within(span for _, span in said),
        within(rendered.trained),
        roles.tolist(),
        inferred=rendered.marked is None,
        doubled_bos=None,
        ignored=[Notice("left-out", f"The template leaves out all or part of {lacking}.")]
        if lacking
        else [],
        dropped=rendered.dropped,
    )


def _double_bos_warning(handle: TokenizerHandle, result: Tokenization) -> Notice | None:
    bos, tokenizer = handle.info.bos, Tokenizer(handle)
    if bos is None:
        return None
    if result.ids[:2] == [bos, bos]:
        sentence = f"The rendered text begins with {tokenizer.piece(bos)} twice. Remove one."
    elif handle.info.format == "gguf":  # llama.cpp drops the template's BOS if it adds its own.
        return None
    elif tokenizer.encode(result.text)[:2] == [bos, bos]:
        sentence = (
            f"The chat template writes {tokenizer.piece(bos)}, and the tokenizer adds another. "
            "Encode the rendered text with add_special_tokens=False."
        )
    else:
        return None
    return Notice("double-bos", sentence)
