"""Tell what a row of training data holds, and read it as texts, conversations or ids."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.audit.sequences import TokenSequence
from tokviz.analysis.chat import parsing
from tokviz.analysis.chat.conversation import Conversation, Message
from tokviz.corpus.records import (
    COMPLETIONS,
    ID_FIELDS,
    MESSAGE_LISTS,
    PROMPTS,
    TEXT,
    Record,
    decoded,
    field_value,
    fold_keys,
    fold_name,
    messages_in,
)
from tokviz.corpus.rows import RowFile
from tokviz.loading.ids import MASKED
from tokviz.model.text import Ints, common_prefix, replace_surrogates
from tokviz.runtime.errors import TokvizError

_MASK_FIELDS = ("assistant_masks", "assistant_mask", "completion_mask", "loss_mask")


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


Sample = TextSample | ChatSample | TokenSequence


class RowFormat(NamedTuple):
    """How to read the rows of one file."""

    layout: str
    file: RowFile
    has_template: bool
    are_chunks: bool = False
    """Whether the rows are cuts of one length from a stream of documents."""
    labels_are_targets: bool = False
    joins_texts: bool = False
    """Whether prompts and their answers are plain text."""
    absent_field: str | None = None
    """A field that the user named and the first rows lack, so that the usual ones are read."""

    def samples(self, row: Any) -> Sequence[Sample]:
        """Read a row. It gives nothing if its text is empty. Raise with a clause if it is bad."""
        return _READERS[self.layout](self, fold_keys(self.file.record(row)))

    @property
    def field(self) -> str | None:
        """The field that the user named, if it is read."""
        return None if self.absent_field else self.file.field


def layout_of(record: Record, field: str | None) -> str | None:
    """Name a record's layout. A field that the user named comes first, and then stored ids."""
    named = named_value(record, field or TEXT)
    if field and named is not None:
        value = decoded(named)
        if isinstance(value, list | np.ndarray) and len(value):
            return "messages" if isinstance(value[0], Mapping) else "input_ids"
        return "text"
    if any(_is_ids(record.get(name)) for name in ID_FIELDS):
        return "input_ids"
    if "chosen" in record and "rejected" in record:
        return "preference"
    if messages := decoded(_first(record, MESSAGE_LISTS)):
        first = messages[0] if isinstance(messages, list) else None
        is_sharegpt = isinstance(first, Mapping) and "from" in fold_keys(first)
        return "sharegpt" if is_sharegpt else "messages"
    if record.keys() & {*COMPLETIONS} and record.keys() & {*PROMPTS}:
        is_alpaca = "instruction" in record and "prompt" not in record
        return "alpaca" if is_alpaca else "prompt-completion"
    return "text" if isinstance(named, str) else None


def _text(row_format: RowFormat, record: Record) -> list[Sample]:
    field = row_format.field or TEXT
    text = named_value(record, field)
    if text is None and fold_name(field).partition(".")[0] not in record:
        raise TokvizError(f"it has no field {field!r}")
    return [] if text is None or text == "" else [TextSample(_string(text, "text"))]


def _messages(row_format: RowFormat, record: Record) -> list[Sample]:
    messages = _chosen_field(row_format, record, MESSAGE_LISTS)
    return [ChatSample(parsing.from_record(record, messages))]


def _prompt_completion(row_format: RowFormat, record: Record) -> list[Sample]:
    prompt, answer = _first(record, PROMPTS), _first(record, COMPLETIONS)
    is_empty = all(isinstance(part, str) and not part for part in (prompt, answer))
    return [] if is_empty else [_answered(row_format, record, prompt, answer, "")]


def _alpaca(row_format: RowFormat, record: Record) -> list[Sample]:
    parts = [record.get("instruction"), _first(record, ("input", "context")) or ""]
    question = "\n\n".join(filter(None, (_string(part, "instruction") for part in parts)))
    answer = _string(_first(record, COMPLETIONS), "output")
    if not row_format.has_template:
        return [_answered(row_format, record, f"{question}\n", answer, "")]
    turns = [*(decoded(record.get("history")) or []), [question, answer]]
    if not all(isinstance(turn, list) and len(turn) == 2 for turn in turns):
        raise TokvizError("its history is not a list of pairs")
    roles = ("user", "assistant")
    messages = [{"role": r, "content": c} for t in turns for r, c in zip(roles, t, strict=True)]
    return [ChatSample(parsing.from_record(record, messages))]


def _preference(row_format: RowFormat, record: Record) -> list[Sample]:
    prompt = _first(record, (*PROMPTS, *MESSAGE_LISTS))
    answers = {name: _as_messages(record.get(name)) for name in ("chosen", "rejected")}
    chosen, rejected = answers.values()
    answered = partial(_answered, row_format, record)
    if chosen and prompt is None and not rejected:
        prompt, record = chosen[:-1], {**record, "chosen": chosen[-1:]}
    if chosen and rejected and any(message["role"] == "user" for message in chosen):
        # Each is a whole conversation, and the prompt is what they share.
        pairs = zip(chosen[:-1], rejected[:-1], strict=False)
        shared = len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])
        return [answered(chosen[:shared], (m or [])[shared:], n) for n, m in answers.items()]
    if prompt is None and not (chosen or rejected):
        texts = {name: _string(record.get(name), name) for name in answers}
        start = common_prefix(*texts.values()).rpartition(" ")[0].rstrip()
        return [TextSample(text, start, name) for name, text in texts.items()]
    return [answered(prompt, record.get(name), name) for name in answers]


