"""A copy of a tokenizer's files in a scratch directory, which is changed and then moved into place.

The source is only ever read.
"""

import codecs
import filecmp
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokviz.formats import detect
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.config_files import config_paths, read_config_files
from tokviz.formats.file_format import TokenizerFile
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.config_files import ConfigFiles
from tokviz.runtime import hints
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, holds_weights, open_binary, read_file
from tokviz.runtime.json_files import read_object
from tokviz.runtime.wording import listing

_OF_OTHER_PROGRAMS = (".git", ".cache")


@dataclass(frozen=True)
class SourceFiles:
    """The files that came with a tokenizer, by their paths within `folder`."""

    folder: Path
    tokenizer: list[str]
    """The tokenizer's own files, and the config files."""
    others: list[str]
    left_out: list[str]
    """Weights, and whatever is no plain file."""
    beside: Sequence[str] = ()
    """The model's other vocabularies, beside a file that was named."""

    @classmethod
    def of(cls, source: TokenizerHandle) -> "SourceFiles":
        """List a directory's files, or of a file that was named, those that were read with it."""
        path = source.spec.path
        if path is None:
            return cls(Path(), [], [], [])
        with confined(source.spec.roots):
            folder = path if path.is_dir() else path.parent
            read = set(source.spec.files())
            found = [*_walk(path)] if path.is_dir() else _read_with(path, source)
        kept = [file for file in found if file.is_file() and not _is_weights(file, source)]

        def names(files: set[Path]) -> list[str]:
            return sorted(file.relative_to(folder).as_posix() for file in files)

        left_out = set(found).difference(kept, [source.file])
        beside = {file for file in read.difference(found) if file.name in detect.CUSTOMARY_NAMES}
        beside = beside - {path} if path.name in detect.CUSTOMARY_NAMES else set()
        own, others = names(read & {*kept}), names({*kept} - read)
        return cls(folder, own, others, names(left_out), names(beside))

    def replaceable_in(self, out: Path) -> set[str]:
        """Name what a new copy may replace: the tokenizer's files, and others that are equal."""
        present = (name for name in self.others if (out / name).is_file())
        equal = (n for n in present if filecmp.cmp(self.folder / n, out / n, shallow=False))
        return {*self.tokenizer, *equal}

    def notices(self) -> list[str]:
        reasons = {
            "as weights or as no plain file": self.left_out,
            "since a file was named and not its directory": self.beside,
        }
        return [
            f"Not copied, {why}: {listing(names, 6)}." for why, names in reasons.items() if names
        ]


@dataclass(frozen=True)
class Draft:
    """The directory that is being written. It can be sent to a worker."""

    folder: Path
    source: TokenizerHandle
    files: SourceFiles

    def start(self) -> None:
        """Copy the files that the tokenizer is read from. They lose any byte-order mark."""
        self.folder.mkdir()
        with confined(self.source.spec.roots):
            for name in self.files.tokenizer:
                data = read_file(self.files.folder / name)
                is_text = name.endswith((".json", ".txt"))
                self.write_bytes(name, data.removeprefix(codecs.BOM_UTF8) if is_text else data)
        if self.source.spec.file_stamps() != self.source.file_stamps:
            raise TokvizError(f"{self.source.origin}: {hints.FILE_CHANGED}")

    def finish(self) -> None:
        """Copy the files that have nothing to do with the tokenizer."""
        for name in self.files.others:
            origin, target = self.files.folder / name, self.folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            roots = self.source.spec.roots
            with confined(roots), open_binary(origin) as file, target.open("xb") as copy:
                shutil.copyfileobj(file, copy)
            target.chmod(target.stat().st_mode | origin.stat().st_mode & 0o111)

    def names(self) -> list[str]:
        """List the files that it has now."""
        files = filter(Path.is_file, self.folder.rglob("*"))
        return sorted(file.relative_to(self.folder).as_posix() for file in files)

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def read_json(self, name: str) -> dict[str, Any]:
        """Return a JSON file's object, or an empty one if the file is absent."""
        return read_object(self.folder / name) if self.has(name) else {}

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        text = json.dumps(content, ensure_ascii=False, indent=2) + "\n"
        self.write_bytes(name, text.encode(errors="backslashreplace"))

    def write_bytes(self, name: str, data: bytes) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(data)

    @contextmanager
    def editing(self, name: str) -> Iterator[dict[str, Any]]:
        """Yield a JSON file's object. The file is written only if that is changed."""
        content = self.read_json(name)
        before = json.dumps(content)
        yield content
        if json.dumps(content) != before:
            self.write_json(name, content)

    def as_source(self, message: str) -> str:
        """Name the source's directory in a message for this one, which is gone when it is read."""
        return message.replace(str(self.folder), str(self.files.folder))

    def config_files(self) -> ConfigFiles:
        return read_config_files(self.folder)

    def spec(self, name: str = "") -> TokenizerSpec:
        """Return the spec of the directory, or of one file in it."""
        roots = self.source.spec.roots and (self.folder.resolve(),)
        return TokenizerSpec(self.folder / name, roots=roots)

    def open(self, name: str = "") -> TokenizerHandle:
        """Open the directory, or one file in it, as it is now."""
        return open_spec(self.spec(name))


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder, onerror=_unreadable):
        folders[:] = [name for name in folders if name not in _OF_OTHER_PROGRAMS]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        yield from (Path(parent, name) for name in (*files, *links))


def _unreadable(error: OSError) -> None:
    raise TokvizError(f"{error.filename}: cannot be read: {error.strerror}.") from error


def _read_with(path: Path, source: TokenizerHandle) -> list[Path]:
    """List a file, its merges or its vocabulary, and the config files that count for it."""
    if source.info.format == "gguf":
        return []
    formats = detect.contents(path.parent)
    own, files = formats.get(path), [path]
    parts = [f.name for f in formats.values() if own and own.name == f.part_of]
    for name in {*parts, *([own.part_of] if own and own.part_of else [])}:
        with suppress(TokvizError):  # Not every vocabulary has merges.
            files.append(TokenizerFile(path, Assumptions(), detect.contents).companion(name).path)
    return [*files, *filter(Path.is_file, config_paths(path.parent))]


def _is_weights(file: Path, source: TokenizerHandle) -> bool:
    return holds_weights(file) and (file != source.file or source.info.format == "gguf")
