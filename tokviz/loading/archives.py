"""Unpack a ZIP file that holds a tokenizer's directory. Weights stay in it."""

import shutil
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path, PurePosixPath

from tokviz.formats.folder_files import is_harmless
from tokviz.loading.discovery import discover
from tokviz.loading.spec import TokenizerSpec, listed_below
from tokviz.runtime import limits, scratch
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import Stamp, holds_weights, open_binary, stamp
from tokviz.runtime.wording import listing

_MOST_FILES = 5000


def unpacked(archive: Path) -> TokenizerSpec:
    """Return the tokenizer's directory, in a temporary copy of the archive's files."""
    return _unpacked(archive.absolute(), stamp(archive))


@lru_cache(maxsize=64)
def _unpacked(archive: Path, _: Stamp) -> TokenizerSpec:
    folder = scratch.new_folder(archive.stem, origin=archive)
    try:
        with open_binary(archive) as file, zipfile.ZipFile(file) as opened:
            packed = _extract(archive, opened, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise TokvizError(f"{archive}: it cannot be unpacked: {error}.") from error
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


def _extract(archive: Path, opened: zipfile.ZipFile, folder: Path) -> dict[Path, str]:
    """Write each file inside the folder, whatever its name tries to reach.

    Return the checksum of each GGUF file, which holds a tokenizer but stays packed as weights do.
    """
    members, packed = {}, {}
    for member in opened.infolist():
        name = member.filename.replace("\\", "/")  # As Windows PowerShell writes them.
        parts = [part.replace(":", "_") for part in PurePosixPath(name).parts if part.strip("./ ")]
        path = folder.joinpath(*parts)
        if not parts or parts[0] == "__MACOSX" or name.endswith("/"):
            continue
        if path.suffix.lower() == ".gguf":
            packed[path] = f"crc32:{member.CRC:08x}:{member.file_size}"
        elif not (holds_weights(path) and is_harmless(path.name)):
            members[path] = member
    if len(members) > _MOST_FILES:
        raise TokvizError(f"{archive}: it has more than {_MOST_FILES:,} files. Unpack it first.")
    size = sum(member.file_size for member in members.values())
    limits.check_size(f"{archive}, without its weights,", size, limits.UPLOAD_BYTES)
    for path, member in members.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with opened.open(member) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
    return packed
