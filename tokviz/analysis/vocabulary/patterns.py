"""Search pieces for a text, or with a user's regular expression in bounded time and memory."""

import math
import re
import time
from collections.abc import Iterable, Sequence

import regex

from tokviz.model.text import Mask
from tokviz.runtime.errors import TokvizError

_PIECE_SECONDS = 0.25
"""Processor time for one piece, during which no other thread runs."""
_SEARCH_SECONDS = 3.0
_MAX_UNROLLED_SIZE = 500_000
_TOO_SLOW = (
    "The regular expression takes too long. Simplify it: a repeat inside a repeat, as in (a+)+, "
    "is the usual cause."
)

_GROUP_REPEAT = re.compile(r"\)(?:\+|\{0*([0-9]{1,9}))")
_REPEAT = re.compile(r"(?<!\))\{0*([0-9]{1,9})")
_IGNORED_IF_VERBOSE = re.compile(r"\s|#.*\n")


def containing(text: str, texts: Iterable[str], spellings: Iterable[str]) -> Mask:
    """Tell, for each piece, whether its text or its spelling holds a text, in any case."""
    from pyarrow import ArrowInvalid, array, compute, string  # Slow to import.

    try:
        columns = (array(column, string()) for column in (texts, spellings))
        found = [compute.match_substring(column, text, ignore_case=True) for column in columns]
    except (ArrowInvalid, UnicodeError) as error:
        raise TokvizError("No piece can hold that text: it is too long, or not Unicode.") from error
    in_either: Mask = compute.or_(*found).to_numpy(zero_copy_only=False)
    return in_either


def matching(pattern: str, texts: Sequence[str], spellings: Sequence[str]) -> list[bool]:
    r"""Tell, for each piece, whether the pattern is found in its text or in its spelling.

    A spelling can have stand-ins, such as `Ċ` for a line feed. They are not the letters that they
    look like, so only a pattern that is not all ASCII is tried on such a spelling.

    >>> texts, spellings = ["да", "\n", "ing"], ["Ð´Ð°", "Ċ", "##ing"]
    >>> [matching(pattern, texts, spellings) for pattern in (r"^\w+$", "Ċ", "^##")]
    [[True, False, True], [False, True, False], [False, False, True]]
    """
    search = _compile(pattern).search
    may_name_stand_ins = not pattern.isascii()
    deadline = time.thread_time() + _SEARCH_SECONDS

    def is_in(text: str) -> bool:
        # Freeing the GIL for each piece would mean waiting as often to get it back.
        return search(text, concurrent=False, timeout=_PIECE_SECONDS) is not None

    found = []
    try:
        for text, spelling in zip(texts, spellings, strict=True):
            if time.thread_time() > deadline:
                raise TimeoutError
            tries_spelling = spelling != text and (
                may_name_stand_ins or not _has_stand_ins(spelling, text)
            )
            found.append(is_in(text) or (tries_spelling and is_in(spelling)))
    except (TimeoutError, MemoryError) as error:
        raise TokvizError(_TOO_SLOW) from error
    return found


def _has_stand_ins(spelling: str, text: str) -> bool:
    return not all(character.isascii() or character in text for character in spelling)


def _compile(pattern: str) -> "regex.Pattern[str]":
    readings = pattern, _IGNORED_IF_VERBOSE.sub("", pattern)
    if max(map(_unrolled_size, readings)) > _MAX_UNROLLED_SIZE:
        raise TokvizError("The regular expression repeats too much. Use fewer or smaller counts.")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except RecursionError as error:
        raise TokvizError("The regular expression is nested too deeply. Simplify it.") from error
    except (regex.error, ValueError, KeyError, OverflowError) as error:  # Flags raise the others.
        raise TokvizError(f"Not a valid regular expression: {error}.") from error


def _unrolled_size(pattern: str) -> int:
    """Return an upper bound on a pattern's size with its repeats written out.

    Compiling does write them out, and has no timeout: `a{3000000}` takes 800 MB. The bound assumes
    that each repeated group holds all the others.
    """
    groups = math.prod(int(count or 1) + 1 for count in _GROUP_REPEAT.findall(pattern))
    largest = max(map(int, _REPEAT.findall(pattern)), default=0)
    return len(pattern) * groups * (largest + 1)
