"""Cut the added tokens out of a text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokviz.formats.gguf.vocabulary import Added


class Part(NamedTuple):
    offset: int
    data: bytes
    token: Added | None = None


class Partitioner:
    """Matches added tokens as llama.cpp does: the longest first, even if another starts earlier."""

    def __init__(self, added: Sequence[Added]) -> None:
        # Thousands of tokens share a few beginnings, and most texts hold none of those.
        self._by_beginning: dict[str, list[Added]] = defaultdict(list)
        for token in added:
            self._by_beginning[token.content[:3]].append(token)

    def parts(self, text: str) -> list[Part]:
        """Cut a text at its added tokens. A gap is white space that a token swallowed."""
        groups = (group for beginning, group in self._by_beginning.items() if beginning in text)
        present = [token for group in groups for token in group if token.content in text]
        parts = [Part(0, text.encode())] if text else []
        for token in sorted(present, key=lambda token: (-len(token.content.encode()), token.id)):
            content, whole, parts = token.content.encode(), parts, []
            for part in whole:
                if part.token or content not in part.data:
                    parts.append(part)
                else:
                    parts += _cut(part, token, content)
        return parts


def _cut(part: Part, token: Added, content: bytes) -> Iterator[Part]:
    data, start = part.data, 0
    while (at := data.find(content, start)) >= 0:
        if before := data[start:at].rstrip() if token.lstrip else data[start:at]:
            yield Part(part.offset + start, before)
        yield Part(part.offset + at, content, token)
        start = at + len(content)
        while token.rstrip and data[start : start + 1].isspace():
            start += 1
    if start < len(data):
        yield Part(part.offset + start, data[start:])
