"""Two tokenizers to compare, and what their definitions say about them."""

from functools import cached_property, lru_cache

from tokviz.compare.changes.change import Change
from tokviz.compare.changes.delta import Delta
from tokviz.compare.probes.targeted import Surfaces
from tokviz.compare.suspects import Hybrids
from tokviz.compare.views import Codebook, Lens, View, as_rows, unequal
from tokviz.compare.vocabularies import Vocabularies, are_unrelated
from tokviz.core.backend import Backend
from tokviz.core.definition import Stage
from tokviz.core.wording import counted, listing
from tokviz.formats.sources import Source


class Pair:
    def __init__(self, old: Backend, new: Backend, origins: tuple[str, str]) -> None:
        before, after = old.definition, new.definition
        self.has_engine = before is None or after is None
        self.delta = None
        if before and after and before.family == after.family and _same_kind(old, new):
            smaller = min(len(before.ids), len(after.ids))
            if not are_unrelated(len(before.ids.keys() & after.ids.keys()), smaller):
                self.delta = Delta(before, after)
        self._codebook = Codebook(by_spelling=self.delta is not None)
        self.old, self.new = self._view(old, origins[0]), self._view(new, origins[1])
        self.surfaces = Surfaces([old, new])
        buildable = self.delta and self.delta.old.build and self.delta.new.build
        self.hybrids = Hybrids(self.delta, self._view) if self.delta and buildable else None

    @cached_property
    def vocabularies(self) -> Vocabularies:
        return Vocabularies.of(self.old.backend, self.new.backend)

    @property
    def unrelated(self) -> bool:
        return self.delta is None and self.vocabularies.unrelated

    @property
    def complete(self) -> bool:
        return self.delta is not None and self.delta.complete

    @property
    def identical(self) -> bool:
        return self.complete and not self.changes and not self.asides

    @cached_property
    def renumbering(self) -> Change | None:
        if (self.delta and not self.delta.renumbered) or self.unrelated:
            return None
        if not (moved := self.vocabularies.renumbered):
            return None
        focus = [new.spelling for _, new in moved]
        return Change(Stage.IDS, self.vocabularies.describe_numbers(), pieces=focus)

    @cached_property
    def changes(self) -> list[Change]:
        own = self.delta.changes if self.delta else self._across_formats()
        return [*own, *filter(None, [self.renumbering])]

    @property
    def asides(self) -> list[str]:
        return self.delta.asides if self.delta else []

    def differing(self, texts: list[str], lens: Lens) -> list[str]:
        return [texts[n] for n in unequal(self.old.see(texts, lens), self.new.see(texts, lens))]

    def differs(self, text: str, lens: Lens) -> bool:
        """Through the lens, and also as users run the two: truncation can hide a difference."""
        if not self.differing([text], lens):
            return False
        limited = any(view.backend.card.limits_length for view in (self.old, self.new))
        return lens is not Lens.BARE or not limited or bool(self.differing([text], Lens.FULL))

    def renumbered(self, texts: list[str], lens: Lens) -> list[str]:
        """Those that have the same pieces and other ids."""
        old, new = (as_rows(*view.encode(texts, lens)) for view in (self.old, self.new))
        texts = [texts[n] for n in unequal(old, new)]
        otherwise = set(self.differing(texts, lens))
        return [text for text in texts if text not in otherwise]

    def _view(self, backend: Backend, origin: str = "") -> View:
        # Formats differ by design in whether decoding skips special tokens.
        return View(backend, origin, self._codebook, skips=self.complete)

    def _across_formats(self) -> list[Change]:
        """Little can be said without running them."""
        if self.unrelated:
            return []
        summaries = []
        for fate, pieces in (("old", self.vocabularies.removed), ("new", self.vocabularies.added)):
            if pieces and not self.has_engine:
                names = listing([piece.spelling for piece in pieces])
                summaries.append(
                    f"Only the {fate} one has {counted(len(pieces), 'piece')}: {names}."
                )
        return [Change(Stage.MODEL, summary) for summary in summaries]


@lru_cache(maxsize=1)
def pair_of(old: Source, new: Source) -> Pair:
    """Kept between the jobs of one comparison."""
    return Pair(old.backend, new.backend, (old.origin, new.origin))


def _same_kind(old: Backend, new: Backend) -> bool:
    return old.card.algorithm.partition(",")[0] == new.card.algorithm.partition(",")[0]
