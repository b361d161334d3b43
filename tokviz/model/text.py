"""Find positions in a text, and replace the characters that UTF-8 cannot hold."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokviz.runtime.notices import Notice

Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_SURROGATE = re.compile("[\ud800-\udfff]")
_LAST_WHITE_SPACE = 0x3000
_IS_WHITE_SPACE = np.array([chr(code).isspace() for code in range(_LAST_WHITE_SPACE + 2)])
"""By code point. The last entry stands for all higher ones."""


def replace_surrogates(text: str) -> tuple[str, list[Notice]]:
    """Return the text with U+FFFD for each lone surrogate, and a notice if it had any."""
    first = None if text.isascii() else _SURROGATE.search(text)
    if first is None:
        return text, []
    text, count = _SURROGATE.subn("\ufffd", text)
    more = f", as were {count - 1} more" if count > 1 else ""
    sentence = (
        f"The lone surrogate U+{ord(first.group()):04X} at character {first.start()} "
        f"({describe_position(text, first.start())}) was replaced by U+FFFD{more}."
    )
    return (text, [Notice("lone-surrogate", sentence)])


def describe_position(text: str, index: int) -> str:
    """Return "line 2, column 5" for the character at `index`. Both count from 1."""
    line = text.count("\n", 0, index) + 1
    column = index - text.rfind("\n", 0, index)
    return f"line {line}, column {column}"


def code_points(text: str) -> Ints:
    """Return `ord` of each character, as a read-only array."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def byte_offsets(text: str) -> Ints:
    """Return where each character starts in the UTF-8 bytes, and then where the last one ends."""
    return character_starts(text.encode() + b"\0")


def character_starts(data: bytes) -> Ints:
    """Return where each character of UTF-8 starts: at any byte but 10xxxxxx."""
    return np.flatnonzero(np.frombuffer(data, np.int8) >= -0b1000000)


def white_space(points: Ints) -> Mask:
    """Return, for each code point, whether it is white space."""
    is_space: Mask = _IS_WHITE_SPACE.take(points, mode="clip")
    return is_space


def white_space_bytes(text: str) -> Mask:
    """Return, for each UTF-8 byte, whether its character is white space."""
    return np.repeat(white_space(code_points(text)), np.diff(byte_offsets(text)))


def common_prefix(a: str, b: str) -> str:
    return a[: first_difference(a, b)]


def first_difference(a: str, b: str) -> int:
    """Return the length of the common prefix, in characters."""
    size = min(len(a), len(b))
    return shared_length(code_points(a[:size]), code_points(b[:size]))


def shared_length(first: Ints, second: Ints) -> int:
    """Return how many numbers the two arrays start with alike."""
    size = min(len(first), len(second))
    differing = first[:size] != second[:size]
    return int(differing.argmax()) if differing.any() else size
