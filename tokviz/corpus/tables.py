"""Read the rows of a CSV or TSV file as people really save one.

The delimiter is guessed, a title can stand above the header, and a TSV file may not use quoting:

>>> lines = enumerate(["My export", "id;Text", '1;"a;b"', "", "2;c"], 1)
>>> list(table_records("a.csv", lines, "text", tabs=False))
[(3, {'id': '1', 'Text': 'a;b'}), (5, {'id': '2', 'Text': 'c'})]
"""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from tokviz.corpus.lines import BadRowError, NumberedLine
from tokviz.corpus.records import HEADER_FIELDS, TEXT, fold_name, missing_field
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


def table_records(
    origin: str, lines: Iterator[NumberedLine], field: str | None, tabs: bool
) -> Iterator[tuple[int, dict[str, str] | BadRowError]]:
    """Yield each row that is not blank, or else its fault, with the number of its first line.

    `field` is the one that the user named. `tabs` prefers a tab to other delimiters that fit.
    """
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_BYTES))
    first = next(((number, line) for number, line in lines if str(line).strip()), None)
    if first is None:
        raise TokvizError(f"{origin}: the file is empty.")
    head = [first, *islice(lines, _LINES_ABOVE_HEADER)]
    position, delimiter, names = _find_header(origin, head, field, tabs)
    width = max(number for number, name in enumerate(names, 1) if name.strip())
    spaced = f"{delimiter} " in str(head[position][1])  # As in the header, so in the rows.

    body = chain(head[position + 1 :], lines)
    for number, cells in _parse_rows(origin, body, delimiter, spaced):
        if isinstance(cells, BadRowError):
            yield number, cells
        elif not any(map(str.strip, cells)) and not len(cells) == width == 1:
            pass  # A blank row is skipped, except in a table of one column, where it is a text.
        elif len(cells) < width or any(map(str.strip, cells[len(names) :])):
            fault = (
                f"it has {len(cells)} cells, and the header {len(names)}. Put quotes around a "
                f"text that holds {delimiter!r}, and remove any footer"
            )
            yield number, BadRowError(fault)
        else:
            yield number, dict(zip(names, cells, strict=False))


def _find_header(
    origin: str, head: list[NumberedLine], field: str | None, tabs: bool
) -> _TableHeader:
    """Return the first line that names the field, or else a usual one.

    It is split by the delimiter that gives the most columns.
    """
    delimiters, text_field = "\t,;|" if tabs else ",;\t|", field or TEXT
    lines = [line if isinstance(line, str) else "" for _, line in head]
    for wanted in ({fold_name(text_field)}, {*HEADER_FIELDS}):
        for position, line in enumerate(lines):
            candidates = [_TableHeader(position, d, _split(line, d)) for d in delimiters]
            if fitting := [c for c in candidates if wanted & {*map(fold_name, c.names)}]:
                header = max(fitting, key=lambda header: len(header.names))
                if (count := header.names.count(text_field)) > 1:  # A record would keep one.
                    raise TokvizError(
                        f"{origin}: {count} fields are called {text_field!r}. Rename one."
                    )
                return header
    names = max((_split(lines[0], delimiter) for delimiter in ",;\t"), key=len)
    raise missing_field(names, text_field).at(f"{origin}, line {head[0][0]}")


def _split(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line, or none if it cannot be parsed."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _parse_rows(
    origin: str, lines: Iterator[NumberedLine], delimiter: str, spaced: bool
) -> Iterator[tuple[int, list[str] | BadRowError]]:
    """Yield the cells of each row, with the number of its first line.

    Many programs write TSV without quoting. So where a TSV row's quotes do not parse, its first
    line is simply split at tabs, and the other lines that the parser took are read again.
    """
    is_tsv = delimiter == "\t"
    row_lines: list[tuple[int, str]] = []
    to_read_again: list[NumberedLine] = []  # A stack.
    bad_lines: list[tuple[int, BadRowError]] = []

    def feed() -> Iterator[str]:
        while not is_tsv or len(row_lines) < _LINES_IN_A_TSV_ROW:
            number, line = to_read_again.pop() if to_read_again else next(lines, (0, None))
            if line is None:
                return
            if isinstance(line, BadRowError):
                bad_lines.append((number, line))
            else:
                row_lines.append((number, line))
                yield line + "\n"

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
                yield from bad_lines  # One of them may have held the closing quote.
                raise TokvizError(
                    f"{origin}, line {number}: not valid CSV: {error}. "
                    "Inside quotes, write a quote twice."
                ) from error
            cells = first_line.split(delimiter)
            to_read_again += reversed(row_lines[1:])
            reader = new_reader()
        yield from bad_lines
        bad_lines.clear()
        if cells is None:
            return
        yield row_lines[0][0], cells
