"""Cut the added tokens out of a text, as llama.cpp does: the longest first, wherever it stands.

>>> tokens = [Added(7, "ab", False, False, False), Added(8, "bcd", False, False, False)]
>>> [(part.text, part.id) for part in Partitioner(tokens).parts("abcd ab")]
[('a', None), ('bcd', 8), (' ', None), ('ab', 7)]
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tokviz.formats.gguf.cpp_order import sort_order
from tokviz.formats.gguf.vocabulary import Added

_WHITE_SPACE = " \t\n\r\v\f"  # C's isspace.
_BEGINNING = 3


class Part(NamedTuple):
    start: int
    """In characters."""
    text: str
    id: int | None = None
    """None for text that the model is to tokenize."""


class Partitioner:
    def __init__(self, added: Sequence[Added]) -> None:
        self._added = added
        # Thousands of tokens share a few beginnings, and most texts hold none of those.
        self._by_beginning: dict[str, list[Added]] = defaultdict(list)
        for token in added:
            self._by_beginning[token.content[:_BEGINNING]].append(token)
        firsts = "".join(sorted({re.escape(token.content[0]) for token in added}))
        self._beginnings = re.compile(f"([{firsts}])(?=(.?)(.?))" if added else r"\A(?!)", re.S)

    def parts(self, text: str) -> list[Part]:
        """Cut a text at its added tokens. A gap is white space that a token swallowed."""
        parts = [Part(0, text)] if text else []
        for token in self._present(text):
            whole, parts = parts, []
            for part in whole:
                if part.id is not None or token.content not in part.text:
                    parts.append(part)
                else:
                    parts += _cut(part, token)
        return parts

    def _present(self, text: str) -> list[Added]:
        """Return the tokens that a text holds, in the order in which they are matched."""
        if not (found := self._added and self._beginnings.findall(text)):
            return []
        beginnings = {start for a, b, c in set(found) for start in (a, a + b, a + b + c)}
        groups = (self._by_beginning.get(beginning, ()) for beginning in beginnings)
        present = [token for group in groups for token in group if token.content in text]
        if len(present) > 1:
            present.sort(key=lambda token: self._ranks[token.id])
        return present

    @cached_property
    def _ranks(self) -> dict[int, int]:
        order = sort_order([-len(token.content.encode()) for token in self._added])
        return {self._added[index].id: rank for rank, index in enumerate(order)}


def _cut(part: Part, token: Added) -> Iterator[Part]:
    text, start = part.text, 0
    while (at := text.find(token.content, start)) >= 0:
        if before := text[start:at].rstrip(_WHITE_SPACE if token.lstrip else ""):
            yield Part(part.start + start, before)
        yield Part(part.start + at, token.content, token.id)
        start = at + len(token.content)
        while token.rstrip and start < len(text) and text[start] in _WHITE_SPACE:
            start += 1
    if start < len(text):
        yield Part(part.start + start, text[start:])
