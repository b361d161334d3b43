"""Tell what a row of training data holds, and read it as texts, conversations or ids."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.audit import id_rows
from tokviz.analysis.audit.fields import Fields, ignored_columns, named_value
from tokviz.analysis.audit.id_rows import IdFormat, is_ids
from tokviz.analysis.audit.sequences import StoredRow
from tokviz.analysis.chat import parsing
from tokviz.analysis.chat.conservation import Dropped
from tokviz.analysis.chat.conversation import Conversation, Message, texts_of
from tokviz.analysis.chat.strings import strings_of
from tokviz.corpus.records import (
    COMPLETIONS,
    ID_FIELDS,
    MESSAGE_LISTS,
    PROMPTS,
    TEXT,
    Record,
    as_record,
    decoded,
    fold_keys,
    fold_name,
    messages_in,
)
from tokviz.model.text import common_prefix, replace_surrogates
from tokviz.runtime.errors import TokvizError

STORED = ("input_ids", "rollout")
"""The layouts whose rows hold ids."""
_READ_BY_TRL = {TEXT, "messages", "prompt", "completion", "chosen", "rejected", "tools"}
_READ_BY_TRL |= {"chat_template_kwargs"}


class TextSample(NamedTuple):
    text: str
    prompt: str | None = None
    """The start of the text, which is not trained. None if all is."""
    title: str = ""


class ChatSample(NamedTuple):
    conversation: Conversation
    prompt_messages: int | None = None
    """How many of the messages are the prompt, if the row says so."""
    title: str = ""
    has_filled_keys: bool = False


Sample = TextSample | ChatSample | StoredRow


class Row(NamedTuple):
    samples: Sequence[Sample]
    """None at all if its text is empty."""
    ignored: Sequence[Dropped]
    """What its other columns hold for a model."""
    mapped: set[str]
    """The fields that were read, and that TRL would not read."""


class RowFormat(NamedTuple):
    """How to read the rows of one file."""

    layout: str
    is_json: bool
    """Whether each row is a line that has yet to be parsed."""
    named_field: str | None
    has_template: bool
    ids: IdFormat = IdFormat()
    joins_texts: bool = False
    """Whether prompts and their answers are plain text."""
    lacks_field: bool = False
    """Whether the first rows lack the named field, so that the usual ones are read."""

    def read(self, row: Any) -> Row:
        """Read a row. Raise with a clause if it is bad."""
        record = as_record(row, self.is_json, self.named_field)
        fields = Fields(record, None if self.lacks_field else self.named_field)
        samples = _READERS[self.layout](self, fields)
        if self.layout in STORED:
            is_rollout = self.layout == "rollout"
            return Row(
                samples, (), set() if is_rollout else id_rows.masks_beyond_trl(fields, self.ids)
            )
        unread = fields.unread()
        ignored = ignored_columns(unread, [*_strings(samples)]) if unread else ()
        return Row(samples, ignored, fields.used - _READ_BY_TRL)


def layout_of(record: Record, field: str | None) -> str | None:
    """Name a record's layout. A field that the user named comes first, and then stored ids."""
    named = named_value(record, field or TEXT)
    if field and named is not None:
        value = decoded(named)
        if isinstance(value, list | np.ndarray) and len(value):
            return "messages" if isinstance(value[0], Mapping) else "input_ids"
        return "text"

    def has_ids(*names: str) -> bool:
        return any(is_ids(record.get(name)) for name in names)

    if has_ids(*ID_FIELDS):
        return "input_ids"
    if has_ids(*id_rows.PROMPT_IDS) and has_ids(*id_rows.SAMPLED_IDS, *id_rows.PREFERRED_IDS):
        return "rollout"
    if "chosen" in record and "rejected" in record:
        return "preference"
    if messages := decoded(Fields(record).take(*MESSAGE_LISTS)):
        first = messages[0] if isinstance(messages, list) else None
        is_sharegpt = isinstance(first, Mapping) and "from" in fold_keys(first)
        return "sharegpt" if is_sharegpt else "messages"
    if record.keys() & {*COMPLETIONS} and record.keys() & {*PROMPTS}:
        is_alpaca = "instruction" in record and "prompt" not in record
        return "alpaca" if is_alpaca else "prompt-completion"
    return "text" if isinstance(named, str) else None


def _strings(samples: Sequence[Sample]) -> Iterator[str]:
    for sample in samples:
        if isinstance(sample, ChatSample):
            yield from (string for _, string in strings_of(sample.conversation))
        elif isinstance(sample, TextSample):
            start = len(sample.prompt or "")
            yield from (sample.text[:start], sample.text[start:])


def _text(_: RowFormat, fields: Fields) -> list[Sample]:
    field = fields.chosen or TEXT
    text = named_value(fields.values, field) if fields.chosen else fields.take(TEXT)
    if text is None and fold_name(field).partition(".")[0] not in fields.values:
        raise TokvizError(f"it has no field {field!r}")
    return [] if text is None or text == "" else [TextSample(_string(text, "text"))]


