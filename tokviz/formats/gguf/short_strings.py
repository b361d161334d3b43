"""Read many of a GGUF file's strings at once. A vocabulary and its merges can be a million."""

import numpy as np

_FIELD = 8


def short_strings(data: bytes, most: int) -> tuple[list[str], int]:
    """Return the strings that little-endian `data` starts with, and their size in bytes.

    They end before the first that is empty, holds a NUL or has over 255 bytes. Up to there, the
    only NULs are the seven that end each length field, so a string starts where NULs stop.
    """
    array = np.frombuffer(data, np.uint8)
    zero = array == 0
    start = np.flatnonzero(zero[:-1] & ~zero[1:])[:most] + 1
    field = start - _FIELD
    end = start + array[field.clip(0)]
    zeros = np.flatnonzero(zero)
    zeros_before = np.searchsorted(zeros, start)
    sound = (
        (field == np.append(0, end)[:-1])
        & (start < end)
        & (end <= len(array))
        & (zeros_before == np.arange(1, len(start) + 1) * (_FIELD - 1))
        & (np.searchsorted(zeros, end) == zeros_before)
    )
    count = int(np.append(sound, False).argmin())
    if not count:
        return [], 0
    size = int(end[count - 1])
    separated, kept = array[:size].copy(), ~zero[:size]
    separated[field[:count]] = 0
    return separated[kept].tobytes().decode(errors="surrogateescape").split("\0")[1:], size
