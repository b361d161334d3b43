"""The counts of an audit, for a batch, a file or all of the data."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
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


class Seen(Flag):
    """What some rows were, as far as that decides what the report must say."""

    CHATS = auto()
    """Conversations that do not say which part is the prompt."""
    COMPLETIONS = auto()
    """Texts or conversations that do."""
    TEXTS = auto()
    INFERRED_MASKS = auto()
    IDS_NOT_ENCODED_AGAIN = auto()
    IDS_WITHOUT_MASK = auto()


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
    prompt_samples: list[Ints] = field(default_factory=list)
    """Some that no model has sampled."""
    stored_chats: int = 0
    """The stored documents that were read back into turns."""
    unplaced_masks: int = 0
    """The other stored documents with a mask whose place would have been checked in a chat."""
    seen: Seen = field(default=Seen(0))
    mapped: set[str] = field(default_factory=set)
    """The fields that were read otherwise than TRL would."""
    unused: set[str] = field(default_factory=set)
    """The masks and weights beside stored ids that were not applied."""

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
        for samples, more in (
            (self.samples, other.samples),
            (self.prompt_samples, other.prompt_samples),
        ):
            samples += more
            if len(samples) > _MOST_SAMPLES:
                del samples[1::2]
        self.stored_chats += other.stored_chats
        self.unplaced_masks += other.unplaced_masks
        self.seen |= other.seen
        self.mapped |= other.mapped
        self.unused |= other.unused

    def only(self, codes: Iterable[str]) -> "Tally":
        """Return the counts of these faults and the unused masks, and nothing else."""
        places = {code: self.places[code] for code in codes if code in self.places}
        counts = Counter({code: self.counts[code] for code in places})
        return Tally(counts=counts, places=places, unused=self.unused)
