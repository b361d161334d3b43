"""Write and read the lines of a snapshot file.

It is JSON Lines, so that a changed text is one changed line in version control. A header comes
first, then the fingerprint and the config, then a row for each text, and last their number.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from tokviz.analysis.diff.snapshots.fingerprint import Row
from tokviz.corpus.batch import CHARACTERS, Batch
from tokviz.corpus.lines import BadRowError, Decoding, blocks, numbered
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import loads

VERSION = 3
"""Up to version 2, a folder with a `tokenizer.json` was recorded with that file's ids."""
IN_FILE = "in_file"
"""The field around each row of the fingerprint of a folder's own file, where that differs."""

_VERSION_FIELD = "tokviz_snapshot"
_REMEDY = "Restore it, or write it again with `tokviz snapshot`."
_LONGEST_LINE = 24 * limits.TEXT_BYTES  # A text, its ids and its decoding, all escaped.
_ROW_OVERHEAD = 20  # Counted towards a batch's size, so that empty texts fill one too.
_DEEPEST = 2 * limits.JSON_DEPTH  # A row wraps a value that can be at the limit itself.
_ID_LIMIT = 2**32
_NEITHER_LETTER_NOR_ASCII = re.compile(r"[^\w -~]")

_NumberedRow = tuple[int, Row]


@dataclass(frozen=True)
class RecordedBatch(Batch):
    """Texts of a snapshot, each with the ids and the decoding that were recorded for it."""

    ids: list[list[int]]
    decoded: list[str]


def line(row: Row) -> str:
    """Return a row as a line. What cannot be seen, or would reorder the line, is escaped, and
    letters stay readable."""

    def escape_if_unprintable(match: re.Match[str]) -> str:
        character = match[0]
        return character if character.isprintable() else json.dumps(character).strip('"')

    text = json.dumps(row, ensure_ascii=False)
    return _NEITHER_LETTER_NOR_ASCII.sub(escape_if_unprintable, text) + "\n"


def header_row(name: str, format: str) -> Row:
    return {_VERSION_FIELD: VERSION, "name": name, "format": format}


def version_of(rows: list[Row]) -> int:
    """Return the version of the snapshot that `read` gave these rows of."""
    version: int = rows[0][_VERSION_FIELD]
    return version


def text_row(text: str, ids: list[int], decoded: str, group: str) -> Row:
    if decoded == text:
        return {"text": text, "ids": ids, "group": group}
    return {"text": text, "ids": ids, "decoded": decoded, "group": group}


def footer_row(count: int) -> Row:
    return {"texts": count}


def damaged(path: Path, line_number: int | None = None) -> TokvizError:
    """Return the error for a snapshot that holds something it should not."""
    where = "" if line_number is None else f", line {line_number}"
    return TokvizError(f"{path}{where}: the snapshot is damaged. {_REMEDY}")


def read(path: Path, stream: IO[bytes]) -> tuple[list[Row], Iterator[RecordedBatch]]:
    """Return the header with the rows of the fingerprint and the config, and the texts in batches.

    The batches are read as they are asked for, so damage among the texts raises only then.
    """
    rows = _rows(path, stream)
    _, header = next(rows, (0, {}))
    version = header.get(_VERSION_FIELD)
    if type(version) is not int:
        raise TokvizError(f"{path}: not a snapshot. `tokviz snapshot` writes one.")
    if version > VERSION:
        raise TokvizError(f"{path}: a snapshot of version {version}. Upgrade tokviz to read it.")
    fingerprint: list[Row] = [header]
    for number, row in rows:
        if "text" in row or "texts" in row:
            return fingerprint, _batches(path, chain([(number, row)], rows))
        fingerprint.append(row)
    return fingerprint, _batches(path, rows)


def _rows(path: Path, stream: IO[bytes]) -> Iterator[_NumberedRow]:
    """Yield each line's object. A first line that is none gives an empty row: no header."""
    is_first, decoding = True, Decoding(str(path), remedy=_REMEDY)
    for number, text in numbered(blocks(stream, decoding, longest=_LONGEST_LINE)):
        if isinstance(text, BadRowError):
            raise damaged(path, number)
        if not text.strip():
            continue
        if text.startswith("<<<<<<<"):
            raise TokvizError(f"{path}, line {number}: a merge conflict. {_REMEDY}")
        try:
            row: Any = loads(text, depth=_DEEPEST)
        except ValueError:
            row = None
        if isinstance(row, dict):
            yield number, row
        elif is_first:
            yield number, {}
        else:
            raise damaged(path, number)
        is_first = False


def _batches(path: Path, rows: Iterator[_NumberedRow]) -> Iterator[RecordedBatch]:
    """Gather the texts into batches, and hold their number to the one that the file states."""
    count = 0
    stated_count = None
    pending: list[_NumberedRow] = []
    pending_size = 0
    for number, row in rows:
        if "texts" in row and stated_count is None:
            stated_count = row["texts"]
            continue
        if not _is_valid_text_row(row):
            raise damaged(path, number)
        count += 1
        pending.append((number, row))
        pending_size += len(row["text"]) + _ROW_OVERHEAD
        if pending_size >= CHARACTERS:
            yield _batch(path, pending)
            pending, pending_size = [], 0
    if stated_count is None:
        raise TokvizError(f"{path}: it is cut short. {_REMEDY}")
    if stated_count != count:
        raise TokvizError(f"{path}: it holds {count:,} texts, not {stated_count}. {_REMEDY}")
    if pending:
        yield _batch(path, pending)


def _is_valid_text_row(row: Row) -> bool:
    ids = row.get("ids")
    if not isinstance(ids, list) or not all(type(id) is int and 0 <= id < _ID_LIMIT for id in ids):
        return False
    strings: list[object] = [row.get("text"), row.get("decoded", ""), row.get("group", "")]
    if not all(isinstance(string, str) for string in strings):
        return False
    _, surrogates = replace_surrogates(row["text"])
    return not surrogates


def _batch(path: Path, rows: list[_NumberedRow]) -> RecordedBatch:
    return RecordedBatch(
        file=str(path),
        texts=[row["text"] for _, row in rows],
        lines=[number for number, _ in rows],
        groups=[row.get("group", "") for _, row in rows],
        ids=[row["ids"] for _, row in rows],
        decoded=[str(row.get("decoded", row["text"])) for _, row in rows],
    )
