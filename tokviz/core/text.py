"""Users' text: reading it, and positions in it."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokviz.core import limits
from tokviz.core.errors import TokvizError

Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_SURROGATE = re.compile("[\ud800-\udfff]")
_WHITE_SPACE = np.array([code for code in range(0x3001) if chr(code).isspace()])


def read_file(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise TokvizError(f"{path}: cannot be read: {error.strerror}.") from error
    limits.check_size(str(path), len(data), limit)
    return data


def decode_text(data: bytes, origin: str) -> str:
    """A file's text, without a leading BOM and with its line ends as they are."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TokvizError(
            f"{origin}: not UTF-8 text (byte 0x{error.object[error.start]:02X} on line {line}). "
            "Save it in the UTF-8 encoding."
        ) from error


def replace_surrogates(text: str) -> tuple[str, list[str]]:
    """The text with U+FFFD for each lone surrogate, which UTF-8 cannot hold, and a notice."""
    first = None if text.isascii() else _SURROGATE.search(text)
    if first is None:
        return text, []
    text, count = _SURROGATE.subn("\ufffd", text)
    more = f", as were {count - 1} more" if count > 1 else ""
    return text, [
        f"The lone surrogate U+{ord(first.group()):04X} at character {first.start()} "
        f"({describe_position(text, first.start())}) was replaced by U+FFFD{more}."
    ]


def describe_position(text: str, index: int) -> str:
    line = text.count("\n", 0, index) + 1
    column = index - text.rfind("\n", 0, index)
    return f"line {line}, column {column}"


def code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def byte_offsets(text: str) -> Ints:
    """Where each character starts in the UTF-8 bytes, and then where the last one ends."""
    data = np.frombuffer(text.encode() + b"\0", np.uint8)
    return np.flatnonzero(data & 0xC0 != 0x80)


def white_space_bytes(text: str) -> Mask:
    """For each UTF-8 byte, whether its character is white space."""
    return np.repeat(np.isin(code_points(text), _WHITE_SPACE), np.diff(byte_offsets(text)))


def first_difference(a: str, b: str) -> int:
    """The length of the common prefix."""
    size = min(len(a), len(b))
    differing = code_points(a[:size]) != code_points(b[:size])
    return int(differing.argmax()) if differing.any() else size
