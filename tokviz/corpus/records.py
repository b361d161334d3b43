"""Read the rows of JSON, Parquet and Arrow files, and find a field by its name."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from tokviz.corpus import streams
from tokviz.corpus.lines import NumberedLine
from tokviz.runtime import hints, limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.files import unknown_encoding
from tokviz.runtime.wording import listing

Row = tuple[int, list[Any]]
"""A line number, and the values of the fields that were asked for. Where a file has no lines, the
row's number from 1 stands for that."""

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
ARROW_SUFFIXES = (".arrow", ".feather")

_ROWS_AT_ONCE = 1000
_TRAINING_FIELDS = {"messages", "conversations", "input_ids", "chosen"}
_IF_CUT = "If it was cut, copy it again."


def text_head(file: IO[bytes], encoding: str) -> str:
    """Peek at the start of a file's text, without a BOM and white space."""
    try:
        return streams.peek(file).decode(encoding, "ignore").removeprefix("\ufeff").lstrip()
    except LookupError as error:
        raise unknown_encoding(encoding) from error


def spans_lines(head: str) -> bool:
    """Tell from its start whether JSON is an array, or indented objects, and so not JSON Lines."""
    return bool(re.match(r'\[|\{[ \t]*[\r\n]+\s*"[^\n]*[^}\s]\s*\n', head))


def json_lines(origin: str, lines: Iterator[NumberedLine]) -> Iterator[tuple[int, Any]]:
    """Yield the value on each line that is not blank."""
    for number, line in lines:
        if not line.strip():
            continue
        try:
            yield number, json.loads(line.removeprefix("\ufeff"), strict=False)
        except (ValueError, RecursionError) as error:
            raise TokvizError(
                f"{origin}, line {number}: not valid JSON: {getattr(error, 'msg', 'too deep')}. "
                "Each line must hold one JSON object."
            ) from error


def json_rows(
    origin: str, values: Iterable[tuple[int, Any]], fields: Sequence[str], unit: str
) -> Iterator[Row]:
    """Yield the `fields` of each object. For one field, a value can be a bare string."""
    for number, record in values:
        place = f"{origin}, {unit} {number}"
        if isinstance(record, str) and len(fields) == 1:
            record = {fields[0]: record}
        if not isinstance(record, dict):
            raise TokvizError(f"{place}: each {unit} must hold one JSON object.")
        yield number, [field_value(place, record, field) for field in fields]


def column_rows(origin: str, file: IO[bytes], fields: Sequence[str], arrow: bool) -> Iterator[Row]:
    """Yield the `fields` of each row of a Parquet or an Arrow file."""
    number = 1
    for part in record_batches(origin, file, arrow, fields):
        names = [find_field(origin, part.schema.names, field) for field in fields]
        columns = (part.column(name).to_pylist() for name in names)
        yield from enumerate(map(list, zip(*columns, strict=True)), number)
        number += len(part)


def record_batches(
    origin: str, file: IO[bytes], arrow: bool, fields: Sequence[str] | None = None
) -> Iterator[Any]:
    """Yield a Parquet or an Arrow file's rows, a few at a time and with at least the `fields`."""
    from pyarrow import parquet  # Slow to import.

    with native_errors(f"{origin}: not a valid {'Arrow' if arrow else 'Parquet'} file", _IF_CUT):
        if arrow:
            for part in _arrow_batches(file, streams.peek(file)):
                part.validate(full=True)
                yield from (part[n : n + _ROWS_AT_ONCE] for n in range(0, len(part), _ROWS_AT_ONCE))
            return
        table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=limits.MB)
        names = fields and [*{find_field(origin, table.schema_arrow.names, f) for f in fields}]
        yield from table.iter_batches(_ROWS_AT_ONCE, columns=names)


def record_at(origin: str, path: Path, number: int, arrow: bool) -> Any:
    """Return one row as a batch. Only its own row group or record batch is read."""
    import pyarrow
    from pyarrow import parquet

    before = number - 1
    with native_errors(f"{origin}: it cannot be read"):
        mapped = pyarrow.memory_map(str(path))
        if arrow:
            parts = _arrow_batches(mapped, mapped.read_at(8, 0))
        else:
            table, group = parquet.ParquetFile(mapped), 0
            while before >= (count := table.metadata.row_group(group).num_rows):
                before, group = before - count, group + 1
            parts = table.iter_batches(_ROWS_AT_ONCE, [group])
        for part in parts:
            if before < len(part):
                return part.slice(before, 1)
            before -= len(part)
    raise TokvizError(f"{origin}: it no longer has a row {number:,}.")


def _arrow_batches(file: Any, head: bytes) -> Iterator[Any]:
    from pyarrow import ipc

    if not head.startswith(streams.ARROW[1]):
        yield from ipc.open_stream(file)
    else:
        reader = ipc.open_file(file)
        yield from map(reader.get_batch, range(reader.num_record_batches))


def find_field(origin: str, names: Sequence[str], wanted: str) -> str:
    """Return the one of `names` that is `wanted`: exactly, or else but for case and spaces."""
    found = [name for name in names if name == wanted]
    if not found:
        found = [name for name in names if fold_name(name) == fold_name(wanted)]
    if not found:
        raise missing_field(origin, names, wanted)
    if len(found) > 1:
        raise TokvizError(f"{origin}: {len(found)} fields are called {wanted!r}. Rename one.")
    return found[0]


def missing_field(origin: str, names: Sequence[str], wanted: str) -> TokvizError:
    """Return the error for a field that is not among `names`."""
    found = listing([repr(name[:40]) for name in names], 8) or "none"
    is_training_data = not _TRAINING_FIELDS.isdisjoint(map(fold_name, names))
    remedy = (
        f"It holds conversations or ids. {hints.USE_AUDIT}"
        if is_training_data
        else hints.NAME_FIELD
    )
    return TokvizError(f"{origin}: no field {wanted!r} among {found}. {remedy}")


def fold_name(name: str) -> str:
    """Return a field's name without its case and the spaces around it."""
    return name.strip().casefold()


def field_value(origin: str, record: dict[str, Any], field: str) -> Any:
    """Return a field's value. A name such as `meta.lang` reaches into a nested object."""
    if field in record:
        return record[field]
    first, dot, rest = field.partition(".")
    if dot and isinstance(record.get(first), dict):
        return field_value(origin, record[first], rest)
    return record[find_field(origin, list(record), field)]
