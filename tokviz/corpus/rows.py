"""Read a file of training data as batches of whole rows, and find any row again by its number."""

import codecs
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from tokviz.corpus import records, streams, tables
from tokviz.corpus.batch import CHARACTERS
from tokviz.corpus.json_values import json_values
from tokviz.corpus.lines import blocks, chunks, numbered
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import open_binary

Container = Literal["text", "json-lines", "json", "table", "parquet", "arrow", "matrix"]

_ROWS_AT_ONCE = 500
_KNOWN_FIELDS = ["input_ids", "messages", "conversations", "chosen", "instruction", "prompt"]
_KNOWN_FIELDS += ["question", "output"]
_ONE_ROW_IN_AN_ARRAY = re.compile(r'\[\s*(-?[0-9]|\{[^{}]*"(role|from)"\s*:)', re.IGNORECASE)
"""The start of a list of ids or of messages, unlike that of a list of rows."""
_ONE_ROW_ON_A_LINE = re.compile(r"\[[^\n]*\]\s*\n\s*\[|\[[^\n]*$")


class Bookmark(NamedTuple):
    """The number of a row, and the byte at which a file that is not packed has it."""

    row: int = 1
    byte: int = 0


class RowBatch(NamedTuple):
    first: int
    """The first row's number, from 1. Blank lines are not counted."""
    rows: Sequence[Any]
    """Records, or lines that are yet to be parsed, as text or as UTF-8."""
    size: int
    """About how many bytes they have."""
    bookmark: Bookmark | None = None


@dataclass(frozen=True)
class RowFile:
    """A file whose rows are read one after another."""

    path: Path
    name: str
    container: Container
    text_field: str = "text"
    encoding: str = "utf-8"
    encoding_remedy: str = ""

    def batches(self, file: IO[bytes], start: Bookmark | None = None) -> Iterator[RowBatch]:
        """Yield the rows of the open file, from its start or from a bookmark."""
        if self.container == "matrix":
            yield from self._matrix_batches(1)
            return
        with streams.unpacked(file, self.name) as content:
            if self.container in ("text", "json-lines"):
                yield from self._line_batches(content, content is file, start or Bookmark())
            elif self.container in ("parquet", "arrow"):
                first = 1
                for part in records.record_batches(self.name, content, self.container == "arrow"):
                    yield RowBatch(first, _as_records(part), part.nbytes)
                    first += len(part)
            else:
                yield from _in_batches(self._records(content))

    def row(self, number: int, bookmarks: Sequence[Bookmark]) -> Any:
        """Return one row. Only a packed file, a JSON array or a table is read up to it."""
        if self.container == "matrix":
            return next(self._matrix_batches(number)).rows[0]
        start = bookmarks[bisect(bookmarks, number, key=lambda b: b.row) - 1] if bookmarks else None
        with open_binary(self.path) as file:
            is_packed = streams.peek(file).startswith((streams.GZIP, streams.ZSTD))
            if self.container in ("parquet", "arrow") and not is_packed:
                part = records.record_at(self.name, self.path, number, self.container == "arrow")
                return _as_records(part)[0]
            for batch in self.batches(file, start):
                if 0 <= number - batch.first < len(batch.rows):
                    return batch.rows[number - batch.first]
        raise TokvizError(f"{self.name}: it no longer has a row {number:,}.")

    def _line_batches(self, file: IO[bytes], can_seek: bool, start: Bookmark) -> Iterator[RowBatch]:
        """Leave lines in UTF-8 undecoded, so that one bad line is only a bad row."""
        first, head = start.row, streams.peek(file)
        is_utf_8 = self.encoding.lower().replace("_", "-") in ("utf-8", "utf8", "utf-8-sig")
        is_wide = b"\0" in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if not is_utf_8 or is_wide or (b"\r" in head and b"\n" not in head):
            for _, lines in blocks(file, self.name, self.encoding, self.encoding_remedy):
                texts = [line for line in lines if line.strip()]
                yield RowBatch(first, texts, sum(map(len, texts)))
                first += len(texts)
            return
        byte = file.seek(start.byte) if start.byte else 0
        while data := file.read(CHARACTERS):
            rest = file.readline(limits.TEXT_BYTES + 1)
            limits.check_size(f"{self.name}: a row", len(rest), limits.TEXT_BYTES)
            data += rest
            whole = (data if byte else data.removeprefix(codecs.BOM_UTF8)).replace(b"\r\n", b"\n")
            rows = [line for line in whole.split(b"\n") if line.strip()]
            yield RowBatch(first, rows, len(data), Bookmark(first, byte) if can_seek else None)
            first, byte = first + len(rows), byte + len(data)

    def _records(self, file: IO[bytes]) -> Iterator[Any]:
        reading = file, self.name, self.encoding, self.encoding_remedy
        if self.container == "json":
            unwrap = not _ONE_ROW_IN_AN_ARRAY.match(records.text_head(file, self.encoding))
            return json_values(self.name, chunks(*reading), unwrap)
        tabs = streams.inner_suffix(self.path) != ".csv"
        fields = (self.text_field, *_KNOWN_FIELDS)
        return tables.table_records(self.name, numbered(blocks(*reading)), fields, tabs)

    def _matrix_batches(self, first: int) -> Iterator[RowBatch]:
        while True:  # Each mapping is let go, so that its pages do not count as memory.
            matrix = np.load(self.path, mmap_mode="r", allow_pickle=False)
            count = max(1, min(_ROWS_AT_ONCE, CHARACTERS // matrix.shape[1]))
            part = np.array(matrix[first - 1 : first - 1 + count])
            if not len(part):
                return
            yield RowBatch(first, [{"input_ids": row} for row in part], part.nbytes)
            first += len(part)


def container_of(origin: str, suffix: str, file: IO[bytes], encoding: str) -> Container:
    """Tell how a file that is no shard holds its rows: by its start, and else by its suffix."""
    head = streams.peek(file)
    streams.refuse_unsupported(origin, head)
    if head.startswith(streams.PARQUET) or suffix == ".parquet":
        return "parquet"
    if head.startswith(streams.ARROW) or suffix in records.ARROW_SUFFIXES:
        return "arrow"
    text = records.text_head(file, encoding)
    if suffix in records.JSON_SUFFIXES or re.match(r'(\[\s*)?\{\s*"[^"\n]*"\s*:', text):
        is_row = _ONE_ROW_IN_AN_ARRAY.match(text) and _ONE_ROW_ON_A_LINE.match(text)
        return "json" if records.spans_lines(text) and not is_row else "json-lines"
    return "table" if suffix in records.TABLE_SUFFIXES else "text"


def _in_batches(rows: Iterable[Any]) -> Iterator[RowBatch]:
    rows, first = iter(rows), 1
    while part := list(islice(rows, _ROWS_AT_ONCE)):
        yield RowBatch(first, part, len(str(part[0])) * len(part))
        first += len(part)


def _as_records(part: Any) -> list[dict[str, Any]]:
    """Turn Arrow's columns into records. A list of integers stays an array, which is quicker."""
    import pyarrow as pa

    def values(column: Any) -> list[Any]:
        is_list = pa.types.is_list(column.type) or pa.types.is_large_list(column.type)
        if is_list and pa.types.is_integer(column.type.value_type) and not column.null_count:
            flat = column.flatten()
            if not flat.null_count:
                return np.split(flat.to_numpy(), np.cumsum(column.value_lengths().to_numpy())[:-1])
        listed: list[Any] = column.to_pylist()
        return listed

    columns = [values(column) for column in part.columns]
    return [dict(zip(part.schema.names, row, strict=True)) for row in zip(*columns, strict=True)]
