"""Read the documents of files and folders as a stream, whatever the format of each file."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import IO, Any

from tokviz.corpus import records, streams
from tokviz.corpus.batch import Batch, Document, batched
from tokviz.corpus.lines import BadRowError, Decoding, too_large
from tokviz.corpus.records import TEXT, Record
from tokviz.corpus.rows import RowBatch, RowFile, container_of
from tokviz.corpus.shards import is_shard
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import Roots, confined, may_read, open_binary
from tokviz.runtime.notices import Notice, Option
from tokviz.runtime.wording import counted, listing

Progress = Callable[[int, int], None]
"""Takes the bytes read, and the bytes in all."""

_NOT_DOCUMENTS = re.compile(
    r"(readme|licen[cs]e|metadata|thumbs\.db$|desktop\.ini$)([._-]|$)", re.IGNORECASE
)
"""The names of files that are skipped within a folder."""

_DATASET_FILES = re.compile(r"(state|dataset_dict)\.json|(cache-|tmp)\w+(\.arrow)?")
"""What the datasets library keeps beside the data that it saves."""
_DESCRIPTIONS = ("dataset_info.json", "dataset_infos.json")
_MOST_NOTICES = 20
_JOINED = Notice(
    "examples-joined",
    "The texts of each conversation, or of each prompt and its answer, were joined by line feeds "
    "into one document. No chat template was applied.",
)


@dataclass
class Corpus:
    """Where the documents are, and how to read them.

    A document is a row's text. In plain text, each line is a row.
    """

    paths: Sequence[Path] = ()
    """Files, and folders to read with all that is under them."""
    text_field: str | None = None
    """The field that the user named. By default `text` is read, or else a training example."""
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
    notices: list[Notice] = field(default_factory=list, init=False)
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
                for batch in self._batches_of(path, content):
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
            self.notices.append(
                Notice("files-skipped", f"Not read as documents: {listing(skipped)}.")
            )
        return list(dict.fromkeys(files))

    def size(self) -> int:
        """Return the bytes that the files take on disk, packed or not."""
        return sum(file.stat().st_size for file in replace(self).files())

    def name_of(self, path: Path) -> str:
        """Return what results and messages call one of the files."""
        if self.named_from is None:
            return str(path)
        return "The corpus" if path == self.named_from else str(path.relative_to(self.named_from))

    def row_file(self, path: Path, content: IO[bytes]) -> RowFile | None:
        """Tell from the start of a file's content how it holds rows. None for a shard of ids."""
        decoding = Decoding(self.name_of(path), self.encoding, self.encoding_remedy)
        head = streams.peek(content)
        streams.refuse_unsupported(decoding.origin, head)
        if is_shard(head, streams.inner_suffix(path), self.encoding):
            return None
        return RowFile(path, decoding, container_of(path, content, decoding), self.text_field)

    def _batches_of(self, path: Path, content: IO[bytes]) -> Iterator[Batch]:
        """Yield the documents of an unpacked file."""
        origin, group = self.name_of(path), path.name.partition(".")[0]
        if (source := self.row_file(path, content)) is None:
            raise TokvizError(f"{origin}: it holds ids, and no text.", Option.AUDIT)
        batches = source.batches(content, columns=self._needed_columns)
        if source.container != "text":
            yield from batched(origin, self._documents(source, batches, group))
            return
        if self.group_by:
            raise TokvizError(f"{origin}: plain text has no field {self.group_by!r} to group by.")
        for _, rows, _, lines, _ in batches:  # Each line is its own text, so none is looked at.
            if not isinstance(rows, PackedTexts) and BadRowError in (types := [*map(type, rows)]):
                place = types.index(BadRowError)
                raise rows[place].at(f"{origin}, line {lines[place]}")
            yield from [Batch(origin, rows, lines, group, is_plain_text=True)] if rows else []

    def _needed_columns(self, names: Sequence[str]) -> list[str]:
        """Choose among a columnar file's columns. A training example can need any."""
        wanted = [self.text_field or TEXT, *filter(None, [self.group_by])]
        try:
            return [*{records.find_field(names, field) for field in wanted}]
        except BadRowError:
            return [*names]

    def _documents(
        self, source: RowFile, batches: Iterable[RowBatch], file_group: str
    ) -> Iterator[Document]:
        """Yield a document for each row. An empty or a null text is skipped, with a notice."""
        origin, unit, empty = source.name, "line", []
        for first, rows, _, lines, _ in batches:
            unit = "line" if lines else "row"
            for number, row in zip(lines or count(first), rows, strict=False):
                try:
                    record = source.record(row)
                    text = self._text_of(record)
                    group = self._group_of(record) if text and self.group_by else file_group
                except BadRowError as error:
                    raise error.at(f"{origin}, {unit} {number}") from error
                if not text:
                    empty.append(str(number))
                    continue
                if not text.isascii():
                    text = self._without_surrogates(text, f"{origin}, {unit} {number}")
                yield Document(number, text, group)
        if empty:
            skipped = f"skipped {counted(len(empty), 'row')} with an empty text"
            self.notices.append(
                Notice("empty-rows", f"{origin}: {skipped}, at {unit} {listing(empty)}.")
            )

    def _text_of(self, record: Record) -> str | None:
        field = self.text_field or TEXT
        try:
            value = records.field_value(record, field)
        except BadRowError:
            if self.text_field or records.example_text(record) is None:
                raise
            value = None
        example = None
        if self.text_field and (messages := records.messages_in(value)):
            example = {records.MESSAGE_LISTS[0]: messages}
        if example or (value is None and not self.text_field):
            value = records.example_text(example or record)
            self.notices += [_JOINED] if value and _JOINED not in self.notices else []
        if not isinstance(value, str | None):
            raise _not_a_text(field, value)
        if value and len(value) > limits.TEXT_BYTES:
            raise too_large()
        return value

    def _group_of(self, record: Record) -> str:
        assert self.group_by
        if (group := records.field_value(record, self.group_by)) is None:
            raise _not_a_text(self.group_by, group)
        return str(group).strip()

    def _without_surrogates(self, text: str, origin: str) -> str:
        text, notices = replace_surrogates(text)
        if len(self.notices) < _MOST_NOTICES:
            self.notices += [notice.about(origin) for notice in notices]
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


def _is_bookkeeping(file: Path) -> bool:
    signs = ("state.json", "dataset_dict.json")
    is_in_dataset = (file.with_name(name).is_file() for name in signs)
    return file.name in _DESCRIPTIONS or bool(
        _DATASET_FILES.fullmatch(file.name) and any(is_in_dataset)
    )


def _not_a_text(field_name: str, value: Any) -> BadRowError:
    clause = f"{field_name!r} is {'null' if value is None else str(value)[:40]}, not a text"
    if hasattr(value, "dtype") or (isinstance(value, list) and value and type(value[0]) is int):
        return BadRowError(f"{clause}. It holds ids", Option.AUDIT)
    return BadRowError(clause)
