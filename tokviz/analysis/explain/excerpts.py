"""Cut the surroundings of one token out of a long text, so that only they need replaying."""

import re
from collections.abc import Iterator
from typing import NamedTuple

REACHES = (300, 2_000, 10_000)
"""How many bytes each excerpt takes, at most, on each side of the token."""

_WORD_END = re.compile(rb"(?<=\S)\s")


class Excerpt(NamedTuple):
    """A half-open range of a text's bytes, of whole characters."""

    start: int
    end: int
    cuts_a_word: bool
    """Whether no white space was in reach for one of its ends."""


def excerpts_around(
    data: bytes, start: int, end: int, reaches: tuple[int, ...] = REACHES
) -> Iterator[Excerpt]:
    """Yield ever wider excerpts around a span of a UTF-8 text.

    Each is cut at the end of a word, in the outer half of its reach, if there is one.

    >>> data = b"one two three four five six seven"
    >>> for excerpt in excerpts_around(data, 14, 18, reaches=(2, 8, 20)):
    ...     print(data[excerpt.start : excerpt.end], excerpt.cuts_a_word)
    b'e four f' True
    b' three four five' False
    b'one two three four five six seven' False
    """
    for reach in reaches:
        first, cuts_first = 0, False
        if start > reach:
            found = _WORD_END.search(data, start - reach, start - reach // 2)
            first, cuts_first = (found.start(), False) if found else (start - reach, True)
        last, cuts_last = len(data), False
        if end + reach < len(data):
            found = _WORD_END.search(data, end + reach // 2, end + reach)
            last, cuts_last = (found.start(), False) if found else (end + reach, True)
        yield Excerpt(*whole_characters(data, first, last), cuts_first or cuts_last)
        if last - first == len(data):
            return


def whole_characters(data: bytes, start: int, end: int) -> tuple[int, int]:
    """Widen a range of a UTF-8 text until it cuts no character."""
    while is_inside_character(data, start):
        start -= 1
    while is_inside_character(data, end):
        end += 1
    return start, end


def is_inside_character(data: bytes, at: int) -> bool:
    return at < len(data) and data[at] & 0xC0 == 0x80  # A continuation byte is 10xxxxxx.
