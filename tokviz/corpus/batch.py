"""Documents in the amounts that one job takes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

CHARACTERS = 500_000
_DOCUMENTS = 20_000


class Document(NamedTuple):
    line: int
    text: str
    group: str


@dataclass(frozen=True)
class Batch:
    """From one file."""

    file: str
    texts: list[str]
    lines: Sequence[int]
    groups: str | Sequence[str]
    """One for all, or each document's."""

    def by_group(self) -> dict[str, Sequence[int]]:
        if isinstance(self.groups, str):
            return {self.groups: range(len(self.texts))}
        places: dict[str, list[int]] = {}
        for place, group in enumerate(self.groups):
            places.setdefault(group, []).append(place)
        return dict(places)


def batched(file: str, documents: Iterable[Document]) -> Iterator[Batch]:
    rows: list[Document] = []
    size = 0
    for document in documents:
        rows.append(document)
        size += len(document.text)
        if size >= CHARACTERS or len(rows) >= _DOCUMENTS:
            yield _batch(file, rows)
            rows, size = [], 0
    if rows:
        yield _batch(file, rows)


def _batch(file: str, rows: list[Document]) -> Batch:
    lines, texts, groups = zip(*rows, strict=True)
    return Batch(file, [*texts], lines, groups[0] if len(set(groups)) == 1 else groups)
