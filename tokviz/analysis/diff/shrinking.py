"""Shrink a text to a minimal one that still shows something, by delta debugging.

Cut out each half of the text, then each quarter, and so on down to single characters. Keep every
cut after which the condition still holds. Here it is that the text contains "ab":

>>> def contains_ab(text):
...     print(repr(text), "holds" if "ab" in text else "fails")
...     return "ab" in text
>>> shrink("xaby", contains_ab)
'' fails
'by' fails
'xa' fails
'aby' holds
'by' fails
'ay' fails
'ab' holds
'b' fails
'a' fails
'ab'
"""

from collections.abc import Callable, Iterable, Iterator

_MOST_CHARACTERS_TRIED = 20_000_000
"""Proving that no character of n can go takes n² steps, which a long truncation would not allow."""
_LONGEST_FOR_SUBSTRINGS = 12


def shrink(text: str, holds: Callable[[str], bool]) -> str:
    """Return a text of which `holds` is true, and from which no single character can be removed.

    `holds` must be true of the given text. A very long result may be short of minimal.
    """
    if holds(""):
        return ""
    text = _remove_chunks(text, holds)
    # Two characters can sometimes go only together, as the brackets around a word can.
    if len(text) <= _LONGEST_FOR_SUBSTRINGS:
        for substring in _short_substrings(text):
            if holds(substring):
                return shrink(substring, holds)
    return text


def simplest_first(texts: Iterable[str]) -> list[str]:
    """Sort texts by length, and those of one length by how easy they are to read."""
    return sorted(texts, key=lambda text: (len(text), not text.isprintable(), not text.isascii()))


def simplest_and_sample(texts: Iterable[str], simplest: int, others: int) -> list[str]:
    """Return the `simplest` texts, and then an even sample of the rest, `others` at most."""
    ordered = simplest_first(texts)
    return ordered[:simplest] + ordered[simplest :: len(ordered) // others + 1]


def _remove_chunks(text: str, holds: Callable[[str], bool]) -> str:
    """Remove ever smaller chunks, until a pass over single characters removes none."""
    size = max(len(text) // 2, 1)
    budget = _MOST_CHARACTERS_TRIED
    while True:
        length_before = len(text)
        start = 0
        needed_chunk = None
        while start < len(text) and budget > 0:
            chunk = text[start : start + size]
            if chunk != needed_chunk:  # Within a run of equal chunks, each cut leaves one text.
                budget -= len(text)
                candidate = text[:start] + text[start + size :]
                if holds(candidate):
                    text = candidate
                    needed_chunk = None
                    continue
            needed_chunk = chunk
            start += size
        if size == 1 and len(text) == length_before:
            return text
        size = max(min(size, len(text)) // 2, 1)


def _short_substrings(text: str) -> Iterator[str]:
    """Yield the substrings that lack at least two characters, shortest first."""
    for length in range(1, len(text) - 1):
        for start in range(len(text) - length + 1):
            yield text[start : start + length]
