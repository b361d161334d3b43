"""Files whose rows have named fields: JSON Lines, CSV, TSV and Parquet."""

import csv
import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.wording import listing

Row = tuple[int, list[Any]]
"""A line number, and the values of the fields that were asked for."""
Lines = Iterator[tuple[int, str]]

_HEADER_WITHIN = 30
_LONGEST_QUOTE_IN_TSV = 200


def json_rows(origin: str, lines: Lines, fields: Sequence[str]) -> Iterator[Row]:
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
        yield number, [_value(f"{origin}, line {number}", record, field) for field in fields]


def table_rows(origin: str, lines: Lines, fields: Sequence[str], tabs: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_BYTES))
    head = [*islice((line for line in lines if line[1].strip()), 1)]
    head += islice(lines, _HEADER_WITHIN)
    place, delimiter, names = _header(origin, head, fields[0], tabs)
    columns = [names.index(_field(origin, names, field)) for field in fields]
    width = max(n for n, name in enumerate(names, 1) if name.strip())
    spaced = f"{delimiter} " in head[place][1]  # As in the header, so in the rows.
    for number, cells in _cells(origin, chain(head[place + 1 :], lines), delimiter, spaced):
        if not any(cell.strip() for cell in cells) and (len(cells) != 1 or width > 1):
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[len(names) :]):
            raise TokvizError(
                f"{origin}, line {number}: it has {len(cells)} cells, and the header {len(names)}. "
                f"Put quotes around a text that holds {delimiter!r}, and remove any footer."
            )
        yield number, [cells[column] for column in columns]


def parquet_rows(origin: str, file: IO[bytes], fields: Sequence[str]) -> Iterator[Row]:
    from pyarrow import parquet  # Slow to import.

    with native_errors(f"{origin}: not a valid Parquet file", "If it was cut, copy it again."):
        table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=limits.MB)
        names = [_field(origin, table.schema_arrow.names, field) for field in fields]
        number = 1
        for part in table.iter_batches(1000, columns=[*dict.fromkeys(names)]):
            columns = (part.column(name).to_pylist() for name in names)
            yield from enumerate(map(list, zip(*columns, strict=True)), number)
            number += len(part)


def _value(origin: str, record: dict[str, Any], field: str) -> Any:
    if field in record:
        return record[field]
    first, dot, rest = field.partition(".")
    if dot and isinstance(record.get(first), dict):
        return _value(origin, record[first], rest)
    return record[_field(origin, [*record], field)]


def _field(origin: str, names: Sequence[str], wanted: str) -> str:
    """The name as the file spells it."""
    found = [name for name in names if name == wanted]
    found = found or [name for name in names if _plain(name) == _plain(wanted)]
    if len(found) == 1:
        return found[0]
    if found:
        raise TokvizError(f"{origin}: {len(found)} fields are called {wanted!r}. Rename one.")
    raise _missing(origin, names, wanted)


def _missing(origin: str, names: Sequence[str], wanted: str) -> TokvizError:
    found = listing([repr(name[:40]) for name in names], 8) or "none"
    return TokvizError(
        f"{origin}: no field {wanted!r} among {found}. Name one with --field or --group-by."
    )


def _plain(name: str) -> str:
    return name.strip().casefold()


def _header(
    origin: str, head: list[tuple[int, str]], field: str, tabs: bool
) -> tuple[int, str, list[str]]:
    """The first line that names the field, whatever title stands above it."""
    if not head:
        raise TokvizError(f"{origin}: the file is empty.")
    for place, (_, line) in enumerate(head):
        readings = [
            (delimiter, names)
            for delimiter in ("\t,;|" if tabs else ",;\t|")
            if _plain(field) in map(_plain, names := _split(line, delimiter))
        ]
        if readings:
            return place, *max(readings, key=lambda reading: len(reading[1]))
    names = max((_split(line, delimiter) for _, line in head[:1] for delimiter in ",;\t"), key=len)
    raise _missing(f"{origin}, line {head[0][0]}", names, field)


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _cells(
    origin: str, lines: Lines, delimiter: str, spaced: bool
) -> Iterator[tuple[int, list[str]]]:
    """Many programs write TSV without quoting, so there a quote that is not closed is plain."""
    waiting: list[tuple[int, str]] = []
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while delimiter != "\t" or len(taken) < _LONGEST_QUOTE_IN_TSV:
            if (line := waiting.pop() if waiting else next(lines, None)) is None:
                return
            taken.append(line)
            yield line[1] + "\n"

    reader = csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    while True:
        taken.clear()
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if delimiter != "\t":
                raise TokvizError(
                    f"{origin}, line {taken[0][0]}: not valid CSV: {error}. "
                    "Inside quotes, write a quote twice."
                ) from error
            cells = taken[0][1].split(delimiter)
            waiting += reversed(taken[1:])
            reader = csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=spaced)
        if cells is None:
            return
        yield taken[0][0], cells
