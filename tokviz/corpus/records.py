"""Parse a row into a record, find a field by its name, and get the text of a training example.

>>> example_text({"id": 7, "Messages": [{"role": "user", "content": "Hi"}, {"value": "Hello"}]})
'Hi\\nHello'
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tokviz.corpus.lines import BadRowError
from tokviz.runtime.json_files import RefusedJsonError, loads
from tokviz.runtime.notices import Option
from tokviz.runtime.wording import listing

Record = Mapping[str, Any]

TEXT = "text"
"""The field that is read where the user names none."""
MESSAGE_LISTS = ("messages", "conversations", "conversation")
PROMPTS = ("prompt", "question", "instruction", "input")
COMPLETIONS = ("completion", "response", "answer", "output")
ID_FIELDS = ("input_ids", "token_ids", "tokens", "ids")
HEADER_FIELDS = (TEXT, "input_ids", *MESSAGE_LISTS[:2], "chosen", *PROMPTS[:3], "output")
"""A table's header is the first line that has one of these, or the field that the user named."""

_EXAMPLE_FIELDS = ["system", "system_prompt", "history", *PROMPTS, "context", *MESSAGE_LISTS]
_EXAMPLE_FIELDS += [*COMPLETIONS, "chosen", "rejected"]
_NOT_PROSE = {"role", "from", "type", "id", "tool_call_id", "image_url", "image", "audio", "video"}
"""The keys of a message whose values a model does not read as text."""


def as_record(row: Any, is_json: bool, field: str | None) -> Record:
    """Parse a row. A bare value gets the key that it would have. A bad row raises an error."""
    if isinstance(row, BadRowError):
        raise row
    if is_json:
        try:
            row = loads(row.removeprefix("\ufeff"), strict=False)  # As `cat` leaves one.
        except json.JSONDecodeError as error:
            raise BadRowError(f"it is not valid JSON ({error.msg})") from error
        except RefusedJsonError as error:
            raise BadRowError(str(error)) from error
    if isinstance(row, dict):
        return row
    if isinstance(row, list) and row:
        return {ID_FIELDS[0] if type(row[0]) is int else MESSAGE_LISTS[0]: row}
    if isinstance(row, str):
        return {field or TEXT: row}
    raise BadRowError("it is not a JSON object")


def field_value(record: Record, field: str) -> Any:
    """Return a field's value. A name such as `meta.lang` reaches into a nested object."""
    if field in record:
        return record[field]
    first, dot, rest = field.partition(".")
    if dot and isinstance(record.get(first), dict):
        return field_value(record[first], rest)
    return record[find_field(list(record), field)]


def find_field(names: Sequence[str], wanted: str) -> str:
    """Return the one of `names` that is `wanted`: exactly, or else but for case and spaces."""
    found = [name for name in names if name == wanted]
    found = found or [name for name in names if fold_name(name) == fold_name(wanted)]
    if len(found) == 1:
        return found[0]
    if found:
        raise BadRowError(f"{len(found)} fields are called {wanted!r}", "Rename one.")
    raise missing_field(names, wanted)


def missing_field(names: Sequence[str], wanted: str) -> BadRowError:
    found = listing([repr(name[:40]) for name in names], 8) or "none"
    holds_ids = ID_FIELDS[0] in map(fold_name, names)
    option = Option.AUDIT if holds_ids else Option.FIELD
    return BadRowError(f"no field {wanted!r} among {found}" + ". It holds ids" * holds_ids, option)


def fold_name(name: object) -> str:
    """Return a field's name without its case and the spaces around it."""
    return str(name).strip().lower()


def fold_keys(record: Mapping[Any, Any]) -> dict[str, Any]:
    """Fold the names of a record's fields. Of two that become equal, the one that was so wins."""
    folded = {fold_name(key): value for key, value in record.items()}
    return folded | {key: value for key, value in record.items() if key in folded}


def decoded(value: object) -> Any:
    """Parse a list or an object that is stored as a string, as in a CSV file."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    try:
        return loads(value, strict=False)
    except ValueError:  # It stays the text that it is.
        return value


def example_text(record: Record) -> str | None:
    """Join the texts of a conversation, or of a prompt and its answers, with line feeds.

    Return None for a record that is neither.
    """
    fields = fold_keys(record)
    has_pair = fields.keys() & {*PROMPTS} and fields.keys() & {*COMPLETIONS}
    if not (has_pair or fields.keys() & {*MESSAGE_LISTS, "chosen"}):
        return None
    values = (fields.get(name) for name in _EXAMPLE_FIELDS)
    return "\n".join(text for value in values for text in _prose(messages_in(value) or value))


def messages_in(value: object) -> list[Mapping[str, Any]] | None:
    """Return the messages that a field holds, or None if it holds a text or nothing."""
    parsed = decoded(value)
    listed = [parsed] if isinstance(parsed, Mapping) else parsed
    first = listed[0] if isinstance(listed, list) and listed else None
    has_role = isinstance(first, Mapping) and {"role", "from"} & fold_keys(first).keys()
    return listed if has_role else None


def _prose(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield from [value] if value else []
    elif isinstance(value, list):
        yield from (text for entry in value for text in _prose(entry))
    elif isinstance(value, Mapping):
        for key, entry in value.items():
            if key == "arguments" and isinstance(entry, Mapping):
                yield json.dumps(entry, ensure_ascii=False, default=str)
            elif fold_name(key) not in _NOT_PROSE:
                yield from _prose(entry)
