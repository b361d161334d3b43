"""A copy of a tokenizer's files in a scratch directory, which is changed and then moved into place.

The source is only ever read.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokviz.building.destination import Destination
from tokviz.building.source_files import SourceFiles
from tokviz.formats.config_files import read_config_files
from tokviz.loading.handle import TokenizerHandle, file_view, open_spec
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.config_files import ConfigFiles
from tokviz.runtime.json_files import read_object


@dataclass(frozen=True)
class Draft:
    """The directory that is being written. It can be sent to a worker."""

    folder: Path
    named: TokenizerHandle
    """The source as the user named it."""
    files: SourceFiles
    destination: Destination | None
    """None for a dry run."""

    @property
    def source(self) -> TokenizerHandle:
        """The source as its file has it, since files are what a draft changes."""
        return file_view(self.named)

    def start(self) -> None:
        """Copy the files that the tokenizer is read from."""
        self.folder.mkdir()
        self._copy(self.files.tokenizer)
        if self.source.spec.file_stamps() != self.source.file_stamps:
            raise self.source.changed_error()

    def publish(self, with_description: bool = True) -> list[str]:
        """Move the draft to its destination, if any, and return the paths of the files there.

        It first gets the model's description if asked, and the source's modes within the umask.
        """
        if self.destination is None:
            return []
        self._copy(self.files.others if with_description else ())
        files = filter(Path.is_file, self.folder.rglob("*"))
        names = sorted(file.relative_to(self.folder).as_posix() for file in files)
        allowed = self.folder.stat().st_mode
        for name in names:
            (self.folder / name).chmod(self.files.mode_of(name) & allowed)
        self.folder.chmod(allowed & (self.files.mode | 0o7700))
        self.destination.receive(self.folder)
        return [str(self.destination.out / name) for name in names]

    def _copy(self, names: Sequence[str]) -> None:
        for name in names:
            self.write_bytes(name, self.files.read(name))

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
        """Replace the draft's temporary path in a message with the source's."""
        return message.replace(str(self.folder), str(self.files.folder))

    def config_files(self) -> ConfigFiles:
        return read_config_files(self.folder)

    def open(self, name: str = "") -> TokenizerHandle:
        """Open the directory, or one file in it, as it is now."""
        roots = self.source.spec.roots and (self.folder.resolve(),)
        return open_spec(TokenizerSpec(self.folder / name, roots=roots))
