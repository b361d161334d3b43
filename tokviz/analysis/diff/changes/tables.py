"""Changes to a model's pieces, scores and merges."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from tokviz.analysis.diff.changes.change import MOST_SEPARATE, Change
from tokviz.model.definition import Definition, Merge, Stage
from tokviz.runtime.wording import counted, listing

_MOST_RIVALS = 200_000


class Tables:
    def __init__(self, old: Definition, new: Definition) -> None:
        self._old, self._new = old, new
        same = old.merges == new.merges
        self._old_rank, self._new_rank = (
            {} if same else {merge: rank for rank, merge in enumerate(side.merges)}
            for side in (old, new)
        )

    def changes(self) -> Iterator[Change]:
        old, new = self._old, self._new
        yield from self._presence(old, new, "removed")
        yield from self._presence(new, old, "added")
        yield from self._moves()
        if old.scores != new.scores:
            rescored = [p for p, score in old.scores.items() if new.scores.get(p, score) != score]
            if len(rescored) > MOST_SEPARATE:
                summary = f"The scores of {len(rescored):,} pieces changed: {listing(rescored)}."
                yield Change(Stage.MODEL, summary, scores=rescored)
            for piece in rescored if len(rescored) <= MOST_SEPARATE else ():
                scores = f"from {old.scores[piece]:.7g} to {new.scores[piece]:.7g}"
                yield Change(Stage.MODEL, f"The score of {piece} went {scores}.", scores=[piece])

    def merges_with(self, taken: Collection[Merge]) -> list[Merge]:
        """The old merges, with these as the new definition has them."""
        places = {merge: (rank, 0) for rank, merge in enumerate(self._old.merges)}
        for merge in taken:
            places.pop(merge, None)
        anchor = -1
        for rank, merge in enumerate(self._new.merges):
            if merge in self._in_order:
                anchor = self._old_rank[merge]
            elif merge in taken:
                places[merge] = anchor, rank + 1
        return sorted(places, key=places.__getitem__)

    def _presence(self, one: Definition, other: Definition, fate: str) -> Iterator[Change]:
        """What only `one` has. A piece goes together with the merges that make it."""
        ranks, others = (self._old_rank, self._new_rank)[:: 1 if one is self._old else -1]
        pieces = [piece for piece in one.ids if piece not in other.ids]
        merges = [merge for merge in ranks if merge not in others]
        groups: dict[str, list[Merge]] = {piece: [] for piece in pieces}
        for merge in merges:
            needed = (part for part in ("".join(merge), *merge) if part in groups)
            groups.setdefault(next(needed, "".join(merge)), []).append(merge)
        if len(groups) > MOST_SEPARATE:
            pairs = [merge for merge in merges if len(merge) > 1]
            counts = [(len(pieces), "piece"), (len(pairs), "merge")]
            what = listing([counted(*count) for count in counts if count[0]])
            summary = f"{what} were {fate}: {listing(pieces or [*map(_name, merges)])}."
            yield Change(Stage.MODEL, summary, pieces=pieces, merges=merges)
            return
        for piece, own in groups.items():
            named = [f"{_name(merge)} (rank {ranks[merge]})" for merge in own if len(merge) > 1]
            plural = "s" * (len(named) > 1)
            if piece in pieces:
                along = f", with the merge{plural} {listing(named)}" if named else ""
                summary = f"The piece {piece} (id {one.ids[piece]}) was {fate}{along}."
            else:
                summary = (
                    f"The merge{plural} {listing(named)} {'were' if plural else 'was'} {fate}."
                )
            yield Change(Stage.MODEL, summary, pieces=[piece] * (piece in pieces), merges=own)

    def _moves(self) -> Iterator[Change]:
        old, new = self._old_rank, self._new_rank
        moved = [merge for merge in old if merge in new and merge not in self._in_order]
        if len(moved) > MOST_SEPARATE:
            summary = f"{len(moved):,} merges were reordered: {listing([*map(_name, moved)])}."
            yield Change(Stage.MODEL, summary, merges=moved)
            return
        for merge in moved:
            before, after = old[merge], new[merge]
            crossed = [
                m for m, rank in old.items() if (rank < before) != (new.get(m, rank) < after)
            ]
            crossed = [other for other in crossed if other in new]
            noun = "merge" if len(merge) > 1 else "piece"
            past = _name(crossed[0]) if len(crossed) == 1 else counted(len(crossed), "other")
            summary = f"The {noun} {_name(merge)} moved from rank {before} to {after}, past {past}."
            rivals = [*map("".join, crossed[:_MOST_RIVALS])]
            yield Change(Stage.MODEL, summary, merges=[merge], rivals=rivals)

    @cached_property
    def _in_order(self) -> set[Merge]:
        """As many merges as possible that kept their order. The others count as moved."""
        common = [merge for merge in self._old_rank if merge in self._new_rank]
        return {common[n] for n in _longest_rise([self._new_rank[merge] for merge in common])}


def _name(merge: Merge) -> str:
    return " + ".join(merge)


def _longest_rise(values: Sequence[int]) -> Iterator[int]:
    """The places of a longest increasing subsequence, last first."""
    tails: list[int] = []
    tail_places: list[int] = []
    previous = []
    for place, value in enumerate(values):
        length = len(tails) if not tails or value > tails[-1] else bisect_left(tails, value)
        tails[length : length + 1], tail_places[length : length + 1] = [value], [place]
        previous.append(tail_places[length - 1] if length else -1)
    place = tail_places[-1] if tail_places else -1
    while place >= 0:
        yield place
        place = previous[place]
