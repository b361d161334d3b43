"""The counts of an audit, for a batch, a file or all of the data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.rules import RULES
from tokviz.model.text import Ints

MOST_ROWS = 100
"""Of each finding, so many rows are kept."""
EMPTY = "empty"
"""Stands in place of a code, for a row that is skipped since its text is empty."""
_MOST_SAMPLES = 400


class Place(NamedTuple):
    file: str
    row: int
    """From 1."""


@dataclass
class Tally:
    rows: int = 0
    trained: int = 0
    cut: int = 0
    trained_cut: int = 0
    lengths: Counter[int] = field(default_factory=Counter)
    """How many documents have each length."""
    counts: Counter[str] = field(default_factory=Counter)
    """The rows with each fault."""
    places: dict[str, list[Place]] = field(default_factory=dict)
    samples: list[Ints] = field(default_factory=list)
    """Some stretches of stored ids, to tell their origin by."""
    inferred: bool = False

    def note(self, code: str, file: str, rows: Sequence[int] | Ints) -> None:
        self.counts[code] += len(rows)
        places = self.places.setdefault(code, [])
        places += (Place(file, int(row)) for row in rows[: MOST_ROWS - len(places)])

    def check(self, documents: Documents, file: str, rows: Ints) -> None:
        """Run every rule on documents, and count them. `rows` has each sequence's row number."""
        for code, rule in RULES.items():
            if faults := rule.find(documents):
                numbers = rows[faults.count(documents.sequence_edges) > 0]
                self.note(code, file, numbers[np.diff(numbers, prepend=0) > 0])
        is_padding = (documents.lengths == 0) & (np.diff(documents.edges) > 0)
        lengths, counts = np.unique(documents.lengths[~is_padding], return_counts=True)
        self.lengths.update(dict(zip(lengths.tolist(), counts.tolist(), strict=True)))
        self.trained += documents.trained.size
        self.trained += sum(sequence.target_tokens or 0 for sequence in documents.sequences)
        self.cut += documents.cut.size
        self.trained_cut += (documents.cut & documents.trained).size

    def add(self, other: "Tally", rows_before: int = 0) -> None:
        """Add the counts of later rows, whose numbers are `rows_before` too low."""
        self.rows += other.rows
        self.trained += other.trained
        self.cut += other.cut
        self.trained_cut += other.trained_cut
        self.lengths.update(other.lengths)
        self.counts.update(other.counts)
        for code, places in other.places.items():
            own = self.places.setdefault(code, [])
            own += (Place(file, rows_before + row) for file, row in places[: MOST_ROWS - len(own)])
        self.samples += other.samples
        if len(self.samples) > _MOST_SAMPLES:
            del self.samples[1::2]
        self.inferred |= other.inferred
