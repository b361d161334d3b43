"""Unpack a ZIP file that holds a tokenizer's directory. Weights stay in it."""

import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from tokviz.formats.folder_files import is_harmless
from tokviz.loading.discovery import discover
from tokviz.loading.spec import TokenizerSpec, listed_below
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits, scratch
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import Stamp, holds_weights, open_binary, stamp
from tokviz.runtime.wording import listing

_MOST_FILES = 5000


class Member(NamedTuple):
    """A file in an open ZIP file."""

    size: int
    crc: int
    open: Callable[[], IO[bytes]]


@contextmanager
def members_of(origin: str, file: IO[bytes]) -> Iterator[dict[str, Member]]:
    """Yield a ZIP's files by paths that stay inside it. Damage that the block meets is an error."""
    try:
        with zipfile.ZipFile(file) as opened:
            yield {
                name: Member(one.file_size, one.CRC, partial(opened.open, one))
                for one in opened.infolist()
                if not one.filename.endswith(("/", "\\"))
                if (name := inside(one.filename)) and not name.startswith("__MACOSX/")
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise TokvizError(f"{origin}: it cannot be unpacked: {error}.") from error


def inside(path: str) -> str:
    """Make a relative path that cannot lead out of its folder. PowerShell writes backslashes."""
    parts = PurePosixPath(replace_surrogates(path)[0].replace("\\", "/")).parts
    return "/".join(part.replace(":", "_") for part in parts if part.strip(". /"))


def unpacked(archive: Path) -> TokenizerSpec:
    """Return the tokenizer's directory, in a temporary copy of the archive's files."""
    return _unpacked(archive.absolute(), stamp(archive))


@lru_cache(maxsize=64)
def _unpacked(archive: Path, _: Stamp) -> TokenizerSpec:
    folder = scratch.new_folder(archive.stem, origin=archive)
    with open_binary(archive) as file, members_of(str(archive), file) as members:
        packed = _extract(archive, members, folder)
    found = [path for path in map(Path, discover(folder)) if path.is_dir()]
    if not found:
        raise TokvizError(
            f"{archive}: no tokenizer was found in it. Files that are named like weights, such as "
            "GGUF files, are not unpacked: for one of those, unpack it yourself."
        )
    if not all(path.is_relative_to(found[0]) for path in found):
        names = listing([path.relative_to(folder).as_posix() for path in found], 6)
        raise TokvizError(f"{archive}: it holds several tokenizers: {names}. Unpack it first.")
    return TokenizerSpec(found[0], listed=listed_below(found[0], packed))


def _extract(archive: Path, listed: Mapping[str, Member], folder: Path) -> dict[Path, str]:
    """Write the files into the folder.

    Return the checksum of each GGUF file, which holds a tokenizer but stays packed as weights do.
    """
    members, packed = {}, {}
    for name, member in listed.items():
        path = folder / name
        if path.suffix.lower() == ".gguf":
            packed[path] = f"crc32:{member.crc:08x}:{member.size}"
        elif not (holds_weights(path) and is_harmless(path.name)):
            members[path] = member
    if len(members) > _MOST_FILES:
        raise TokvizError(f"{archive}: it has more than {_MOST_FILES:,} files. Unpack it first.")
    size = sum(member.size for member in members.values())
    limits.check_size(f"{archive}, without its weights,", size, limits.UPLOAD_BYTES)
    for path, member in members.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with member.open() as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
    return packed