def _answered(
    row_format: RowFormat, record: Record, prompt: object, answer: object, title: str
) -> Sample:
    """Join a prompt and its answer as text. Messages, or a system prompt, make a conversation."""
    system = parsing.system_prompt(record)
    before, after = _as_messages(prompt), _as_messages(answer)
    if before is None and after is None and not (system and row_format.has_template):
        start = _string(f"{system}\n" * bool(system), "system") + _string(prompt, "prompt")
        return TextSample(start + _string(answer, title or "completion"), start, title)
    before = before or [{"role": "user", "content": _string(prompt, "prompt")}]
    after = after or [{"role": "assistant", "content": _string(answer, title or "completion")}]
    conversation = parsing.from_record(record, [*before, *after])
    return ChatSample(conversation, len(conversation.messages) - len(after), title)


def _ids(row_format: RowFormat, record: Record) -> list[Sample]:
    ids = _integers(_chosen_field(row_format, record, ID_FIELDS), "ids")
    if not len(ids):
        raise TokvizError("it has no ids")

    def per_token(name: str) -> Ints | None:
        values = None if _is_blank(record.get(name)) else _integers(record[name], name)
        if values is not None and len(values) != len(ids):
            raise TokvizError(f"it has {len(ids):,} ids, but its {name} has {len(values):,}")
        return values

    sequence = TokenSequence(ids, should_end=not row_format.are_chunks)
    masks = [mask != 0 for name in _MASK_FIELDS if (mask := per_token(name)) is not None]
    if _is_ids(record.get("labels")):  # A single label is a class.
        labels = _integers(record["labels"], "labels")
        if row_format.labels_are_targets:
            sequence.target_tokens, masks = int((labels != MASKED).sum()), []
        else:
            sequence.labels = labels
            masks.append(np.zeros(len(ids), bool))  # There can be too few labels, or too many.
            masks[-1][: len(labels)] = labels[: len(ids)] != MASKED
    sequence.trained = reduce(np.logical_and, masks) if masks else None
    attention, positions = per_token("attention_mask"), per_token("position_ids")
    sequence.attended = None if attention is None else attention != 0
    if not _is_blank(record.get("seq_lengths")):
        ends = np.cumsum(_integers(record["seq_lengths"], "seq_lengths"))
        if not len(ends) or ends[-1] > len(ids) or (np.diff(ends, prepend=0) < 0).any():
            raise TokvizError(f"its seq_lengths do not fit its {len(ids):,} ids")
        first = 0 if sequence.attended is None else int(np.argmax(sequence.attended))
        sequence.starts = first + ends[:-1]
    elif positions is not None:
        sequence.starts = np.flatnonzero(positions == 0)
    elif attention is not None and attention.max() > 1:  # It numbers the documents.
        sequence.starts = np.flatnonzero(np.diff(attention)) + 1
    return [sequence]


_READERS: dict[str, Callable[[RowFormat, Record], list[Sample]]] = {
    "text": _text,
    "messages": _messages,
    "sharegpt": _messages,
    "prompt-completion": _prompt_completion,
    "alpaca": _alpaca,
    "preference": _preference,
    "input_ids": _ids,
}


def _first(record: Record, names: Sequence[str]) -> Any:
    return next((record[name] for name in names if record.get(name) is not None), None)


def named_value(record: Record, field: str) -> Any:
    """Return what a record has in a field that the user named, or None."""
    try:
        return field_value(record, field.lower() if field.lower() in record else field)
    except TokvizError:
        return None


def _chosen_field(row_format: RowFormat, record: Record, usual: Sequence[str]) -> Any:
    if (field := row_format.field) is None:
        return _first(record, usual)
    if (value := named_value(record, field)) is None:
        raise TokvizError(f"it has nothing in the field {field!r}")
    return value


def _string(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TokvizError(f"its {name} is {'missing' if value is None else 'not a text'}")
    return replace_surrogates(value)[0]


def _as_messages(value: object) -> list[Message] | None:
    listed = messages_in(value)
    return parsing.read_messages(listed) if listed else None


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _is_ids(value: object) -> bool:
    values = decoded(value)
    return isinstance(values, np.ndarray) or (
        isinstance(values, list) and not any(isinstance(entry, str | dict) for entry in values[:1])
    )


def _integers(value: object, name: str) -> Ints:
    """Read a list of integers. A tokenizer's batch of one, as in `[[1, 2]]`, counts as its row."""
    values = decoded(value)
    if isinstance(values, list) and len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    try:
        array = np.asarray(values if isinstance(values, list | np.ndarray) else None)
    except ValueError:  # Lists of unequal lengths.
        array = np.asarray(None)
    if array.ndim != 1 or (len(array) and array.dtype.kind not in "iub"):
        raise TokvizError(f"its {name} are not a list of whole numbers")
    return array.astype(np.int64, copy=False)