def _messages(_: RowFormat, fields: Fields) -> list[Sample]:
    messages = decoded(fields.take_chosen(MESSAGE_LISTS))
    return [ChatSample(_chat(fields, messages), None, "", parsing.has_filled_keys(messages))]


def _prompt_completion(row_format: RowFormat, fields: Fields) -> list[Sample]:
    prompt, answer = fields.take(*PROMPTS), fields.take(*COMPLETIONS)
    is_empty = all(isinstance(part, str) and not part for part in (prompt, answer))
    return [] if is_empty else [_answered(row_format, fields, prompt, answer, "")]


def _alpaca(row_format: RowFormat, fields: Fields) -> list[Sample]:
    parts = [fields.take("instruction"), fields.take("input", "context") or ""]
    question = "\n\n".join(filter(None, (_string(part, "instruction") for part in parts)))
    answer = _string(fields.take(*COMPLETIONS), "output")
    if not row_format.has_template:
        return [_answered(row_format, fields, f"{question}\n", answer, "")]
    turns = [*(decoded(fields.take("history")) or []), [question, answer]]
    if not all(isinstance(turn, list) and len(turn) == 2 for turn in turns):
        raise TokvizError("its history is not a list of pairs")
    roles = ("user", "assistant")
    messages = [{"role": r, "content": c} for t in turns for r, c in zip(roles, t, strict=True)]
    return [ChatSample(_chat(fields, messages))]


def _preference(row_format: RowFormat, fields: Fields) -> list[Sample]:
    prompt = fields.take(*PROMPTS, *MESSAGE_LISTS)
    given = {name: fields.take(name) for name in ("chosen", "rejected")}
    answers = {name: _as_messages(value) for name, value in given.items()}
    chosen, rejected = answers.values()
    answered = partial(_answered, row_format, fields)
    if chosen and prompt is None and not rejected:
        prompt, given["chosen"] = chosen[:-1], chosen[-1:]
    if chosen and rejected and _is_whole(chosen, prompt):
        # The prompt is what the two conversations share.
        pairs = zip(chosen[:-1], rejected[:-1], strict=False)
        shared = len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])
        return [answered(chosen[:shared], (m or [])[shared:], n) for n, m in answers.items()]
    if prompt is None and not (chosen or rejected):
        texts = {name: _string(value, name) for name, value in given.items()}
        start = common_prefix(*texts.values()).rpartition(" ")[0].rstrip()
        return [TextSample(text, start, name) for name, text in texts.items()]
    return [answered(prompt, value, name) for name, value in given.items()]


def _is_whole(answer: Sequence[Message], prompt: object) -> bool:
    """Tell whether an answer is a whole conversation, to which the row's prompt adds nothing."""
    if not any(message["role"] == "user" for message in answer):
        return False
    messages = _as_messages(prompt) or [{"content": prompt}]
    asked = [text.strip() for message in messages for text in texts_of(message)]
    own = "\n".join(text for message in answer for text in texts_of(message))
    is_held = all(text in own or not any(map(str.isalnum, text)) for text in asked)
    return prompt is None or (is_held and answer[0]["role"] != "assistant")


def _answered(
    row_format: RowFormat, fields: Fields, prompt: object, answer: object, title: str
) -> Sample:
    """Join a prompt and its answer as text. Messages, or a system prompt, make a conversation."""
    system = parsing.system_prompt(fields.values)
    before, after = _as_messages(prompt), _as_messages(answer)
    if before is None and after is None and not (system and row_format.has_template):
        fields.take(*parsing.SYSTEM_FIELDS * bool(system))
        start = _string(f"{system}\n" * bool(system), "system") + _string(prompt, "prompt")
        return TextSample(start + _string(answer, title or "completion"), start, title)
    before = before or [{"role": "user", "content": _string(prompt, "prompt")}]
    after = after or [{"role": "assistant", "content": _string(answer, title or "completion")}]
    conversation = _chat(fields, [*before, *after])
    is_filled = parsing.has_filled_keys(prompt)
    return ChatSample(conversation, len(conversation.messages) - len(after), title, is_filled)


def _chat(fields: Fields, messages: Any) -> Conversation:
    conversation = parsing.from_record(fields.values, messages)
    if len(fields.used) < len(fields.values):
        fields.take("tools")
        fields.take("chat_template_kwargs", "variables")
        if len(conversation.messages) > len(messages):
            fields.take(*parsing.SYSTEM_FIELDS)
    return conversation


_READERS: dict[str, Callable[[RowFormat, Fields], Sequence[Sample]]] = {
    "text": _text,
    "messages": _messages,
    "sharegpt": _messages,
    "prompt-completion": _prompt_completion,
    "alpaca": _alpaca,
    "preference": _preference,
    "input_ids": lambda row_format, fields: id_rows.read_ids(fields, row_format.ids),
    "rollout": lambda row_format, fields: id_rows.read_rollout(fields, row_format.ids),
}


def _string(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TokvizError(f"its {name} is {'missing' if value is None else 'not a text'}")
    return replace_surrogates(value)[0]


def _as_messages(value: object) -> list[Message] | None:
    listed = messages_in(value)
    return parsing.read_messages(listed) if listed else None
