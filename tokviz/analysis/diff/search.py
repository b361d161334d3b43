"""Search for each cause of difference between two tokenizers, and for a witness of it.

For each aspect in turn, batches of probes go through both tokenizers. Those that differ go to
`ablation`, and whatever that leaves unexplained goes to `symptoms`. Renumbering, which no aspect
sees, is looked for separately.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from tokviz.analysis.diff.ablation import Ablation, candidates_for
from tokviz.analysis.diff.causes import CauseId, cause_of_symptom, change_as_cause
from tokviz.analysis.diff.conversion import Conversion
from tokviz.analysis.diff.outputs import Aspect
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.probes import general, targeted
from tokviz.analysis.diff.probes.plan import probe_batches
from tokviz.analysis.diff.result import Cause
from tokviz.analysis.diff.shrinking import shrink, simplest_and_sample, simplest_first
from tokviz.analysis.diff.symptoms import SHIFTED_IDS, UNEXPLAINED, UNRELATED, Symptom, diagnose

_ENGINE_SECONDS = 20
_FIRST_ENGINE_BATCH = 8
_QUICK_BATCH_SECONDS = 1
_TRIES_PER_SYMPTOM = 3
_SHORTEST_WITH_TWO_CAUSES = 8
_MOST_WORDS_PER_TEXT = 200


def search_causes(pair: TokenizerPair, texts: list[str] | None = None) -> "Search":
    """Find the causes on generated probes. With `texts`, witnesses come from those alone."""
    search = Search(pair, texts)
    if pair.unrelated:
        search.find_any_difference()
    elif not pair.identical:
        search.find_renumbering()
        search.find_causes_in(Aspect.FINAL_IDS)
        search.find_causes_in(Aspect.PIECES)
        if pair.compares_decoding:
            search.find_causes_in(Aspect.DECODED_TEXT)
    return search


class Search:
    """The steps of `search_causes`, and what they have found so far."""

    def __init__(self, pair: TokenizerPair, given_texts: list[str] | None) -> None:
        self.causes: dict[CauseId, Cause] = {}
        self.texts_tried = 0
        self.ran_out_of_time = False
        """Whether an engine was too slow for all the probes."""
        self._pair = pair
        self._given_texts = given_texts
        self._engine_deadline = time.monotonic() + _ENGINE_SECONDS

    def find_causes_in(self, aspect: Aspect) -> None:
        """Try batches of texts until none is left, or until every possible cause has a witness."""
        pair = self._pair
        ablation = None
        if pair.patched:
            candidates = candidates_for(pair, aspect)
            not_found = [c for c in candidates if pair.changes.index(c) not in self.causes]
            ablation = Ablation(pair, aspect, not_found)

        def all_found() -> bool:
            return ablation is not None and pair.complete and not ablation.pending

        if all_found():
            return
        for texts in self._batches(aspect, ablation):
            self.texts_tried += len(texts)
            unexplained = pair.differing(texts, aspect)
            if ablation and unexplained:
                unexplained = ablation.find_causes(unexplained)
                for change, witness in ablation.witnesses.items():
                    self._record_change(pair.changes.index(change), witness)
            self._find_symptoms(unexplained, aspect)
            if all_found():
                return

    def find_renumbering(self) -> None:
        """Find a text that gets the same pieces from both tokenizers, but other ids."""
        pair = self._pair
        change = pair.renumbering
        if change is None:
            return
        if self._given_texts is None:
            texts = ["", *targeted.direct_probes(change, pair.surfaces)]
        else:
            # A word can be merely renumbered where its line is not.
            texts = list(self._given_texts)
            for text in self._given_texts:
                words = text.split()[:_MOST_WORDS_PER_TEXT]
                texts += [*words, *(f" {word}" for word in words if f" {word}" in text)]

        def is_only_renumbered(text: str, aspect: Aspect) -> bool:
            return bool(pair.only_renumbered([text], aspect))

        for aspect in (Aspect.FINAL_IDS, Aspect.PIECES):
            renumbered = simplest_first(pair.only_renumbered(texts, aspect))
            if renumbered:
                witness = shrink(renumbered[0], partial(is_only_renumbered, aspect=aspect))
                self._record_change(pair.changes.index(change), witness)
                return

        # Another change alters each of these texts too, as a prefix space does.
        moved = np.array([piece.id for _, piece in change.moves])

        def has_a_moved_piece(text: str) -> bool:
            aspect = Aspect.FINAL_IDS
            is_moved = np.isin(pair.new.encode([text], aspect).ids, moved)
            return bool(is_moved.any() and pair.with_other_ids([text], aspect))

        found = next(filter(has_a_moved_piece, simplest_first(texts)), None)
        if found is not None:
            self._record_change(pair.changes.index(change), shrink(found, has_a_moved_piece))

    def find_any_difference(self) -> None:
        """Find one witness, not empty, for the single cause that unrelated tokenizers get."""
        pair = self._pair

        def differs(text: str) -> bool:
            if not text:
                return False
            if pair.is_witness(text, Aspect.FINAL_IDS):
                return True
            return bool(pair.only_renumbered([text], Aspect.FINAL_IDS))

        texts = general.everyday() if self._given_texts is None else self._given_texts
        text = next(filter(differs, simplest_first(texts)), None)
        if text is None:
            return
        vocabularies = pair.vocabularies
        summary = (
            f"The vocabularies are unrelated: of {vocabularies.old_size:,} and "
            f"{vocabularies.new_size:,} pieces, they share {vocabularies.shared:,}."
        )
        self.causes[UNRELATED] = UNRELATED.as_cause(summary, shrink(text, differs))

    def _batches(self, aspect: Aspect, ablation: Ablation | None) -> Iterable[list[str]]:
        """Return the batches to try, each without repeats and none empty."""
        if self._given_texts is None:
            batches = _without_repeats(probe_batches(self._pair, aspect, ablation))
            if self._pair.has_one_llama_cpp:
                batches = map(Conversion.probes, batches)
            return self._paced_for_an_engine(batches) if self._pair.has_engine else batches
        if aspect is Aspect.FINAL_IDS and self._given_texts:
            # Where the pieces differ too, only the empty text shows the template alone.
            return _without_repeats([["", *self._given_texts]])
        return _without_repeats([self._given_texts])

    def _paced_for_an_engine(self, batches: Iterable[list[str]]) -> Iterator[list[str]]:
        """Yield the texts in small parts until the deadline: an engine may take a second for each.

        The parts grow while the caller gets through them quickly.
        """
        size = _FIRST_ENGINE_BATCH
        for batch in batches:
            while batch:
                started = time.monotonic()
                if started > self._engine_deadline:
                    self.ran_out_of_time = True
                    return
                part, batch = batch[:size], batch[size:]
                yield part
                if batch and time.monotonic() - started < _QUICK_BATCH_SECONDS:
                    size *= 2

    def _find_symptoms(self, texts: list[str], aspect: Aspect) -> None:
        """Diagnose texts that differ for no known change, and shrink a few of each symptom."""
        pair = self._pair

        # Other pieces give other ids and another decoding too, but count only under PIECES.
        def differs_in_this_aspect(text: str) -> bool:
            if aspect is not Aspect.PIECES and pair.differing([text], Aspect.PIECES):
                return False
            return pair.is_witness(text, aspect)

        if aspect is not Aspect.PIECES:
            other_pieces = set(pair.differing(texts, Aspect.PIECES))
            texts = [text for text in texts if text not in other_pieces]
        if pair.has_engine and UNEXPLAINED in self.causes:
            texts = texts[:1]  # Each try may be slow, and will mostly say the same.

        tries: Counter[Symptom] = Counter()
        for text in simplest_and_sample(texts, simplest=200, others=200):
            symptom = diagnose(pair.old, pair.new, text, aspect).symptom
            tries[symptom] += 1
            if tries[symptom] > _TRIES_PER_SYMPTOM:
                continue
            # A long text can hold a second cause behind the first, which shrinking may bring out.
            worth_another_try = len(text) >= _SHORTEST_WITH_TWO_CAUSES and not pair.has_engine
            if cause_of_symptom(pair, symptom, text) in self.causes and not worth_another_try:
                continue
            if differs_in_this_aspect(text):
                self._record_symptom(shrink(text, differs_in_this_aspect), aspect)

    def _record_symptom(self, witness: str, aspect: Aspect) -> None:
        """Diagnose a shrunk text, and keep it if it is the shortest witness of its cause."""
        pair = self._pair
        symptom, summary = diagnose(pair.old, pair.new, witness, aspect)
        if symptom == UNEXPLAINED and (shift := _constant_id_shift(pair)):
            symptom = SHIFTED_IDS
            summary = f"Same cuts, ids {shift:+} throughout."
        cause_id = cause_of_symptom(pair, symptom, witness)
        known = self.causes.get(cause_id)
        if known is not None and len(known.witness) <= len(witness):
            return
        if isinstance(cause_id, int):
            self._record_change(cause_id, witness)
        else:
            self.causes[cause_id] = symptom.as_cause(summary, witness)

    def _record_change(self, index: int, witness: str) -> None:
        self.causes[index] = change_as_cause(self._pair.changes[index], witness, self._pair.speller)


def _constant_id_shift(pair: TokenizerPair) -> int:
    """Return the one number by which all ids are off on some varied texts, or else 0.

    An engine with such ids spells nonsense, but cuts the text alike.
    """
    texts = general.varied_texts()
    old, new = pair.old.encode(texts, Aspect.PIECES), pair.new.encode(texts, Aspect.PIECES)
    if len(old.ids) != len(new.ids):
        return 0
    shifts = set((new.ids - old.ids).tolist())
    return int(shifts.pop()) if len(shifts) == 1 else 0


def _without_repeats(batches: Iterable[list[str]]) -> Iterator[list[str]]:
    return (list(dict.fromkeys(batch)) for batch in batches if batch)
