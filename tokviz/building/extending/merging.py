"""Merge the most frequent pair of neighbouring tokens, again and again, as BPE training does.

>>> tokens = Tokens(np.array([0, 1, 0, 1, 2]), np.ones(5, np.int64), np.arange(5) < 4)
>>> pairs = Pairs(tokens)
>>> pairs.pop()
Pair(left=0, right=1, frequency=2)
>>> pairs.merge(0, 1, into=3)
>>> pairs.pop() is None  # The others occur once.
True
"""

import heapq
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokviz.model.text import Ints

LEAST_COUNT = 2
"""What a corpus has only once says nothing about other texts."""
_NONE = -1
_ID_BITS = 32


class Tokens(NamedTuple):
    """The tokens of some words, end to end."""

    ids: Ints
    counts: Ints
    """How often each token's word occurs."""
    joins_next: NDArray[np.bool_]
    """Whether a merge can join the token to the one after it."""

    def pairs(self) -> set[tuple[int, int]]:
        """Return the distinct pairs that a merge can join."""
        places = np.flatnonzero(self.joins_next)
        keys = np.unique(self.ids[places] << _ID_BITS | self.ids[places + 1])
        return {divmod(key, 1 << _ID_BITS) for key in keys.tolist()}


class Pair(NamedTuple):
    left: int
    right: int
    frequency: int


class Pairs:
    """The tokens as a linked list, with a heap of their pairs.

    A merge only lowers the counts of the other pairs. So the heap holds upper bounds, and a pair is
    counted anew only when it comes to the top.
    """

    def __init__(self, tokens: Tokens) -> None:
        self._ids, self._counts = tokens.ids.copy(), tokens.counts
        places = np.flatnonzero(tokens.joins_next)
        self._next, self._previous = np.full((2, len(tokens.ids)), _NONE)
        self._next[places], self._previous[places + 1] = places + 1, places
        self._places: dict[tuple[int, int], Ints] = {}
        self._heap: list[tuple[int, int, int]] = []
        self._index(places)

    def pop(self) -> Pair | None:
        """Take the most frequent pair off the heap. Of equals, that has the lowest ids."""
        while self._heap:
            bound, left, right = heapq.heappop(self._heap)
            count = int(self._counts[self._occurrences(left, right)].sum())
            if count == -bound:
                return Pair(left, right, count)
            if count >= LEAST_COUNT:
                heapq.heappush(self._heap, (-count, left, right))
        return None

    def merge(self, left: int, right: int, into: int) -> None:
        """Replace each occurrence of a pair with a token that is new."""
        firsts = self._occurrences(left, right)
        del self._places[left, right]
        seconds = self._next[firsts]
        after = self._next[seconds]
        self._ids[firsts], self._ids[seconds], self._next[firsts] = into, _NONE, after
        goes_on = after != _NONE
        self._previous[after[goes_on]] = firsts[goes_on]
        before = self._previous[firsts]
        self._index(np.union1d(before[before != _NONE], firsts[goes_on]))

    def _occurrences(self, left: int, right: int) -> Ints:
        """Return where the pair starts. In a run such as `aaa`, the leftmost pairs count."""
        places: Ints = self._places[left, right]
        following = self._next[places]
        holds = (self._ids[places] == left) & (following != _NONE) & (self._ids[following] == right)
        places = np.compress(holds, places)
        self._places[left, right] = places
        if left != right or len(places) < 2:
            return places
        numbers = np.arange(len(places))
        starts_run = np.append(True, self._next[places[:-1]] != places[1:])
        apart: Ints = places[(numbers - np.maximum.accumulate(numbers * starts_run)) % 2 == 0]
        return apart

    def _index(self, places: Ints) -> None:
        """Put the pairs that start at these places, which are in order, on the heap."""
        if not len(places):
            return
        keys = self._ids[places] << _ID_BITS | self._ids[self._next[places]]
        order = np.argsort(keys, kind="stable")
        keys, places = keys[order], places[order]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        counts = np.add.reduceat(self._counts[places], starts)
        spans = pairwise([*starts.tolist(), len(places)])
        for key, count, span in zip(keys[starts].tolist(), counts.tolist(), spans, strict=True):
            if count >= LEAST_COUNT:
                left, right = divmod(key, 1 << _ID_BITS)
                self._places[left, right] = places[slice(*span)]
                heapq.heappush(self._heap, (-count, left, right))
