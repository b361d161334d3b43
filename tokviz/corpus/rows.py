"""The one reader of data files: it yields batches of rows, and finds a row by its number."""

import io
import re
from bisect import bisect
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from tokviz.corpus import columnar, streams, tables
from tokviz.corpus.batch import CHARACTERS
from tokviz.corpus.json_values import json_values
from tokviz.corpus.lines import Decoding, Position, blocks, chunks, numbered
from tokviz.corpus.records import ID_FIELDS, Record, as_record
from tokviz.model.packed_texts import PackedTexts
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import open_binary, text_stream

Container = Literal["text", "json-lines", "json", "table", "parquet", "arrow", "matrix"]

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json", ".jl")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
ARROW_SUFFIXES = (".arrow", ".feather")

_ROWS_AT_ONCE = 500
_STARTS_AS_RECORDS = re.compile(r'(\[\s*)?\{\s*"[^"\n]*"\s*:')
_SPANS_LINES = re.compile(r'\[|\{[ \t]*[\r\n]+\s*"[^\n]*[^}\s]\s*\n')
"""The start of an array or of indented objects, unlike that of JSON Lines."""
_ONE_ROW_IN_AN_ARRAY = re.compile(r'\[\s*(-?[0-9]|\{[^{}]*"(role|from)"\s*:)', re.IGNORECASE)
"""The start of a list of ids or of messages, unlike that of a list of rows."""
_ONE_ROW_ON_A_LINE = re.compile(r"\[[^\n]*\]\s*\n\s*\[|\[[^\n]*$")


class Bookmark(NamedTuple):
    """The number of a row, and where a file that is not packed has it."""

    row: int = 1
    position: Position = Position()


