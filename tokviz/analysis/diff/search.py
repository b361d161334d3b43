"""Look for a shortest text for each way in which two tokenizers differ."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tokviz.analysis.diff.ablation import Trial
from tokviz.analysis.diff.outputs import Lens
from tokviz.analysis.diff.pair import Pair
from tokviz.analysis.diff.probes import general, targeted
from tokviz.analysis.diff.probes.plan import plan
from tokviz.analysis.diff.shrinking import plainest, shrink
from tokviz.analysis.diff.symptoms import UNEXPLAINED, Sign, diagnose
from tokviz.model.definition import Stage

Key = int | Sign
"""A cause: the place of a change among the pair's, or else the sign that its texts have."""

UNRELATED = Sign(Stage.MODEL, "unrelated")

_ENGINE_SECONDS = 20
_MOST_DIAGNOSED = 400
_TRIES_PER_SIGN = 3


class Finding(NamedTuple):
    stage: Stage
    summary: str
    witness: str


class Search:
    def __init__(self, pair: Pair, texts: list[str] | None = None) -> None:
        """With `texts`, witnesses come from those alone."""
        self.findings: dict[Key, Finding] = {}
        self.tried = 0
        self._pair, self._texts = pair, texts
        self._deadline = time.monotonic() + _ENGINE_SECONDS
        if pair.unrelated:
            self._unrelated()
        elif not pair.identical:
            self._numbers()
            for lens in (Lens.FULL, Lens.BARE, Lens.DECODED):
                self._through(lens)

    def _through(self, lens: Lens) -> None:
        pair, trial = self._pair, None
        if lens is Lens.DECODED and pair.has_engine:
            return  # An engine does not decode.
        if pair.hybrids:
            suspects = pair.hybrids.suspects(lens)
            suspects = [c for c in suspects if pair.changes.index(c) not in self.findings]
            trial = Trial(pair.hybrids, pair.new, lens, suspects, partial(pair.differs, lens=lens))
        if trial and not trial.open and pair.complete:
            return
        for texts in self._paced(self._batches(lens, trial)):
            self.tried += len(texts)
            differing = pair.differing(texts, lens)
            if trial and differing:
                differing = trial.hear(differing)
                for change, witness in trial.witnesses.items():
                    finding = Finding(change.stage, change.summary, witness)
                    self.findings[pair.changes.index(change)] = finding
            self._observe(differing, lens)
            if trial and not trial.open and pair.complete:
                break

    def _batches(self, lens: Lens, trial: Trial | None) -> Iterable[list[str]]:
        if self._texts is None:
            return plan(self._pair, lens, trial)
        # Where the tokens differ too, only the empty text shows the template alone.
        return [["", *self._texts] if lens is Lens.FULL and self._texts else self._texts]

    def _paced(self, batches: Iterable[list[str]]) -> Iterator[list[str]]:
        """Another program may take a second for each text, so it gets only so much time."""
        size = 8
        for batch in ([*dict.fromkeys(texts)] for texts in batches):
            while batch and self._pair.has_engine and self._texts is None:
                if time.monotonic() > self._deadline:
                    return
                started = time.monotonic()
                yield batch[:size]
                quick = time.monotonic() - started < 1 and len(batch) > size
                batch, size = batch[size:], size * 2 if quick else size
            if batch:
                yield batch

    def _observe(self, texts: list[str], lens: Lens) -> None:
        """Attribute texts that differ by their signs."""
        pair = self._pair

        def holds(text: str) -> bool:
            by_tokens = lens is not Lens.BARE and pair.differing([text], Lens.BARE)
            return not by_tokens and pair.differs(text, lens)

        if lens is not Lens.BARE:
            by_tokens = set(pair.differing(texts, Lens.BARE))
            texts = [text for text in texts if text not in by_tokens]
        if pair.has_engine and UNEXPLAINED in self.findings:
            texts = texts[:1]  # Each try may be slow, and will mostly say the same.
        tries: dict[Sign, int] = {}
        for text in _sample(plainest(texts)):
            sign, _ = diagnose(pair.old, pair.new, text, lens)
            tries[sign] = tries.get(sign, 0) + 1
            known = self._key(sign) in self.findings
            # A long text can hold a second cause behind the first, which shrinking may bring out.
            if tries[sign] > _TRIES_PER_SIGN or (known and (len(text) < 8 or pair.has_engine)):
                continue
            if holds(text):
                self._note(shrink(text, holds), lens)

    def _note(self, witness: str, lens: Lens) -> None:
        pair = self._pair
        sign, summary = diagnose(pair.old, pair.new, witness, lens)
        if sign == UNEXPLAINED and (shift := self._shift()):
            sign, summary = Sign(Stage.IDS), f"Same cuts, ids {shift:+} throughout."
        key = self._key(sign)
        if isinstance(key, int):
            finding = Finding(pair.changes[key].stage, pair.changes[key].summary, witness)
        else:
            finding = Finding(sign.stage, summary, witness)
        if key not in self.findings or len(witness) < len(self.findings[key].witness):
            self.findings[key] = finding

    def _key(self, sign: Sign) -> Key:
        return key_of(self._pair, sign)

    def _shift(self) -> int:
        """An engine whose ids are all off by one number spells nonsense, but cuts alike."""
        texts = general.everyday()[4:7]
        old, new = (view.encode(texts, Lens.BARE) for view in (self._pair.old, self._pair.new))
        shifts = set((new.ids - old.ids).tolist()) if len(old.ids) == len(new.ids) else set()
        return int(shifts.pop()) if len(shifts) == 1 else 0

    def _numbers(self) -> None:
        pair = self._pair
        if (change := pair.renumbering) is None:
            return
        texts = (
            ["", *targeted.nearby(change, pair.surfaces)] if self._texts is None else self._texts
        )
        if self._texts is not None:  # A word can be merely renumbered where its line is not.
            texts = [*texts, *(word for text in texts for word in text.split()[:200])]
        for lens in (Lens.FULL, Lens.BARE):
            if found := plainest(pair.renumbered(texts, lens)):
                witness = shrink(found[0], lambda text: bool(pair.renumbered([text], lens)))  # noqa: B023
                self.findings[pair.changes.index(change)] = Finding(
                    Stage.IDS, change.summary, witness
                )
                return

    def _unrelated(self) -> None:
        pair, vocabularies = self._pair, self._pair.vocabularies
        summary = (
            f"The vocabularies are unrelated: of {vocabularies.old_size:,} and "
            f"{vocabularies.new_size:,} pieces, they share {vocabularies.shared:,}."
        )
        texts = general.everyday() if self._texts is None else self._texts

        def holds(text: str) -> bool:
            return pair.differs(text, Lens.FULL) or bool(pair.renumbered([text], Lens.FULL))

        if text := next((text for text in plainest(texts) if text and holds(text)), None):
            witness = shrink(text, lambda text: bool(text) and holds(text))
            self.findings[UNRELATED] = Finding(Stage.MODEL, summary, witness)


def key_of(pair: Pair, sign: Sign) -> Key:
    """Where all changes are known but none can be made alone, the only one is the cause."""
    if sign.stage is Stage.MODEL and pair.new_kind_of_model:
        return 0
    if pair.complete and not pair.hybrids:
        own = [n for n, change in enumerate(pair.changes) if change.stage is not Stage.IDS]
        alike = [n for n in own if pair.changes[n].stage is sign.stage] or own
        if len(alike) == 1:
            return alike[0]
    return sign


def _sample(texts: Sequence[str]) -> list[str]:
    half = _MOST_DIAGNOSED // 2
    return [*texts[:half], *texts[half:][:: len(texts) // half + 1]]
