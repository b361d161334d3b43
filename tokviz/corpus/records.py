"""Read the rows of JSON Lines and Parquet files, and find a field by its name."""

import json
from collections.abc import Iterator, Sequence
from typing import IO, Any

from tokviz.corpus.lines import NumberedLine
from tokviz.runtime import hints, limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.wording import listing

Row = tuple[int, list[Any]]
"""A line number, and the values of the fields that were asked for."""

_PARQUET_ROWS_AT_ONCE = 1000


def json_rows(origin: str, lines: Iterator[NumberedLine], fields: Sequence[str]) -> Iterator[Row]:
    """Yield the `fields` of each line's object. For one field, a line can be a bare string."""
    for number, line in lines:
        if not line.strip():
            continue
        if line.lstrip().startswith("["):
            raise TokvizError(
                f"{origin}, line {number}: a JSON array. Save it as JSON Lines, an object a line."
            )
        try:
            record = json.loads(line.removeprefix("\ufeff"), strict=False)
        except (ValueError, RecursionError) as error:
            raise TokvizError(
                f"{origin}, line {number}: not valid JSON: {getattr(error, 'msg', 'too deep')}. "
                "Each line must hold one JSON object."
            ) from error
        if isinstance(record, str) and len(fields) == 1:
            record = {fields[0]: record}
        if not isinstance(record, dict):
            raise TokvizError(f"{origin}, line {number}: each line must hold one JSON object.")
        yield number, [_json_value(f"{origin}, line {number}", record, field) for field in fields]


def parquet_rows(origin: str, file: IO[bytes], fields: Sequence[str]) -> Iterator[Row]:
    """Yield the `fields` of each row. A row's number, from 1, stands for a line number."""
    from pyarrow import parquet  # Slow to import.

    with native_errors(f"{origin}: not a valid Parquet file", "If it was cut, copy it again."):
        table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=limits.MB)
        names = [find_field(origin, table.schema_arrow.names, field) for field in fields]
        number = 1
        for part in table.iter_batches(_PARQUET_ROWS_AT_ONCE, columns=list(dict.fromkeys(names))):
            columns = (part.column(name).to_pylist() for name in names)
            yield from enumerate(map(list, zip(*columns, strict=True)), number)
            number += len(part)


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
    return TokvizError(f"{origin}: no field {wanted!r} among {found}. {hints.NAME_FIELD}")


def fold_name(name: str) -> str:
    """Return a field's name without its case and the spaces around it."""
    return name.strip().casefold()


def _json_value(origin: str, record: dict[str, Any], field: str) -> Any:
    """Return a field's value. A name such as `meta.lang` reaches into a nested object."""
    if field in record:
        return record[field]
    first, dot, rest = field.partition(".")
    if dot and isinstance(record.get(first), dict):
        return _json_value(origin, record[first], rest)
    return record[find_field(origin, list(record), field)]
