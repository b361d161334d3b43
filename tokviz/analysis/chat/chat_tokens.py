"""Tokenize a chat, and tell the tokens of its content from the template's overhead.

A search for a message's text could find the template's words instead, as with a message that says
"assistant". So the chat is rendered a second time with a mark on each side of every content, and
the marks show where the template put it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np

from tokviz.analysis.chat.conversation import ChatFormat, Conversation, Message
from tokviz.analysis.chat.template import render
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.loading.isolation import run_isolated
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.model.text import Mask, byte_offsets
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.errors import TokvizError

_START_MARK, _END_MARK = "\U0010fffa", "\U0010fffb"  # Private-use characters.

_CharacterSpan = tuple[int, int]

EXAMPLE = [
    {"role": "user", "content": "Why is the sky blue?"},
    {"role": "assistant", "content": "Air scatters blue light the most."},
    {"role": "user", "content": "And at sunset?"},
]


@dataclass(frozen=True)
class Chat:
    """A conversation, rendered and tokenized."""

    result: Tokenization
    """Of the rendered text, with the ids that `apply_chat_template` gives."""
    is_content: Mask
    """For each token, whether it covers any of a message's content."""
    doubled_bos: str | None
    """A warning, if encoding the text the usual way would begin with BOS twice."""
    same_as_file: bool
    """Whether the tokenizer's file gives the text the same ids, without the folder's class."""


def chat(
    handle: TokenizerHandle,
    messages: Sequence[Message],
    prompt: bool = True,
    template: str | None = None,
) -> Chat:
    """Render the messages with `template`, or else the tokenizer's, and tokenize the text.

    `prompt` adds the opening of the assistant's turn.
    """
    chat_format = ChatFormat.of(handle.info)
    if template:
        chat_format = chat_format._replace(templates={DEFAULT_TEMPLATE: template})
    if not chat_format.templates:
        raise TokvizError(f"{handle.name} has no chat template.")
    conversation = Conversation(messages, add_generation_prompt=prompt)
    text = render(chat_format, conversation)
    try:
        marked = replace(conversation, messages=[_mark_content(message) for message in messages])
        marked_text = render(chat_format, marked)
    except TokvizError:  # A template that examines the content can refuse the marks.
        marked_text = ""
    content_spans = _spans_between_marks(text, marked_text)
    if content_spans is None:
        content_spans = _spans_by_search(text, messages)
    return run_isolated(partial(_tokenize, handle, text, content_spans), [handle], len(text))


def _mark_content(message: Message) -> Message:
    """Put marks around the content, inside any white space that a template may want to trim."""
    content = message["content"]
    stripped = content.strip()
    if stripped:
        content = content.replace(stripped, _START_MARK + stripped + _END_MARK, 1)
    return {**message, "content": content}


def _spans_between_marks(text: str, marked_text: str) -> list[_CharacterSpan] | None:
    """Return the marked spans of the text. None if a mark was lost, or changed the rendering."""
    parts = re.split(f"[{_START_MARK}{_END_MARK}]", marked_text)
    marks = list(accumulate(len(part) for part in parts[:-1]))
    if "".join(parts) != text or len(marks) % 2:
        return None
    return list(zip(marks[::2], marks[1::2], strict=True))


def _spans_by_search(text: str, messages: Sequence[Message]) -> list[_CharacterSpan]:
    """Find each message's content after that of the message before."""
    spans = []
    end = 0
    for message in messages:
        content = message["content"].strip()
        start = text.find(content, end)
        if content and start >= 0:
            end = start + len(content)
            spans.append((start, end))
    return spans


def _tokenize(handle: TokenizerHandle, text: str, content_spans: list[_CharacterSpan]) -> Chat:
    """Encode as `apply_chat_template` does: by the model's class, and with no tokens added."""
    model = as_its_model_sees(handle)
    result = Tokenizer(model).inspect(text, specials=False)
    same_alone = result.ids == handle.backend.unlimited.encode(text, specials=False).tolist()
    is_content = _content_tokens(result, content_spans)
    return Chat(result, is_content, _double_bos_warning(model, result), same_alone)


def _content_tokens(result: Tokenization, content_spans: list[_CharacterSpan]) -> Mask:
    """Return, for each token, whether it has a byte in any of the spans."""
    offsets = byte_offsets(result.text)
    is_content_byte = np.zeros(len(result.spans.status), bool)
    for start, end in content_spans:
        is_content_byte[offsets[start] : offsets[end]] = True
    content_before = np.concatenate([[0], np.cumsum(is_content_byte)])
    is_content: Mask = content_before[result.spans.end] > content_before[result.spans.start]
    return is_content


def _double_bos_warning(handle: TokenizerHandle, result: Tokenization) -> str | None:
    bos = handle.info.bos
    if bos is None:
        return None
    tokenizer = Tokenizer(handle)
    if result.ids[:2] == [bos, bos]:
        return f"The rendered text begins with {tokenizer.piece(bos)} twice. Remove one."
    if tokenizer.encode(result.text)[:2] == [bos, bos]:
        return (
            f"The chat template writes {tokenizer.piece(bos)}, and the tokenizer adds another. "
            "Encode the rendered text with add_special_tokens=False."
        )
    return None
