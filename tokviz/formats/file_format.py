"""What a format tells the registry, and what it is given to open."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.config_files import read_config_files
from tokviz.model.backend import Backend
from tokviz.model.config_files import ConfigFiles
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, open_binary, read_file
from tokviz.runtime.json_files import parse_object

HEAD_BYTES = 65_536


@dataclass(frozen=True)
class FileFormat:
    """How to recognise and open one kind of file. Most formats need only the first four fields."""

    name: str
    """What messages call such a file. The output names the format by `TokenizerInfo.format`."""
    recognizes: Callable[[bytes], bool]
    """Whether a file that starts with these bytes has this format. It is asked of every file in a
    directory, so it must be quick and must not raise."""
    open: Callable[["TokenizerFile"], Backend] | None
    """Makes the backend, or raises a `TokvizError` that names the file and the cause. None only
    for a format that is `part_of` another."""
    file_names: tuple[str, ...] = ()
    """Its usual names, in lower case, the preferred first. Files with these names are downloaded
    from the Hub, and count as tokenizers even when damaged, so that the damage is reported."""
    suffixes: tuple[str, ...] = ()
    """Endings of a name that also make a damaged file count. The app uploads the files that have
    one of these or an ending of `file_names`. The Hub download goes by `file_names` alone."""
    accepts_json: Callable[["TokenizerFile"], bool] | None = None
    """For a JSON format: whether the whole parsed file has it. When a file is opened, this
    decides instead of `recognizes`, since the keys of an object can come in any order."""
    has_signature: bool = True
    """False if `recognizes` can miss a sound file. One of the `file_names` then suffices."""
    part_of: str | None = None
    """For a file that is no tokenizer by itself: the format of the file that it goes with."""
    one_per_directory: bool = False
    """Whether all such files in a directory describe the same tokenizer."""
    reads_config_files: bool = True
    """Whether the config files beside it may give it BOS, EOS, padding and a chat template."""
    records_roles: bool = False
    """Whether the BOS, EOS and padding in its own file win over those of the config files."""


@dataclass
class TokenizerFile:
    """A file that is being opened. Its content is read when first asked for, and only once."""

    path: Path
    assume: Assumptions
    """Ask this for each setting that the file does not record."""
    list_directory: Callable[[Path], dict[Path, FileFormat]]
    hub_name: str = ""
    """The repository's name, if the user named the file's folder by that."""

    @cached_property
    def head(self) -> bytes:
        """Return the first bytes, without reading the rest of what may be a whole model."""
        if not self.path.is_file():  # A pipe can be read only once.
            return self.data[:HEAD_BYTES]
        return read_head(self.path)

    @cached_property
    def data(self) -> bytes:
        """Return the whole content after any BOM, or refuse a file that is over the size limit."""
        return read_file(self.path).removeprefix(codecs.BOM_UTF8)

    @cached_property
    def text(self) -> str:
        """Return the content as UTF-8 text, without a BOM and with its line ends as they are."""
        return decode_text(self.data, str(self.path))

    @cached_property
    def json(self) -> dict[str, Any]:
        """Return the content as a JSON object."""
        return parse_object(self.path, self.text)

    @cached_property
    def config_files(self) -> ConfigFiles:
        """Return what `tokenizer_config.json` and the like say, in the same directory."""
        return read_config_files(self.path.parent, self.hub_name)

    def siblings(self, format_name: str) -> list[Path]:
        """List the other files of this format in the same directory."""
        found = self.list_directory(self.path.parent)
        return [path for path in found if found[path].name == format_name and path != self.path]

    def companion(self, format_name: str) -> "TokenizerFile":
        """Find the file of this format that goes with this one.

        Of several, it is the one that is named alike, as `de-merges.txt` is for `de-vocab.json`.
        """
        found = self.siblings(format_name)
        if not found:
            raise TokvizError(
                f"{self.path}: its {format_name} is missing. Put that in the same directory."
            )
        alike = [path for path in found if _name_prefix(path) == _name_prefix(self.path)]
        if len(alike) != 1 and len(found) != 1:
            raise TokvizError(
                f"{self.path}: it could go with {' or '.join(path.name for path in found)}. "
                "Put each pair in a directory of its own."
            )
        return TokenizerFile((alike or found)[0], self.assume, self.list_directory)

    def check_downloaded(self) -> None:
        """Refuse what a failed download or checkout leaves in a file's place."""
        start = self.head.lstrip()[:200].lower()
        if not start and not self.data.strip():
            raise TokvizError(f"{self.path}: the file is empty. Copy or download it again.")
        if start.startswith(b"version https://git-lfs"):
            raise TokvizError(
                f"{self.path}: a Git LFS pointer, not the file itself. Run `git lfs pull`."
            )
        if start.startswith((b"<!doctype html", b"<html")):
            raise TokvizError(
                f"{self.path}: a web page, not the file itself. Download the raw file."
            )


def read_head(path: Path) -> bytes:
    """Return the start of a file, after any byte-order mark. So no format ever sees such a mark."""
    with open_binary(path) as stream:
        start = stream.read(len(codecs.BOM_UTF8) + HEAD_BYTES)
    return start.removeprefix(codecs.BOM_UTF8)[:HEAD_BYTES]


def json_body(head: bytes) -> bytes:
    """Return what follows the opening brace, or nothing if the file is no JSON object."""
    start = head.lstrip()
    return start[1:] if start.startswith(b"{") else b""


def json_with(pattern: bytes) -> Callable[[bytes], bool]:
    """Return a `FileFormat.recognizes` for a JSON object whose start holds a match of the regex."""
    telling = re.compile(pattern)
    return lambda head: bool(telling.search(json_body(head)))


def first_lines(head: bytes) -> list[bytes]:
    """Return those of a text file's first 20 lines that are not blank."""
    lines = head.lstrip()[:2000].splitlines()[:20]
    return [line for line in lines if line.strip()]


def _name_prefix(path: Path) -> str:
    return path.stem.lower().replace("vocab", "").replace("merges", "")
