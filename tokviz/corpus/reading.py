"""Read the documents of files and folders as a stream, whatever the format of each file."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from tokviz.corpus import records, shards, streams, tables
from tokviz.corpus.batch import Batch, Document, batched
from tokviz.corpus.json_values import json_values
from tokviz.corpus.lines import Block, blocks, chunks, numbered
from tokviz.model.text import replace_surrogates
from tokviz.runtime import hints, limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import Roots, confined, may_read, open_binary
from tokviz.runtime.wording import counted, listing

Progress = Callable[[int, int], None]
"""Takes the bytes read, and the bytes in all."""

SHARD_SUFFIXES = (".bin", ".idx", ".npy", ".ds")
_NOT_DOCUMENTS = re.compile(
    r"(readme|licen[cs]e|metadata|thumbs\.db$|desktop\.ini$)([._-]|$)", re.IGNORECASE
)
"""The names of files that are skipped within a folder."""

_DATASET_FILES = re.compile(r"(state|dataset_info|dataset_dict)\.json|(cache-|tmp)\w+(\.arrow)?")
"""What the datasets library keeps beside the data that it saves."""
_MOST_NOTICES = 20


@dataclass
class Corpus:
    """Where the documents are, and how to read them.

    In plain text, each line is a document. In JSON, CSV, TSV, Parquet and Arrow, each row is.
    """

    paths: Sequence[Path] = ()
    """Files, and folders to read with all that is under them."""
    text_field: str = "text"
    """The field that holds the text, in a file whose rows have fields."""
    group_by: str | None = None
    """The field that holds the group. By default that is the file's name, up to its first dot."""
    encoding: str = "utf-8"
    encoding_remedy: str = "Name its encoding."
    """What an error tells the user to do about a wrong encoding."""
    roots: Roots = None
    """The folders that may be read, or None for all."""
    progress: Progress | None = None
    scheduler: str | None = None
    """The address of a Dask cluster to run jobs on."""
    text: str | None = None
    """One document, in place of files."""
    named_from: Path | None = None
    """A folder to leave out of the files' names in results and messages."""
    notices: list[str] = field(default_factory=list, init=False)
    """What was skipped or replaced. Complete once the batches are read."""

    def batches(self) -> Iterator[Batch]:
        """Yield all documents in batches, file by file. Each call reads the files anew."""
        self.notices.clear()
        if self.text is not None:
            limits.check_size("The text", len(self.text), limits.TEXT_BYTES)
            yield Batch("text", [self._without_surrogates(self.text, "The text")], [1], "text")
            return
        files = self.files()
        sizes = [file.stat().st_size for file in files]
        done, total, found = 0, sum(sizes), False
        for path, size in zip(files, sizes, strict=True):
            with open_binary(path) as file, streams.unpacked(file, self.name_of(path)) as content:
                for batch in self._parse(path, content):
                    found = True
                    yield batch
                    if self.progress and size:  # A pipe has neither a size nor a position.
                        self.progress(done + file.tell(), total)
            done += size
        if not found:
            names = listing([self.name_of(path) for path in self.paths]) or "The corpus"
            raise TokvizError(
                f"{names}: no documents. Expected text, JSON Lines, CSV, TSV or Parquet."
            )

    def files(self) -> list[Path]:
        """Return the files to read, each once. A folder's README and the like get a notice."""
        files, skipped = [], []
        with confined(self.roots):
            for given in self.paths:
                path = Path(os.path.expanduser(given))  # noqa: PTH111
                if not os.path.exists(path) or not may_read(path):  # noqa: PTH110
                    raise TokvizError(f"{given}: no such file or directory.")
                for file in files_under(path) if path.is_dir() else [path]:
                    if file != path and _NOT_DOCUMENTS.match(file.name):
                        skipped.append(file.name)
                    elif file == path or not _is_bookkeeping(file):
                        files.append(file)
        if skipped:
            self.notices.append(f"Not read as documents: {listing(skipped)}.")
        return list(dict.fromkeys(files))

    def size(self) -> int:
        """Return the bytes that the files take on disk, packed or not."""
        return sum(file.stat().st_size for file in replace(self).files())

    def name_of(self, path: Path) -> str:
        """Return what results and messages call one of the files."""
        if self.named_from is None:
            return str(path)
        return "The corpus" if path == self.named_from else str(path.relative_to(self.named_from))

    def _parse(self, path: Path, file: IO[bytes]) -> Iterator[Batch]:
        """Yield the batches of an unpacked file. One of no other format is plain text."""
        origin, head, suffix = self.name_of(path), streams.peek(file), streams.inner_suffix(path)
        streams.refuse_unsupported(origin, head)
        if head.startswith(shards.SIGNATURES) or (suffix in SHARD_SUFFIXES and not _is_text(head)):
            raise TokvizError(f"{origin}: it holds ids, and no text. {hints.USE_AUDIT}")
        file_group = path.name.partition(".")[0]
        fields = [self.text_field, self.group_by] if self.group_by else [self.text_field]
        reading = file, origin, self.encoding, self.encoding_remedy
        line_blocks = blocks(*reading)  # Reads lazily.

        is_arrow = suffix in records.ARROW_SUFFIXES or head.startswith(streams.ARROW)
        if is_arrow or suffix == ".parquet" or head.startswith(streams.PARQUET):
            rows = records.column_rows(origin, file, fields, is_arrow)
        elif suffix in records.JSON_SUFFIXES:
            if records.spans_lines(records.text_head(file, self.encoding)):
                values = enumerate(json_values(origin, chunks(*reading), unwrap=True), 1)
                rows = records.json_rows(origin, values, fields, "row")
            else:
                lines = records.json_lines(origin, numbered(line_blocks))
                rows = records.json_rows(origin, lines, fields, "line")
        elif suffix in records.TABLE_SUFFIXES:
            rows = tables.table_rows(origin, numbered(line_blocks), fields, tabs=suffix != ".csv")
        elif self.group_by:
            raise TokvizError(f"{origin}: plain text has no field {self.group_by!r} to group by.")
        else:
            return _plain_text_batches(origin, line_blocks, file_group)
        return batched(origin, self._documents(origin, rows, file_group))

    def _documents(
        self, origin: str, rows: Iterable[records.Row], file_group: str
    ) -> Iterator[Document]:
        """Yield a document for each row. An empty or a null text is skipped, with a notice."""
        empty_lines = []
        for number, values in rows:
            text = values[0]
            group = values[1] if self.group_by else file_group
            if text is None or text == "":
                empty_lines.append(str(number))
                continue
            if not isinstance(text, str):
                raise _not_a_text(origin, number, self.text_field, text)
            if group is None:
                raise _not_a_text(origin, number, self.group_by, group)
            if len(text) > limits.TEXT_BYTES or not text.isascii():  # Else both checks would pass.
                limits.check_size(f"{origin}, line {number},", len(text), limits.TEXT_BYTES)
                text = self._without_surrogates(text, f"{origin}, line {number}")
            yield Document(number, text, str(group).strip() if self.group_by else group)
        if empty_lines:
            self.notices.append(
                f"{origin}: skipped {counted(len(empty_lines), 'row')} with an empty text, "
                f"at line {listing(empty_lines)}."
            )

    def _without_surrogates(self, text: str, origin: str) -> str:
        text, notices = replace_surrogates(text)
        if len(self.notices) < _MOST_NOTICES:
            self.notices += [f"{origin}: {notice}" for notice in notices]
        return text


