"""The snapshot file: JSON Lines, so that a changed text is one changed line in a diff."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from tokviz.analysis.diff.snapshots.fingerprint import Row
from tokviz.corpus.batch import CHARACTERS, Batch
from tokviz.corpus.lines import blocks, numbered
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

VERSION = 1

_MARK = "tokviz_snapshot"
_AGAIN = "Restore it, or write it again with `tokviz snapshot`."
_LONGEST = 24 * limits.TEXT_BYTES  # A text, its ids and its decoding, all escaped.
_HIDDEN = re.compile(r"[^\w -~]")


@dataclass(frozen=True)
class Records(Batch):
    ids: list[list[int]]
    decoded: list[str]


def line(row: Row) -> str:
    """Letters stay readable. What cannot be seen, or would reorder the line, is escaped."""
    text = json.dumps(row, ensure_ascii=False)
    return (
        _HIDDEN.sub(lambda m: m[0] if m[0].isprintable() else json.dumps(m[0])[1:-1], text) + "\n"
    )


def header(name: str, format: str) -> Row:
    return {_MARK: VERSION, "name": name, "format": format}


def record(text: str, ids: list[int], decoded: str, group: str) -> Row:
    changed = {"decoded": decoded} if decoded != text else {}
    return {"text": text, "ids": ids, **changed, "group": group}


def footer(count: int) -> Row:
    return {"texts": count}


class Reader:
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path = path
        rows = self._rows(file)
        _, self.header = next(rows, (0, {}))
        version = self.header.get(_MARK)
        if type(version) is not int:
            raise TokvizError(f"{path}: not a snapshot. `tokviz snapshot` writes one.")
        if version > VERSION:
            raise TokvizError(
                f"{path}: a snapshot of version {version}. Upgrade tokviz to read it."
            )
        self.fingerprint: list[Row] = []
        self._rest: Iterator[tuple[int, Row]] = iter(())
        for number, row in rows:
            if "text" in row or "texts" in row:
                self._rest = chain([(number, row)], rows)
                break
            self.fingerprint.append(row)

    def batches(self) -> Iterator[Records]:
        count, size, stated = 0, 0, None
        pending: list[tuple[int, Row]] = []
        for number, row in self._rest:
            if "texts" in row and stated is None:
                stated = row["texts"]
                continue
            self._check(number, row)
            pending.append((number, row))
            count, size = count + 1, size + len(row["text"]) + 20
            if size >= CHARACTERS:
                yield self._records(pending)
                pending, size = [], 0
        if stated is None:
            raise TokvizError(f"{self._path}: it is cut short. {_AGAIN}")
        if stated != count:
            raise TokvizError(f"{self._path}: it holds {count:,} texts, not {stated}. {_AGAIN}")
        if pending:
            yield self._records(pending)

    def damaged(self, number: int | None = None) -> TokvizError:
        where = "" if number is None else f", line {number}"
        return TokvizError(f"{self._path}{where}: the snapshot is damaged. {_AGAIN}")

    def _rows(self, file: IO[bytes]) -> Iterator[tuple[int, Row]]:
        started = False
        for number, text in numbered(blocks(file, str(self._path), "utf-8", _AGAIN, _LONGEST)):
            if not text.strip():
                continue
            try:
                row: Any = json.loads(text)
            except (ValueError, RecursionError):
                row = None
            if text.startswith("<<<<<<<"):
                raise TokvizError(f"{self._path}, line {number}: a merge conflict. {_AGAIN}")
            if not isinstance(row, dict) and started:
                raise self.damaged(number)
            started = True
            yield number, row if isinstance(row, dict) else {}

    def _check(self, number: int, row: Row) -> None:
        texts: list[object] = [row.get("text"), row.get("decoded", ""), row.get("group", "")]
        ids = row.get("ids")
        numbers = isinstance(ids, list) and all(type(id) is int and 0 <= id < 2**32 for id in ids)
        if not numbers or not all(isinstance(t, str) for t in texts):
            raise self.damaged(number)
        if replace_surrogates(row["text"])[1]:
            raise self.damaged(number)

    def _records(self, rows: list[tuple[int, Row]]) -> Records:
        return Records(
            str(self._path),
            [row["text"] for _, row in rows],
            [number for number, _ in rows],
            [str(row.get("group", "")) for _, row in rows],
            [row["ids"] for _, row in rows],
            [str(row.get("decoded", row["text"])) for _, row in rows],
        )
