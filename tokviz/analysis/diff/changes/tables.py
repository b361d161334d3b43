"""Find the changes to a model's tables: its pieces, merges and scores.

Moving one merge changes the rank of every merge that it passes. To report one move and not many,
the longest sequence of merges that kept their order counts as standing still. Here the merge of
the old rank 0 went to the end, and the other three stand still:

>>> new_ranks = [3, 0, 1, 2]
>>> sorted(_longest_increasing_subsequence(new_ranks))
[1, 2, 3]
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count, filterfalse
from math import isclose
from operator import ne
from weakref import WeakValueDictionary

from tokviz.analysis.diff.changes.change import (
    MOST_SEPARATE,
    Change,
    MergeOrderChange,
    Presence,
    ScoreChange,
    SingleMergeMove,
    VocabularyChange,
)
from tokviz.model.definition import Definition, Merge

_ROUNDING = 1e-12
"""The tokenizers library can move a score by its last digit whenever it reads one."""
_IN_USE: "WeakValueDictionary[tuple[int, ...], TableDiff]" = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class TableDiff:
    """The tables of two definitions, side by side."""

    old: Definition
    new: Definition
    old_ranks: Mapping[Merge, int]
    new_ranks: Mapping[Merge, int]
    """Both leave out the merges that the two lists start and end with, which saves hashing them."""
    differing: slice
    """Where the merges between those stand in the old list."""

    @classmethod
    def of(cls, old: Definition, new: Definition) -> "TableDiff":
        """Compare the tables, once for a pair of folders and for their files, which share them."""
        key = tuple(
            id(table) for side in (old, new) for table in (side.ids, side.scores, side.merges)
        )
        if (diff := _IN_USE.get(key)) is None:
            start = _common_start(old.merges, new.merges)
            end = _common_start(old.merges[start:][::-1], new.merges[start:][::-1])
            in_old, in_new = (slice(start, len(side.merges) - end) for side in (old, new))
            ranks = _ranks(old.merges, in_old), _ranks(new.merges, in_new)
            diff = _IN_USE[key] = cls(old, new, *ranks, in_old)
        return diff

    @cached_property
    def has_same_ids(self) -> bool:
        """Whether both sides have the same pieces, under the same ids."""
        return _are_equal(self.old.ids, self.new.ids)

    @cached_property
    def changes(self) -> list[Change]:
        return [
            *self._vocabulary_changes(Presence.REMOVED),
            *self._vocabulary_changes(Presence.ADDED),
            *self._order_changes(),
            *self._score_changes(),
        ]

    def patched_merges(self, changed: Collection[Merge]) -> list[Merge]:
        """Return the old merges, with the `changed` ones added, removed or moved as in the new."""
        sort_keys = {merge: (rank, 0) for merge, rank in self.old_ranks.items()}
        for merge in changed:
            sort_keys.pop(merge, None)
        # A changed merge goes right after the last unmoved merge that precedes it in the new list.
        anchor = -1
        for merge, rank in self.new_ranks.items():
            if merge in self._unmoved:
                anchor = self.old_ranks[merge]
            elif merge in changed:
                sort_keys[merge] = anchor, rank + 1
        merges = [*self.old.merges]
        merges[self.differing] = sorted(sort_keys, key=sort_keys.__getitem__)
        return merges

    def _vocabulary_changes(self, presence: Presence) -> Iterator[Change]:
        """Yield the pieces and merges that only one side has."""
        ids, other_ids = self.old.ids, self.new.ids
        ranks, other_ranks = self.old_ranks, self.new_ranks
        if presence is Presence.ADDED:
            ids, other_ids = other_ids, ids
            ranks, other_ranks = other_ranks, ranks
        missing = () if self.has_same_ids else filterfalse(other_ids.__contains__, ids)
        pieces = {piece: ids[piece] for piece in missing}
        merges = {merge: rank for merge, rank in ranks.items() if merge not in other_ranks}

        groups = _merges_by_piece(pieces, merges)
        if len(groups) > MOST_SEPARATE:
            yield VocabularyChange(presence, pieces, merges, summed_up=True)
            return
        for piece, group in groups.items():
            group_pieces = {piece: pieces[piece]} if piece in pieces else {}
            group_merges = {merge: merges[merge] for merge in group}
            yield VocabularyChange(presence, group_pieces, group_merges, summed_up=False)

    def _order_changes(self) -> Iterator[Change]:
        old, new = self.old_ranks, self.new_ranks
        moved = [merge for merge in old if merge in new and merge not in self._unmoved]
        if len(moved) > MOST_SEPARATE:
            yield MergeOrderChange(moved)
            return
        for merge in moved:
            old_rank, new_rank = old[merge], new[merge]
            passed = [
                other
                for other, rank in old.items()
                if (rank < old_rank) != (new.get(other, rank) < new_rank) and other in new
            ]
            yield SingleMergeMove([merge], old_rank, new_rank, passed)

    def _score_changes(self) -> Iterator[Change]:
        old, new = self.old.scores, self.new.scores
        in_new = new.values() if [*old] == [*new] else map(new.get, old, old.values())
        rescored = {p: (old[p], new[p]) for p in compress(old, map(ne, old.values(), in_new))}
        # Rounding is set apart, or it would hide a few scores that really changed.
        rounded = {p: pair for p, pair in rescored.items() if isclose(*pair, rel_tol=_ROUNDING)}
        if rounded:
            yield ScoreChange(rounded, by_rounding=True)
            rescored = {piece: pair for piece, pair in rescored.items() if piece not in rounded}
        if len(rescored) > MOST_SEPARATE:
            yield ScoreChange(rescored)
            return
        for piece, scores in rescored.items():
            yield ScoreChange({piece: scores})

    @cached_property
    def _unmoved(self) -> set[Merge]:
        """As many merges as possible that kept their order. The others count as moved."""
        shared = [merge for merge in self.old_ranks if merge in self.new_ranks]
        new_ranks = [self.new_ranks[merge] for merge in shared]
        if new_ranks == sorted(new_ranks):
            return set(shared)
        return {shared[index] for index in _longest_increasing_subsequence(new_ranks)}


def _are_equal(a: Mapping[str, int], b: Mapping[str, int]) -> bool:
    """Compare two vocabularies. In one order, that takes a fraction of the time of `==`."""
    return [*a.values()] == [*b.values()] if [*a] == [*b] else a == b


def _common_start(a: Sequence[Merge], b: Sequence[Merge]) -> int:
    return next(compress(count(), map(ne, a, b)), min(len(a), len(b)))


def _ranks(merges: Sequence[Merge], part: slice) -> dict[Merge, int]:
    return dict(zip(merges[part], count(part.start)))


def _merges_by_piece(pieces: Collection[str], merges: Collection[Merge]) -> dict[str, list[Merge]]:
    """Group each merge with the piece that it makes or needs, or else by its result alone."""
    groups: dict[str, list[Merge]] = {piece: [] for piece in pieces}
    for merge in merges:
        result = "".join(merge)
        piece = next((part for part in (result, *merge) if part in groups), result)
        groups.setdefault(piece, []).append(merge)
    return groups


def _longest_increasing_subsequence(values: Sequence[int]) -> Iterator[int]:
    """Yield the indices of a longest increasing subsequence, last first, by patience sorting."""
    # tails[n] is the least value that ends an increasing subsequence of n + 1 values.
    tails: list[int] = []
    tail_indices: list[int] = []
    predecessors = []
    for index, value in enumerate(values):
        if not tails or value > tails[-1]:  # The usual case, since few merges move.
            length = len(tails)
            tails.append(value)
            tail_indices.append(index)
        else:
            length = bisect_left(tails, value)
            tails[length] = value
            tail_indices[length] = index
        predecessors.append(tail_indices[length - 1] if length else -1)
    index = tail_indices[-1] if tail_indices else -1
    while index >= 0:
        yield index
        index = predecessors[index]
