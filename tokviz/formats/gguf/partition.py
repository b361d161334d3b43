"""Cut the added tokens out of a text, as llama.cpp does: the longest first, wherever it stands.

>>> tokens = [Added(7, "ab", False, False, False), Added(8, "bcd", False, False, False)]
>>> [(part.text, part.id) for part in Partitioner(tokens).parts("abcd ab")]
[('a', None), ('bcd', 8), (' ', None), ('ab', 7)]
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from tokviz.formats.gguf.cpp_order import sort_order
from tokviz.formats.gguf.vocabulary import Added

_WHITE_SPACE = " \t\n\r\v\f"  # C's isspace.
_NOTHING = r"[^\s\S]"
_FREE = re.compile(b"\0+")


class Part(NamedTuple):
    start: int
    """In characters."""
    text: str
    id: int | None = None
    """None for text that the model is to tokenize."""


class Partitioner:
    def __init__(self, added: Sequence[Added]) -> None:
        self._added = added
        self._by_content = {token.content: token for token in added}
        # Thousands of tokens share a few beginnings and lengths.
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for content in self._by_content:
            self._lengths[content[0]].add(len(content))
        alone = _any_of(content for content in self._by_content if len(content) == 1)
        first, second = (_any_of(c[at] for c in self._by_content if c[1:]) for at in (0, 1))
        self._beginning = re.compile(f"{first}(?={second})" + f"|{alone}" * (alone != _NOTHING))

    def parts(self, text: str) -> list[Part]:
        """Cut a text at its added tokens. A gap is white space that a token swallowed."""
        if not (found := self._occurrences(text)):
            return [Part(0, text)] if text else []
        taken, parts = bytearray(len(text)), []
        for at, token in found:
            start, end = at, at + len(token.content)
            if taken.find(1, start, end) >= 0:
                continue
            while (
                token.lstrip and start and text[start - 1] in _WHITE_SPACE and not taken[start - 1]
            ):
                start -= 1
            while token.rstrip and end < len(text) and text[end] in _WHITE_SPACE and not taken[end]:
                end += 1
            taken[start:end] = b"\1" * (end - start)
            parts.append(Part(at, token.content, token.id))
        parts += (Part(run.start(), text[run.start() : run.end()]) for run in _FREE.finditer(taken))
        return sorted(parts)

    def _occurrences(self, text: str) -> list[tuple[int, Added]]:
        """Return every place of every token, even overlapping ones, in the order of matching."""
        found = [
            (at, token)
            for at in map(re.Match.start, self._beginning.finditer(text))
            for length in self._lengths[text[at]]
            if at + length <= len(text) and (token := self._by_content.get(text[at : at + length]))
        ]
        return sorted(found, key=lambda entry: self._ranks[entry[1].id]) if found[1:] else found

    @cached_property
    def _ranks(self) -> dict[int, int]:
        order = sort_order([-len(token.content.encode()) for token in self._added])
        return {self._added[index].id: rank for rank, index in enumerate(order)}


def _any_of(characters: Iterable[str]) -> str:
    escaped = "".join(map(re.escape, sorted({*characters})))
    return f"[{escaped}]" if escaped else _NOTHING