def files_under(root: Path) -> Iterator[Path]:
    """Yield the files under a folder in a fixed order, but no hidden or forbidden ones.

    Links are followed, and each folder is visited once, so a loop of links does no harm.
    """
    visited = set()
    for directory, subfolders, names in os.walk(root, followlinks=True):
        real = Path(directory).resolve()
        if real in visited or not may_read(real):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(n for n in subfolders if not n.startswith((".", "__MACOSX")))
        files = (Path(directory, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.is_file() and may_read(file))


def _is_text(head: bytes) -> bool:
    """Tell whether bytes are UTF-8 without NULs. The last character may be cut."""
    return b"\0" not in head and "\ufffd" not in head.decode(errors="replace")[:-1]


def _is_bookkeeping(file: Path) -> bool:
    is_saved_dataset = (file.with_name(n).is_file() for n in ("state.json", "dataset_dict.json"))
    return bool(_DATASET_FILES.fullmatch(file.name)) and any(is_saved_dataset)


def _plain_text_batches(origin: str, line_blocks: Iterable[Block], group: str) -> Iterator[Batch]:
    """Yield a batch for each block, with a document for each line that is not empty."""
    for first, lines in line_blocks:
        numbers = [number for number, line in enumerate(lines, first) if line]
        if numbers:
            yield Batch(origin, list(filter(None, lines)), numbers, group, is_plain_text=True)


def _not_a_text(origin: str, line: int, field_name: str | None, value: object) -> TokvizError:
    shown = "null" if value is None else str(value)[:40]
    is_training_data = isinstance(value, list) and all(type(v) in (dict, int) for v in value)
    remedy = "Correct or remove that row."
    if is_training_data and value:
        remedy = f"It holds a conversation or ids. {hints.USE_AUDIT}"
    return TokvizError(f"{origin}, line {line}: {field_name!r} is {shown}, not a text. {remedy}")
