"""Bundle documents into batches, the unit of work of a job."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokviz.model.packed_texts import PackedTexts

CHARACTERS = 500_000
_DOCUMENTS = 20_000
"""A batch is full once it reaches either of these."""


class Document(NamedTuple):
    """One text of a corpus, with the line on which it starts and its group, such as a language."""

    line: int
    text: str
    group: str


@dataclass(frozen=True)
class Batch:
    """Consecutive documents of one file, as columns."""

    file: str
    texts: Sequence[str]
    lines: Sequence[int]
    """The line on which each text starts."""
    groups: str | Sequence[str]
    """The group of all its documents, or that of each."""
    is_plain_text: bool = field(default=False, kw_only=True)
    """Whether the texts are the lines of a text file, which have lost their line ends."""

    @property
    def size(self) -> int:
        texts = self.texts
        return len(texts.data) if isinstance(texts, PackedTexts) else sum(map(len, texts))

    def by_group(self) -> dict[str, Sequence[int]]:
        """Return, for each group, the indices of its documents in `texts`."""
        if isinstance(self.groups, str):
            return {self.groups: range(len(self.texts))}
        indices: dict[str, list[int]] = {}
        for index, group in enumerate(self.groups):
            indices.setdefault(group, []).append(index)
        return dict(indices)


def batched(file: str, documents: Iterable[Document]) -> Iterator[Batch]:
    """Yield one file's documents in batches, in order. No document is split."""
    pending: list[Document] = []
    characters = 0
    for document in documents:
        pending.append(document)
        characters += len(document.text)
        if characters >= CHARACTERS or len(pending) >= _DOCUMENTS:
            yield _batch(file, pending)
            pending, characters = [], 0
    if pending:
        yield _batch(file, pending)


def _batch(file: str, documents: list[Document]) -> Batch:
    lines, texts, groups = zip(*documents, strict=True)
    one_group = len(set(groups)) == 1
    return Batch(file, list(texts), lines, groups[0] if one_group else groups)
