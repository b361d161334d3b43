"""Cut huge words into parts, since a trainer's time grows with the square of a word's length.

A document is split where a word is cut, so no character is added or lost:

>>> cutter = WordCutter(longest=3)
>>> cutter.cut(["an abcdefgh or so", "a b"])
['an abc', 'def', 'gh or so', 'a b']
>>> cutter.words, cutter.greatest_length
(1, 8)
"""

import re
from collections.abc import Iterable, Iterator

from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted

LONGEST_WORD = 1000
"""In characters. At four bytes each, a piece still stays within `limits.PIECE_CHARACTERS`."""


class WordCutter:
    """Cuts words, and counts them. A word is a run without a space, or a run of white space."""

    def __init__(self, longest: int = LONGEST_WORD) -> None:
        self._longest = longest
        # Looking behind keeps the search from starting again at each character of a word.
        over = f"{{{longest + 1},}}"
        self._patterns = [re.compile(rf"(?<![^ ])[^ ]{over}"), re.compile(rf"(?<!\s)\s{over}")]
        self.words = 0
        self.greatest_length = 0

    def cut(self, documents: Iterable[str]) -> list[str]:
        """Return the documents, with each one that has a huge word in several parts."""
        for pattern in self._patterns:
            documents = [part for text in documents for part in self._parts(text, pattern)]
        return list(documents)

    def _parts(self, text: str, pattern: re.Pattern[str]) -> Iterator[str]:
        start = 0
        for word in pattern.finditer(text) if len(text) > self._longest else ():
            self.words += 1
            self.greatest_length = max(self.greatest_length, word.end() - word.start())
            for end in range(word.start() + self._longest, word.end(), self._longest):
                yield text[start:end]
                start = end
        yield text[start:]

    def notices(self) -> list[Notice]:
        """Say what was cut, if anything was."""
        if not self.words:
            return []
        sentence = (
            f"Cut {counted(self.words, 'word')} of over {self._longest:,} characters into "
            "parts, since a huge word slows training. The longest had "
            f"{self.greatest_length:,}. A word here is a run without a space, or a run of "
            "white space. No text was left out."
        )
        return [Notice("long-words", sentence)]
