"""Choose which files of a folder or a ZIP to take, by their names and sizes, and read those."""

import io
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from tokviz.formats.gguf.header import header_bytes
from tokviz.formats.registry import FORMATS
from tokviz.loading.archives import members_of
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import holds_weights
from tokviz.ui.state.corpora import DATA_FILE
from tokviz.ui.state.recognizing import (
    KINDS,
    is_a_model_folder,
)
from tokviz.ui.state.uploads import Files

TOKENIZER_TYPES = {
    *(name.rpartition(".")[2] for one in FORMATS for name in (*one.file_names, *one.suffixes)),
    *("spm", "jinja", "py"),
    *(f"v{version}" for version in range(1, 16)),  # Mistral's tokenizer.model.v3 and so on.
}
"""The extensions that are uploaded from a model's folder. Its gigabytes of weights are not."""
_MOST_FILES = 20_000
_GGUF_START = 64 * limits.MB
"""So much of a GGUF file is sent, to take its header from."""


def wanted(sizes: Mapping[str, int]) -> dict[str, int]:
    """Given the files' paths and sizes, return how many bytes of which the browser is to send."""
    if len(sizes) > _MOST_FILES:
        raise TokvizError(f"That is over {_MOST_FILES:,} files. Paste the folder's path instead.")
    paths = {name: PurePosixPath(name.lower()) for name in sizes if not is_hidden(name)}
    is_model = is_a_model_folder([path.name for path in paths.values()])

    def is_wanted(path: PurePosixPath) -> bool:
        if path.suffix[1:] in TOKENIZER_TYPES:
            return True
        return not is_model and bool(
            DATA_FILE.fullmatch(path.name) or not holds_weights(Path(path))
        )

    sent = {
        name: min(sizes[name], _GGUF_START) if path.suffix == ".gguf" else sizes[name]
        for name, path in paths.items()
        if is_wanted(path)
    }
    if is_model:  # Such a file is a corpus. It is then listed as not compared.
        sent = {name: size for name, size in sent.items() if size <= limits.TOKENIZER_FILE_BYTES}
    if not sent:
        raise TokvizError(f"None of these files is {KINDS}.")
    if sum(sent.values()) > limits.UPLOAD_BYTES:
        megabytes = limits.UPLOAD_BYTES // limits.MB
        raise TokvizError(f"An upload can have {megabytes:,} MB. Paste the path instead.")
    return sent


def read_wanted(sizes: Mapping[str, int], read: Callable[[str, int], bytes]) -> Files:
    """Read the files that are `wanted`, in their order. Of a cut GGUF file, keep the header."""
    files = {}
    for name, size in wanted(sizes).items():
        data = read(name, size)
        is_cut = size < sizes[name]
        files[name] = header_bytes(name, io.BytesIO(data).read, sizes[name]) if is_cut else data
    return files


def unpacked(name: str, file: IO[bytes]) -> tuple[Files, list[str]]:
    """Return the files of a ZIP that are wanted, and the names of all. They have one top."""
    with members_of(name, file) as listed:
        members = {path: one for path, one in listed.items() if not is_hidden(f"/{path}")}
        if len(tops(members)) > 1:
            members = {f"{PurePosixPath(name).stem}/{path}": one for path, one in members.items()}
        sizes = {path: member.size for path, member in members.items()}
        return read_wanted(sizes, lambda path, size: members[path].open().read(size)), [*sizes]


def tops(names: Iterable[str]) -> list[str]:
    """List the files and folders at the top of these paths."""
    return [*dict.fromkeys(name.partition("/")[0] for name in names)]


def is_hidden(name: str) -> bool:
    """Tell whether a file is hidden within what was chosen, as those in `.cache` are."""
    return any(part.startswith((".", "__MACOSX")) for part in name.split("/")[1:])
