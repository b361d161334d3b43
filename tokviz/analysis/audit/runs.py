"""Sets of token positions, stored as runs, so that their size does not depend on the tokens'.

>>> trained = Runs.of(np.array([0, 1, 1, 0, 1, 1], bool))
>>> trained - Runs.between([5], [6])
Runs(start=array([1, 4]), stop=array([3, 5]))
>>> trained.count(np.array([0, 2, 6])).tolist()  # In two documents, which start at 0 and 2.
[1, 3]
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tokviz.model.text import Ints, Mask

_NO_END = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Runs:
    start: Ints
    stop: Ints
    """Exclusive. The runs are in order, none is empty, and none overlaps another."""

    @staticmethod
    def between(start: ArrayLike, stop: ArrayLike) -> "Runs":
        first, after = np.asarray(start, np.int64), np.asarray(stop, np.int64)
        kept = first < after
        return Runs(first, after) if kept.all() else Runs(first[kept], after[kept])

    @staticmethod
    def at(positions: Ints) -> "Runs":
        return Runs(positions, positions + 1)

    @staticmethod
    def of(mask: Mask, offset: int = 0) -> "Runs":
        if not mask.any():
            return NONE
        inner = np.flatnonzero(mask[1:] != mask[:-1]) + 1
        edges = np.r_[np.flatnonzero(mask[:1]), inner, np.flatnonzero(mask[-1:]) + len(mask)]
        return Runs(edges[::2] + offset, edges[1::2] + offset)

    @staticmethod
    def joined(parts: Iterable["Runs"]) -> "Runs":
        start, stop = zip(*((part.start, part.stop) for part in (NONE, *parts)), strict=True)
        return Runs(np.concatenate(start), np.concatenate(stop))

    def __bool__(self) -> bool:
        return bool(len(self.start))

    def __invert__(self) -> "Runs":
        return Runs.between(np.append(0, self.stop), np.append(self.start, _NO_END))

    def __and__(self, other: "Runs") -> "Runs":
        few, many = sorted((self, other), key=lambda runs: len(runs.start))
        # Each run of the few overlaps a range of the many, and is cut down to each in that range.
        low, high = many.stop.searchsorted(few.start, "right"), many.start.searchsorted(few.stop)
        counts = high - low
        met = np.arange(counts.sum()) + np.repeat(high - np.cumsum(counts), counts)  # The ranges.
        start, stop = np.repeat(few.start, counts), np.repeat(few.stop, counts)
        return Runs(np.maximum(start, many.start[met]), np.minimum(stop, many.stop[met]))

    def __sub__(self, other: "Runs") -> "Runs":
        return self & ~other

    def __or__(self, other: "Runs") -> "Runs":
        return ~(~self - other) if self and other else self or other

    @property
    def size(self) -> int:
        return int(self._sizes_before[-1])

    def has(self, positions: Ints) -> Mask:
        if len(self.start) == 1:  # As the tokens of most shards are.
            return (positions >= int(self.start[0])) & (positions < int(self.stop[0]))
        begun = self.start.searchsorted(positions, "right")
        found: Mask = positions < np.append(0, self.stop)[begun]
        return found

    def rank(self, positions: Ints) -> Ints:
        """Return how many members lie before each position."""
        if len(self.start) == 1:
            return (positions - int(self.start[0])).clip(0, self.size)
        begun = self.start.searchsorted(positions, "right")
        ahead = np.maximum(np.append(0, self.stop)[begun] - positions, 0)
        ranks: Ints = self._sizes_before[begun] - ahead
        return ranks

    def nth(self, ranks: Ints) -> Ints:
        """Return the position of the member with each rank. This is the inverse of `rank`."""
        if len(self.start) == 1:
            return ranks + int(self.start[0])
        before = self._sizes_before[:-1]
        positions: Ints = (self.start - before)[before.searchsorted(ranks, "right") - 1] + ranks
        return positions

    def count(self, edges: Ints) -> Ints:
        """Return how many members lie between each edge and the next."""
        return np.diff(self.rank(edges)) if self else np.zeros(len(edges) - 1, np.int64)

    @cached_property
    def _sizes_before(self) -> Ints:
        return np.append(0, np.cumsum(self.stop - self.start))


NONE = Runs.between([], [])
