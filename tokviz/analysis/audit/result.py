"""What `audit` reports."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.audit.origin import Verdict
from tokviz.analysis.audit.row_view import RowView, ScannedFile
from tokviz.analysis.audit.tally import Place
from tokviz.analysis.chat.conversation import without_key
from tokviz.analysis.lint.finding import Finding, Lint
from tokviz.analysis.stats.formulas import percentile

_PERCENTILES = {"min": 0, "p50": 50, "p95": 95, "p99": 99, "max": 100}
_MOST_BINS = 20


@dataclass(frozen=True, kw_only=True)
class DataFinding(Finding):
    """A fault of some rows, or of some whole files."""

    count: int
    rows: Sequence[Place]
    """The first hundred."""
    counts_files: bool = False
    """Whether `count` is of files, each of which is in `rows` by its first row."""

    def to_dict(self) -> dict[str, Any]:
        fields = without_key(super().to_dict(), "conversation")
        return fields | {"count": self.count, "rows": [place._asdict() for place in self.rows]}


class Origin(NamedTuple):
    tokenizer: str
    agreement: float
    verdict: Verdict
    """Whether it wrote the ids, as far as the sample tells."""


class Bin(NamedTuple):
    """The documents whose length is at least `start`, and below `stop`."""

    start: int
    stop: int
    documents: int


class Cut(NamedTuple):
    """What truncation to `max_len` takes away."""

    max_len: int
    rows: int
    tokens: int
    trained_tokens: int


@dataclass(frozen=True, kw_only=True)
class Audit(Lint):
    """The findings on some training data, and its sizes. `name` is the tokenizer's."""

    _frame_columns = (*Lint._frame_columns, "count", "rows")

    findings: Sequence[DataFinding]
    files: Sequence[ScannedFile] = field(repr=False)
    rows: int
    loss: str | None
    """The loss that the user or the trainer stated."""
    assumed: str | None
    """The loss that was assumed for lack of one. None if no row's mask depends on that."""
    trained_tokens: int
    stored_chats: int
    """How many documents of stored ids were read back into their turns."""
    documents_by_length: Mapping[int, int] = field(repr=False)
    cut: Cut | None
    origin: Sequence[Origin]
    """This tokenizer, then each candidate. Empty if the data has no stored ids."""
    first_rows: Mapping[str, RowView] = field(repr=False)
    """By code, the first row that has each fault."""
    row: RowView | None = None
    """The row that was asked for."""
    batch: Sequence[RowView] = field(default=(), repr=False)
    """The first rows of data that was given in memory."""

    @property
    def layout(self) -> str:
        return ", ".join(dict.fromkeys(file.layout for file in self.files))

    @property
    def documents(self) -> int:
        """A packed row has several, and a row of preference data two."""
        return sum(self.documents_by_length.values())

    @property
    def tokens(self) -> int:
        """Without padding."""
        return sum(length * count for length, count in self.documents_by_length.items())

    @property
    def lengths(self) -> dict[str, int]:
        """Percentiles by nearest rank, so that each is some document's length."""
        by_length = self.documents_by_length or {0: 1}
        return {name: percentile(by_length, percent) for name, percent in _PERCENTILES.items()}

    @property
    def histogram(self) -> list[Bin]:
        """Bins of one round width up to the 99th percentile, and a last one for any longer.

        There are about as many as the square root of the number of documents.
        """
        lengths, bins = self.lengths, min(math.isqrt(self.documents) + 1, _MOST_BINS)
        rough = max((lengths["p99"] - lengths["min"] + 1) / bins, 1)
        magnitude = 10 ** int(np.log10(rough))
        width = next(step * magnitude for step in (1, 2, 5, 10) if step * magnitude >= rough)
        starts = range(lengths["min"] // width * width, lengths["p99"] + 1, width)
        edges = [*starts, starts[-1] + width]
        edges += [lengths["max"] + 1] * (lengths["max"] >= edges[-1])
        by_length = self.documents_by_length
        counts, _ = np.histogram([*by_length], np.array(edges) - 0.5, weights=[*by_length.values()])
        return [*map(Bin, edges, edges[1:], map(int, counts))] if by_length else []

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz audit --json`, without its version."""
        sizes = ("layout", "rows", "documents", "tokens", "loss", "trained_tokens", "lengths")
        return {
            **{name: getattr(self, name) for name in sizes},
            **super().to_dict(),
            "histogram": [bin._asdict() for bin in self.histogram],
            "cut": self.cut and self.cut._asdict(),
            "origin": [origin._asdict() for origin in self.origin],
            "files": [file.to_dict() for file in self.files],
            **({"row": self.row.to_dict()} if self.row else {}),
        }
