"""Read the rows of a CSV or TSV file as people really save one.

The delimiter is guessed, a title can stand above the header, and a TSV file may not use quoting:

>>> lines = enumerate(["My export", "id;Text", '1;"a;b"', "", "2;c"], 1)
>>> list(table_rows("a.csv", lines, ["text"], tabs=False))
[(3, ['a;b']), (5, ['c'])]
"""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from tokviz.corpus.lines import NumberedLine
from tokviz.corpus.records import Row, find_field, fold_name, missing_field
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

_LINES_ABOVE_HEADER = 30
_LINES_IN_A_TSV_ROW = 200
"""A quote that is still open after so many lines is taken for an ordinary character."""


class _TableHeader(NamedTuple):
    position: int
    """Its index among the lines that were searched."""
    delimiter: str
    names: list[str]


def table_rows(
    origin: str, lines: Iterator[NumberedLine], fields: Sequence[str], tabs: bool
) -> Iterator[Row]:
    """Yield the `fields` of each row. `tabs` prefers a tab as the delimiter, if others fit too."""
    names, rows = _read_table(origin, lines, fields[:1], tabs)
    columns = [names.index(find_field(origin, names, field)) for field in fields]
    for number, cells in rows:
        if isinstance(cells, TokvizError):
            raise TokvizError(f"{origin}, line {number}: {cells}.")
        yield number, [cells[column] for column in columns]


def table_records(
    origin: str, lines: Iterator[NumberedLine], any_of: Sequence[str], tabs: bool
) -> Iterator[dict[str, str] | TokvizError]:
    """Yield each row with all its fields, or else its fault. The header has `any_of` these."""
    names, rows = _read_table(origin, lines, any_of, tabs)
    for _, cells in rows:
        yield cells if isinstance(cells, TokvizError) else dict(zip(names, cells, strict=False))


def _read_table(
    origin: str, lines: Iterator[NumberedLine], any_of: Sequence[str], tabs: bool
) -> tuple[list[str], Iterator[tuple[int, list[str] | TokvizError]]]:
    """Return the header's names, and the cells of each row that is not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_BYTES))
    first = next(((number, line) for number, line in lines if line.strip()), None)
    if first is None:
        raise TokvizError(f"{origin}: the file is empty.")
    head = [first, *islice(lines, _LINES_ABOVE_HEADER)]
    position, delimiter, names = _find_header(origin, head, any_of, tabs)
    width = max(number for number, name in enumerate(names, 1) if name.strip())
    _, header_line = head[position]
    spaced = f"{delimiter} " in header_line  # As in the header, so in the rows.

    def rows() -> Iterator[tuple[int, list[str] | TokvizError]]:
        body = chain(head[position + 1 :], lines)
        for number, cells in _parse_rows(origin, body, delimiter, spaced):
            # A blank row is skipped, except in a table of one column, where it is a text.
            is_blank = not any(cell.strip() for cell in cells)
            if is_blank and not len(cells) == width == 1:
                continue
            if len(cells) < width or any(cell.strip() for cell in cells[len(names) :]):
                fault = TokvizError(
                    f"it has {len(cells)} cells, and the header {len(names)}. Put quotes around a "
                    f"text that holds {delimiter!r}, and remove any footer"
                )
                yield number, fault
            else:
                yield number, cells

    return names, rows()


def _find_header(
    origin: str, head: list[NumberedLine], any_of: Sequence[str], tabs: bool
) -> _TableHeader:
    """Return the first line that names such a field, with the delimiter that gives most columns."""
    delimiters, wanted = "\t,;|" if tabs else ",;\t|", {*map(fold_name, any_of)}
    for position, (_, line) in enumerate(head):
        candidates = [_TableHeader(position, d, _split(line, d)) for d in delimiters]
        fitting = [c for c in candidates if not wanted.isdisjoint(map(fold_name, c.names))]
        if fitting:
            return max(fitting, key=lambda header: len(header.names))
    number, line = head[0]
    names = max((_split(line, delimiter) for delimiter in ",;\t"), key=len)
    raise missing_field(f"{origin}, line {number}", names, any_of[0])


def _split(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line, or none if it cannot be parsed."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _parse_rows(
    origin: str, lines: Iterator[NumberedLine], delimiter: str, spaced: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row, with the number of its first line.

    Many programs write TSV without quoting. So where a TSV row's quotes do not parse, its first
    line is simply split at tabs, and the other lines that the parser took are read again.
    """
    is_tsv = delimiter == "\t"
    row_lines: list[NumberedLine] = []
    to_read_again: list[NumberedLine] = []  # A stack.

    def feed() -> Iterator[str]:
        while not is_tsv or len(row_lines) < _LINES_IN_A_TSV_ROW:
            line = to_read_again.pop() if to_read_again else next(lines, None)
            if line is None:
                return
            row_lines.append(line)
            yield line[1] + "\n"

    def new_reader() -> Iterator[list[str]]:
        return csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=spaced)

    reader = new_reader()
    while True:
        row_lines.clear()
        try:
            cells = next(reader, None)
        except csv.Error as error:
            number, first_line = row_lines[0]
            if not is_tsv:
                raise TokvizError(
                    f"{origin}, line {number}: not valid CSV: {error}. "
                    "Inside quotes, write a quote twice."
                ) from error
            cells = first_line.split(delimiter)
            to_read_again += reversed(row_lines[1:])
            reader = new_reader()
        if cells is None:
            return
        yield row_lines[0][0], cells
