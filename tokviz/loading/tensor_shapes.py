"""Read the names and shapes of a safetensors file's tensors from its header, without torch.

The file starts with the header's length in 8 bytes, and the header is JSON:

>>> import io
>>> text = b'{"w": {"dtype": "U8", "shape": [2, 1], "data_offsets": [0, 2]}}'
>>> data = len(text).to_bytes(8, "little") + text + b"ab"
>>> _shapes("a", _header("a", io.BytesIO(data).read, len(data)))
({'w': (2, 1)}, 73)
"""

import os
from collections.abc import Callable
from pathlib import Path

from tokviz.loading import hub
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, open_binary
from tokviz.runtime.json_files import parse_object
from tokviz.runtime.limits import MB

Shapes = dict[str, tuple[int, ...]]

_LARGEST_HEADER = 100 * MB
"""The safetensors library's own limit."""


def read_shapes(path: Path) -> Shapes:
    """Read a local file's. The safetensors library would do, but is an optional dependency."""
    with open_binary(path) as file:
        return _shapes(str(path), _header(str(path), file.read, os.fstat(file.fileno()).st_size))[0]


def download_shapes(reference: str, offline: bool = False) -> Shapes | None:
    """Fetch the header of a file on the Hub. Return None if the repository has no such file."""
    path = hub.download_header(reference, _header, offline).path
    if not path.is_file():
        return None
    with open_binary(path) as file:
        length = file.read(8)
        return _shapes(reference, length + file.read(int.from_bytes(length, "little")))[0]


def _header(name: str, read: Callable[[int], bytes], size: int) -> bytes:
    """Return the file's start. Refuse a file that is too short for its tensors."""
    start = read(8)
    if (length := int.from_bytes(start, "little")) > _LARGEST_HEADER:
        pointer = " It is a Git LFS pointer: run `git lfs pull`." * (start == b"version ")
        raise TokvizError(f"{name}: not a safetensors file.{pointer}")
    header = start + read(length)
    if len(header) < 8 + length or _shapes(name, header)[1] > size:
        raise TokvizError(f"{name}: it is cut short. Copy it again.")
    return header


def _shapes(name: str, header: bytes) -> tuple[Shapes, int]:
    """Return the shapes, and the size that the file must have."""
    entries = parse_object(name, decode_text(header[8:], name, remedy="Copy it again."))
    entries.pop("__metadata__", None)
    try:
        shapes = {tensor: tuple(map(int, entry["shape"])) for tensor, entry in entries.items()}
        end = max((int(entry["data_offsets"][1]) for entry in entries.values()), default=0)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise TokvizError(f"{name}: not a safetensors file.") from error
    return shapes, len(header) + end
