"""A corpus: files and folders of documents, read as a stream."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

from tokviz.corpus import records
from tokviz.corpus.batch import Batch, Document, batched
from tokviz.corpus.lines import blocks, numbered
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import Roots, confined, may_read, open_binary
from tokviz.runtime.wording import counted, listing

Progress = Callable[[int, int], None]
"""Takes the bytes read, and the bytes in all."""

_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv", ".tab")
_ABOUT = re.compile(
    r"(readme|licen[cs]e|metadata|thumbs\.db$|desktop\.ini$)([._-]|$)", re.IGNORECASE
)
_PACKED = {b"PK\x03\x04": "a ZIP archive or a workbook", b"\x28\xb5\x2f\xfd": "a zstd file"}
_PACKED |= {b"\xfd7zX": "an xz file", b"BZh9": "a bzip2 file", b"%PDF": "a PDF"}


@dataclass
class Corpus:
    paths: Sequence[Path] = ()
    text_field: str = "text"
    group_by: str | None = None
    encoding: str = "utf-8"
    encoding_remedy: str = "Name its encoding."
    roots: Roots = None
    progress: Progress | None = None
    scheduler: str | None = None
    """The address of a Dask cluster to run jobs on."""
    text: str | None = None
    """One document, in place of files."""
    notices: list[str] = field(default_factory=list, init=False)
    """Complete once the batches are read."""

    def batches(self) -> Iterator[Batch]:
        self.notices.clear()
        if self.text is not None:
            limits.check_size("The text", len(self.text), limits.TEXT_BYTES)
            yield Batch("text", [self._clean(self.text, "The text")], [1], "text")
            return
        files = self.files()
        sizes = [file.stat().st_size for file in files]
        done, total, found = 0, sum(sizes), False
        for path, size in zip(files, sizes, strict=True):
            with open_binary(path) as file:
                for batch in self._read(path, file):
                    found = True
                    yield batch
                    if self.progress and size:
                        self.progress(done + file.tell(), total)
            done += size
        if not found:
            names = listing([*map(str, self.paths)]) or "The corpus"
            raise TokvizError(
                f"{names}: no documents. Expected text, JSON Lines, CSV, TSV or Parquet."
            )

    def files(self) -> list[Path]:
        files, about = [], []
        with confined(self.roots):
            for given in self.paths:
                path = Path(os.path.expanduser(given))  # noqa: PTH111
                if not os.path.exists(path) or not may_read(path):  # noqa: PTH110
                    raise TokvizError(f"{given}: no such file or directory.")
                for file in files_under(path) if path.is_dir() else [path]:
                    if file != path and _ABOUT.match(file.name):
                        about.append(file.name)
                    else:
                        files.append(file)
        if about:
            self.notices.append(f"Not read as documents: {listing(about)}.")
        return [*dict.fromkeys(files)]

    def _read(self, path: Path, raw: IO[bytes]) -> Iterator[Batch]:
        try:
            file = (
                cast(IO[bytes], gzip.GzipFile(fileobj=raw))
                if _start(raw)[:2] == b"\x1f\x8b"
                else raw
            )
            yield from self._parse(path, file)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise TokvizError(f"{path}: a damaged or cut gzip file. Copy it again.") from error

    def _parse(self, path: Path, file: IO[bytes]) -> Iterator[Batch]:
        origin, group, start = str(path), path.name.partition(".")[0], _start(file)
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        fields = [self.text_field, *filter(None, [self.group_by])]
        if start[:4] in _PACKED:
            raise TokvizError(
                f"{origin}: {_PACKED[start[:4]]}. Unpack it, or save it as text or CSV."
            )
        if start.startswith(b"version https://git-lfs"):
            raise TokvizError(
                f"{origin}: a Git LFS pointer, not the file itself. Run `git lfs pull`."
            )
        runs = blocks(file, origin, self.encoding, self.encoding_remedy)
        if suffix == ".parquet" or start.startswith(b"PAR1\x15"):
            rows = records.parquet_rows(origin, file, fields)
        elif suffix in _JSON:
            rows = records.json_rows(origin, numbered(runs), fields)
        elif suffix in _TABLES:
            rows = records.table_rows(origin, numbered(runs), fields, tabs=suffix != ".csv")
        elif self.group_by:
            raise TokvizError(f"{origin}: plain text has no field {self.group_by!r} to group by.")
        else:
            for first, lines in runs:
                numbers = [number for number, line in enumerate(lines, first) if line]
                if numbers:
                    yield Batch(origin, [*filter(None, lines)], numbers, group)
            return
        yield from batched(origin, self._documents(origin, rows, group))

    def _documents(
        self, origin: str, rows: Iterable[records.Row], group: str
    ) -> Iterator[Document]:
        empty = []
        for number, (text, *own) in rows:
            if not isinstance(text, str) or own == [None]:
                name = self.group_by if isinstance(text, str) else self.text_field
                value = "null" if text is None or isinstance(text, str) else str(text)[:40]
                raise TokvizError(
                    f"{origin}, line {number}: {name!r} is {value}, not a text. "
                    "Correct or remove that row."
                )
            if not text:
                empty.append(number)
                continue
            if len(text) > limits.TEXT_BYTES or not text.isascii():
                limits.check_size(f"{origin}, line {number},", len(text), limits.TEXT_BYTES)
                text = self._clean(text, f"{origin}, line {number}")
            yield Document(number, text, str(own[0]).strip() if own else group)
        if empty:
            self.notices.append(
                f"{origin}: skipped {counted(len(empty), 'row')} with an empty text, "
                f"at line {listing([*map(str, empty)])}."
            )

    def _clean(self, text: str, origin: str) -> str:
        text, notices = replace_surrogates(text)
        if len(self.notices) < 20:
            self.notices += [f"{origin}: {notice}" for notice in notices]
        return text


def _start(file: IO[bytes]) -> bytes:
    """Without moving on, since a pipe cannot go back."""
    start: bytes = file.peek(32)  # type: ignore[attr-defined]
    return start


def files_under(root: Path) -> Iterator[Path]:
    seen = set()
    for directory, below, names in os.walk(root, followlinks=True):
        real = Path(directory).resolve()
        below[:] = sorted(name for name in below if not name.startswith((".", "__MACOSX")))
        if real in seen or not may_read(real):
            below.clear()
            continue
        seen.add(real)
        files = (Path(directory, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.is_file() and may_read(file))
