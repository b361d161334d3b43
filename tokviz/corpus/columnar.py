"""Read the rows of Parquet and Arrow files. pyarrow is slow to import, and is imported late."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from tokviz.corpus import streams
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.json_files import loads

_ROWS_AT_ONCE = 1000

Columns = Callable[[Sequence[str]], Sequence[str]]
"""Chooses the columns to read among a file's."""


class Struct(dict[str, Any]):
    """A call's arguments that Arrow stored as a struct, which has the same keys in every row."""


def record_batches(
    origin: str, file: IO[bytes], arrow: bool, columns: Columns
) -> Iterator[tuple[list[dict[str, Any]], int]]:
    """Yield a file's rows a few at a time, with their size in bytes."""
    from pyarrow import parquet

    context = f"{origin}: not a valid {'Arrow' if arrow else 'Parquet'} file"
    with native_errors(context, "If it was cut, copy it again."):
        if arrow:
            parts = _slices(_arrow_batches(file, streams.peek(file)), columns)
        else:
            table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=limits.MB)
            parts = table.iter_batches(_ROWS_AT_ONCE, columns=columns(table.schema_arrow.names))
        yield from ((as_records(part), part.nbytes) for part in parts)


def record_at(origin: str, path: Path, number: int, arrow: bool) -> dict[str, Any]:
    """Return one row. Only its own row group or record batch is read."""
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
                return as_records(part.slice(before, 1))[0]
            before -= len(part)
    raise TokvizError(f"{origin}: it no longer has a row {number:,}.")


def _arrow_batches(file: Any, head: bytes) -> Iterator[Any]:
    from pyarrow import ipc

    if not head.startswith(streams.ARROW[1]):
        yield from ipc.open_stream(file)
    else:
        reader = ipc.open_file(file)
        yield from map(reader.get_batch, range(reader.num_record_batches))


def _slices(parts: Iterator[Any], columns: Columns) -> Iterator[Any]:
    for part in parts:
        part.validate(full=True)
        chosen = part.select(columns(part.schema.names))
        yield from (chosen[n : n + _ROWS_AT_ONCE] for n in range(0, len(part), _ROWS_AT_ONCE))


def as_records(part: Any) -> list[dict[str, Any]]:
    """Turn Arrow's columns into records. A list of integers stays an array, which is quicker."""
    import pyarrow as pa

    def values(field: Any, column: Any) -> list[Any]:
        is_list = pa.types.is_list(column.type) or pa.types.is_large_list(column.type)
        if is_list and pa.types.is_integer(column.type.value_type) and not column.null_count:
            flat = column.flatten()
            if not flat.null_count:
                return np.split(flat.to_numpy(), np.cumsum(column.value_lengths().to_numpy())[:-1])
        listed: list[Any] = column.to_pylist()
        convert = converter(field)
        return [*map(convert, listed)] if convert else listed

    names, columns = part.schema.names, [*map(values, part.schema, part.columns)]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def converter(field: Any, parses_json: bool = True) -> Callable[[Any], Any] | None:
    """Return what gives a field's values as datasets does, or None if they need no change.

    It parses what has Arrow's JSON type, and makes a `Struct` of a call's arguments.
    """
    import pyarrow as pa

    kind = field.type
    # An older pyarrow does not know the type, and leaves its name in the metadata.
    stated = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if getattr(kind, "extension_name", stated) == "arrow.json":
        return _parsed if parses_json else None
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        each = converter(kind.value_field, parses_json)
        return each and (lambda values: values and [*map(each, values)])
    if not pa.types.is_struct(kind):
        return None
    inner = {child.name: found for child in kind if (found := converter(child, parses_json))}
    make = Struct if field.name == "arguments" else dict
    if not inner and make is dict:
        return None
    return lambda value: (
        value and make(value, **{k: convert(value.get(k)) for k, convert in inner.items()})
    )


def _parsed(text: str | None) -> Any:
    try:
        return text and loads(text, strict=False)
    except ValueError:  # datasets keeps a plain string as it is.
        return text