class RowBatch(NamedTuple):
    first: int
    """The first row's number, from 1. Blank lines are not counted."""
    rows: Sequence[Any]
    """Each is for `RowFile.record`: a line, parsed data, or a `BadRowError`."""
    size: int
    """About how many bytes they have."""
    lines: Sequence[int] = ()
    """The line on which each starts, in a file that has a row on each line, and in a table."""
    bookmark: Bookmark | None = None

    def split(self, parts: int) -> list["RowBatch"]:
        """Cut it into at most so many batches. Each keeps the whole's size, and so its time."""
        step = -(-len(self.rows) // parts)
        starts = range(0, len(self.rows), step)
        return [RowBatch(self.first + at, self.rows[at : at + step], self.size) for at in starts]


@dataclass(frozen=True)
class RowFile:
    """A file whose rows are read one after another."""

    path: Path
    decoding: Decoding
    container: Container
    field: str | None = None
    """The field that the user named."""

    @property
    def name(self) -> str:
        return self.decoding.origin

    def record(self, row: Any) -> Record:
        """Parse one of its rows. Raise `BadRowError` for one that cannot be read."""
        return as_record(row, self.container == "json-lines", self.field)

    def read(self, report: Callable[[int], None] | None = None) -> Generator[RowBatch, None, None]:
        """Open the file and yield its batches. `report` is told how many bytes have been read."""
        with open_binary(self.path) as file, streams.unpacked(file, self.name) as content:
            for batch in self.batches(content, Bookmark() if content is file else None):
                if report:
                    report(file.tell())
                yield batch

    def batches(
        self, content: IO[bytes], start: Bookmark | None = None, columns: columnar.Columns = list
    ) -> Iterator[RowBatch]:
        """Yield the rows of its unpacked content. With a `start`, each batch has a bookmark."""
        name, decoding, first = self.name, self.decoding, start.row if start else 1
        match self.container:
            case "matrix":
                yield from self._matrix_batches(1)
            case "parquet" | "arrow":
                is_arrow = self.container == "arrow"
                for rows, size in columnar.record_batches(name, content, is_arrow, columns):
                    yield RowBatch(first, rows, size)
                    first += len(rows)
            case "json":
                unwrap = not _ONE_ROW_IN_AN_ARRAY.match(_text_head(content, decoding))
                values = json_values(name, chunks(content, decoding), unwrap)
                yield from (b._replace(lines=()) for b in _in_batches(enumerate(values)))
            case "table":
                lines = numbered(blocks(content, decoding))
                tabs = streams.inner_suffix(self.path) != ".csv"
                yield from _in_batches(tables.table_records(name, lines, self.field, tabs))
            case _:
                for block in blocks(content, decoding, start and start.position):
                    batch = self._line_batch(first, *block)
                    yield batch if start else batch._replace(bookmark=None)
                    first += len(batch.rows)

    def row(self, number: int, bookmarks: Sequence[Bookmark]) -> Any:
        """Return one row. Only a packed file, a JSON array or a table is read up to it."""
        if self.container == "matrix":
            return next(self._matrix_batches(number)).rows[0]
        start = bookmarks[bisect(bookmarks, number, key=lambda b: b.row) - 1] if bookmarks else None
        with open_binary(self.path) as file, streams.unpacked(file, self.name) as content:
            if self.container in ("parquet", "arrow") and content is file:
                return columnar.record_at(self.name, self.path, number, self.container == "arrow")
            for batch in self.batches(content, start):
                if 0 <= number - batch.first < len(batch.rows):
                    return batch.rows[number - batch.first]
        raise TokvizError(f"{self.name}: it no longer has a row {number:,}.")

    def _line_batch(self, first: int, start: Position, lines: Sequence[Any], size: int) -> RowBatch:
        """Leave out the empty lines. White space is a text too, but is no JSON."""
        if self.container == "json-lines":
            lines = [line if str(line).strip() else "" for line in lines]
        rows: Sequence[Any]
        if isinstance(lines, PackedTexts):
            rows, places = lines.where(lines.sizes > 0), np.flatnonzero(lines.sizes)
        else:
            rows, places = [*filter(None, lines)], np.flatnonzero([*map(bool, lines)])
        return RowBatch(first, rows, size, (places + start.line).tolist(), Bookmark(first, start))

    def _matrix_batches(self, first: int) -> Iterator[RowBatch]:
        while True:  # Each mapping is let go, so that its pages do not count as memory.
            matrix = np.load(self.path, mmap_mode="r", allow_pickle=False)
            count = max(1, min(_ROWS_AT_ONCE, CHARACTERS // matrix.shape[1]))
            part = np.array(matrix[first - 1 : first - 1 + count])
            if not len(part):
                return
            yield RowBatch(first, [{ID_FIELDS[0]: row} for row in part], part.nbytes)
            first += len(part)


def container_of(path: Path, content: IO[bytes], decoding: Decoding) -> Container:
    """Tell how a file that is no shard holds its rows: by its start, and else by its suffix."""
    head, suffix = streams.peek(content), streams.inner_suffix(path)
    if head.startswith(streams.PARQUET) or suffix == ".parquet":
        return "parquet"
    if head.startswith(streams.ARROW) or suffix in ARROW_SUFFIXES:
        return "arrow"
    text = _text_head(content, decoding)
    if suffix in JSON_SUFFIXES or _STARTS_AS_RECORDS.match(text):
        is_row = _ONE_ROW_IN_AN_ARRAY.match(text) and _ONE_ROW_ON_A_LINE.match(text)
        return "json" if _SPANS_LINES.match(text) and not is_row else "json-lines"
    return "table" if suffix in TABLE_SUFFIXES else "text"


def _text_head(content: IO[bytes], decoding: Decoding) -> str:
    """Peek at the start of a file's text, without white space."""
    with text_stream(io.BytesIO(streams.peek(content)), *decoding) as stream:
        stream.reconfigure(errors="ignore")  # It can end inside a character.
        return stream.read().lstrip("\ufeff").lstrip()


def _in_batches(numbered_rows: Iterable[tuple[int, Any]]) -> Iterator[RowBatch]:
    rest, first = iter(numbered_rows), 1
    while part := list(islice(rest, _ROWS_AT_ONCE)):
        lines, rows = zip(*part, strict=True)
        yield RowBatch(first, rows, len(str(rows[0])) * len(rows), lines)
        first += len(rows)
