"""Two tokenizers to compare, and what their definitions say about them."""

from functools import cached_property, lru_cache

from tokviz.analysis.diff.ablation import Hybrids
from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.changes.delta import Delta
from tokviz.analysis.diff.changes.settings import config_changes, config_of
from tokviz.analysis.diff.outputs import Codebook, Lens, View, as_rows, unequal
from tokviz.analysis.diff.probes.targeted import Surfaces
from tokviz.analysis.diff.vocabularies import Vocabularies, are_unrelated
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.runtime.wording import counted, listing


class Pair:
    def __init__(self, old: Backend, new: Backend, origins: tuple[str, str]) -> None:
        before, after = old.definition, new.definition
        self.has_engine = before is None or after is None
        self.delta = None
        self._spelled_alike = False
        if before and after and before.family == after.family:
            shared, smaller = (
                before.ids.keys() & after.ids.keys(),
                min(before.ids, after.ids, key=len),
            )
            self._spelled_alike = not are_unrelated(len(shared), len(smaller))
            if self._spelled_alike and _kind(old) == _kind(new):
                self.delta = Delta(before, after)
        self._codebook = Codebook(self._spelled_alike)
        self._lenient = not self.has_engine
        self.old, self.new = self._view(old, origins[0]), self._view(new, origins[1])
        self.surfaces = Surfaces([old, new])
        buildable = self.delta and self.delta.old.build and self.delta.new.build
        self.hybrids = Hybrids(self.delta, self._view) if self.delta and buildable else None

    @cached_property
    def vocabularies(self) -> Vocabularies:
        return Vocabularies.of(self.old.backend, self.new.backend, self._spelled_alike)

    @property
    def unrelated(self) -> bool:
        return not self._spelled_alike and self.vocabularies.unrelated

    @property
    def complete(self) -> bool:
        return self.delta is not None and self.delta.complete

    @property
    def identical(self) -> bool:
        return self.complete and not (self.changes or self.asides or self.config_changes)

    @property
    def new_kind_of_model(self) -> bool:
        """If so, that is the first of the changes."""
        return self._spelled_alike and self.delta is None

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

    @property
    def config_changes(self) -> list[Change]:
        return config_changes(config_of(self.old.backend.info), config_of(self.new.backend.info))

    def differing(self, texts: list[str], lens: Lens) -> list[str]:
        return [texts[n] for n in unequal(self.old.see(texts, lens), self.new.see(texts, lens))]

    def differs(self, text: str, lens: Lens) -> bool:
        """Through the lens, and also as users run the two: truncation can hide a difference."""
        if not self.differing([text], lens):
            return False
        limited = any(view.backend.info.limits_length for view in (self.old, self.new))
        return lens is not Lens.BARE or not limited or bool(self.differing([text], Lens.FULL))

    def renumbered(self, texts: list[str], lens: Lens) -> list[str]:
        """Those that have the same pieces and other ids."""
        old, new = (as_rows(*view.encode(texts, lens)) for view in (self.old, self.new))
        texts = [texts[n] for n in unequal(old, new)]
        otherwise = set(self.differing(texts, lens))
        return [text for text in texts if text not in otherwise]

    def _view(self, backend: Backend, origin: str = "") -> View:
        # Formats differ by design in whether decoding skips special tokens.
        return View(backend, origin, self._codebook, skips=self.complete, lenient=self._lenient)

    def _across_formats(self) -> list[Change]:
        """Little can be said without running them."""
        if self.unrelated:
            return []
        kinds = _kind(self.old.backend), _kind(self.new.backend)
        summaries = ["The model was {} and is now {}.".format(*kinds)] * (
            len(set(kinds)) > 1 and not self.has_engine
        )
        for fate, pieces in (("old", self.vocabularies.removed), ("new", self.vocabularies.added)):
            if pieces and not self.has_engine:
                names = listing([piece.spelling for piece in pieces])
                summaries.append(
                    f"Only the {fate} one has {counted(len(pieces), 'piece')}: {names}."
                )
        return [Change(Stage.MODEL, summary) for summary in summaries]


@lru_cache(maxsize=1)
def pair_of(old: TokenizerHandle, new: TokenizerHandle) -> Pair:
    """Kept between the jobs of one comparison."""
    return Pair(old.backend, new.backend, (old.origin, new.origin))


def _kind(backend: Backend) -> str:
    return backend.info.algorithm.partition(",")[0]
