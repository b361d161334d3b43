"""The counts of an audit, for a batch, a file or all of the data."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from tokviz.model.text import Ints

MOST_ROWS = 100
"""Of each finding, so many rows are kept."""
_MOST_SAMPLES = 400


class Place(NamedTuple):
    file: str
    row: int
    """From 1."""


class Evidence(NamedTuple):
    """What the first row with a fault shows of it."""

    detail: str
    """A clause about that row, or nothing."""
    example: str | None


@dataclass
class Tally:
    rows: int = 0
    trained: int = 0
    cut: int = 0
    trained_cut: int = 0
    lengths: Counter[int] = field(default_factory=Counter)
    """How many documents have each length."""
    counts: Counter[str] = field(default_factory=Counter)
    """The rows with each fault. `empty` counts those that were skipped."""
    places: dict[str, list[Place]] = field(default_factory=dict)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    samples: list[Ints] = field(default_factory=list)
    """Some stretches of stored ids, to tell their origin by."""
    inferred: bool = False

    def note(self, code: str, file: str, rows: Iterable[int], count: int = 1) -> None:
        self.counts[code] += count
        places = self.places.setdefault(code, [])
        places += (Place(file, int(row)) for row in islice(rows, MOST_ROWS - len(places)))

    def forget(self, codes: Iterable[str]) -> None:
        for code in codes:
            for found in (self.counts, self.places, self.evidence):
                found.pop(code, None)

    def add(self, other: "Tally") -> None:
        """Add the counts of later rows."""
        self.rows += other.rows
        self.trained += other.trained
        self.cut += other.cut
        self.trained_cut += other.trained_cut
        self.lengths.update(other.lengths)
        self.counts.update(other.counts)
        for code, places in other.places.items():
            self.places[code] = [*self.places.get(code, []), *places][:MOST_ROWS]
        self.evidence = other.evidence | self.evidence
        self.samples += other.samples
        if len(self.samples) > _MOST_SAMPLES:
            del self.samples[1::2]
        self.inferred |= other.inferred
