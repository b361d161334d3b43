"""Cut the context of one token out of a long text, so that only that needs explaining."""

from tokviz.runtime import limits

_LINE_BYTES_BEFORE = 60
_LINE_BYTES_AFTER = 80
_MIN_LINE_BYTES_AFTER = 40
"""A line is not cut at a space nearer than this, which could lie inside the token."""
_WIDER_RADII = (200, limits.EXPLAINED_CHARACTERS // 2)


def excerpts_around(data: bytes, at: int) -> list[slice]:
    r"""Return ever wider excerpts around a byte of a UTF-8 text, each of whole characters.

    The first is the byte's line, cut to a few words each way. The others reach a fixed number of
    bytes each way.

    >>> data = b"one\ntwo three\nfour"
    >>> [data[excerpt] for excerpt in excerpts_around(data, 8)[:2]]
    [b'two three', b'one\ntwo three\nfour']
    """
    bounds = [(_line_start(data, at), _line_end(data, at))]
    bounds += [(max(0, at - radius), min(len(data), at + radius)) for radius in _WIDER_RADII]
    return [_whole_characters(data, start, end) for start, end in bounds]


def _line_start(data: bytes, at: int) -> int:
    earliest = max(0, at - _LINE_BYTES_BEFORE)
    newline = data.rfind(b"\n", earliest, at)
    if newline >= 0:
        return newline + 1
    if earliest == 0:
        return 0
    space = data.find(b" ", earliest, at)
    return space if space >= 0 else earliest


def _line_end(data: bytes, at: int) -> int:
    latest = min(len(data), at + _LINE_BYTES_AFTER)
    newline = data.find(b"\n", at + 1, latest)
    if newline >= 0:
        return newline
    if latest == len(data):
        return latest
    space = data.rfind(b" ", at + _MIN_LINE_BYTES_AFTER, latest)
    return space if space >= 0 else latest


def _whole_characters(data: bytes, start: int, end: int) -> slice:
    while _is_inside_character(data, start):
        start -= 1
    while _is_inside_character(data, end):
        end += 1
    return slice(start, end)


def _is_inside_character(data: bytes, at: int) -> bool:
    return at < len(data) and data[at] & 0xC0 == 0x80  # A continuation byte is 10xxxxxx.
