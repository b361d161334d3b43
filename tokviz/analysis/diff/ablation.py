"""Find which changes make texts differ, by making them one at a time."""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import lru_cache

from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.changes.delta import Delta
from tokviz.analysis.diff.outputs import Lens, View, unequal
from tokviz.analysis.diff.shrinking import plainest, shrink
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.runtime.errors import TokvizError

_MOST_HYBRIDS = 12
_MOST_TEXTS = 3000
_SHRUNK = 3


class Hybrids:
    """The old tokenizer with some of the changes made."""

    def __init__(self, delta: Delta, view: Callable[[Backend], View]) -> None:
        self.delta = delta
        self._view = view
        self._cached = lru_cache(_MOST_HYBRIDS)(self._build)

    def see(self, changes: Collection[Change], texts: list[str], lens: Lens) -> Sequence[Hashable]:
        """None for each text, where the changes make no working tokenizer by themselves."""
        try:
            view = self._cached(frozenset(changes), lens is Lens.FULL)
            return view.see(texts, lens) if view else [None] * len(texts)
        except TokvizError:
            return [None] * len(texts)

    def suspects(self, lens: Lens) -> list[Change]:
        own = {Stage.POST_PROCESSOR: Lens.FULL, Stage.DECODER: Lens.DECODED}
        return [
            change
            for change in self.delta.changes
            if own.get(change.stage, Lens.BARE) is lens
            or (lens is Lens.DECODED and change.stage is Stage.ADDED_TOKENS)
        ]

    def _build(self, changes: frozenset[Change], finished: bool) -> View | None:
        definition = self.delta.making([c for c in self.delta.changes if c in changes])
        assert definition.build
        try:
            return self._view(
                definition.build(definition if finished else definition.without_post_processor())
            )
        except TokvizError:
            return None


class Trial:
    """A change is guilty of a text if making it turns the old result into the new one."""

    def __init__(
        self,
        hybrids: Hybrids,
        new: View,
        lens: Lens,
        suspects: Sequence[Change],
        differs: Callable[[str], bool],
    ) -> None:
        """`differs` tells whether the real pair does."""
        self.witnesses: dict[Change, str] = {}
        self._hybrids, self._new, self._lens = hybrids, new, lens
        self._suspects, self._differs = suspects, differs
        # What comes before these changes in the pipeline is made in every hybrid.
        others = [change for change in hybrids.delta.changes if change not in suspects]
        self._given = [] if lens is Lens.BARE else others

    @property
    def open(self) -> list[Change]:
        return [change for change in self._suspects if change not in self.witnesses]

    def hear(self, texts: list[str]) -> list[str]:
        """Takes texts that differ. Returns some of those that no changes explain."""
        texts = plainest(texts)
        texts = (
            texts[: _MOST_TEXTS // 2] + texts[_MOST_TEXTS // 2 :][:: len(texts) // _MOST_TEXTS + 1]
        )
        for change in self.open:
            if (witness := self._witness([], [change], texts)) is not None:
                self.witnesses[change] = witness
        while self.open and self._hear_together(texts):
            pass
        if self._hybrids.delta.complete and self.witnesses:
            return []
        explained = self._see([*self._suspects] if self.witnesses else [], texts)
        return [texts[n] for n in unequal(explained, self._new.see(texts, self._lens))]

    def _hear_together(self, texts: list[str]) -> bool:
        """Some changes show only along with others."""
        known, needed = [*self.witnesses], self.open
        witness = self._witness(known, needed, texts)
        if witness is None:
            return False
        for change in self.open:
            fewer = [other for other in needed if other is not change]
            if fewer and self._explained(known, fewer, [witness]):
                needed = fewer
        self.witnesses |= dict.fromkeys(needed, witness)
        return True

    def _witness(self, known: list[Change], changes: list[Change], texts: list[str]) -> str | None:
        def holds(text: str) -> bool:
            # Left free to, a change that only undoes a known one shrinks to where nothing differs.
            counts = bool(known) or self._differs(text)
            return counts and bool(self._explained(known, changes, [text]))

        hits = (text for text in self._explained(known, changes, texts) if self._differs(text))
        shrunk = [shrink(text, holds) for text, _ in zip(hits, range(_SHRUNK), strict=False)]
        return next(filter(self._differs, plainest(shrunk)), None)

    def _explained(self, known: list[Change], changes: list[Change], texts: list[str]) -> list[str]:
        wanted = self._new.see(texts, self._lens)
        if not (left := unequal(self._see(known, texts), wanted)):
            return []
        after = self._see([*known, *changes], [texts[n] for n in left])
        return [texts[n] for n, seen in zip(left, after, strict=True) if seen == wanted[n]]

    def _see(self, changes: list[Change], texts: list[str]) -> Sequence[Hashable]:
        return self._hybrids.see([*self._given, *changes], texts, self._lens)
