"""Find the changes that explain a difference, by ablation.

A change explains a text if applying it alone to the old tokenizer gives the new one's output.

`demo:regressed` is `demo:bpe` with four changes, and the two differ on " the":

>>> from tokviz import load
>>> from tokviz.analysis.diff.pair import pair_of
>>> pair = pair_of(load("demo:bpe")._handle, load("demo:regressed")._handle)
>>> [[piece.spelling for piece in side.pieces(" the")] for side in (pair.old, pair.new)]
[['Ġthe'], ['Ġth', 'e']]

Apply each change alone. Only the lost merge Ġth + e gives the new output:

>>> wanted = pair.new.outputs([" the"], Aspect.PIECES)
>>> for change in pair.changes:
...     print(change.key, pair.patched.outputs([change], [" the"], Aspect.PIECES) == wanted)
added_tokens.flags False
normalizer.step_added False
pre_tokenizer.pattern False
merges.removed True

`find_causes` does this for many texts at once, and shrinks a text of each cause to its witness:

>>> ablation = Ablation(pair, Aspect.PIECES, candidates=pair.changes)
>>> unexplained = ablation.find_causes(["in the end", "add ½ cup"])
>>> {change.key: witness for change, witness in ablation.witnesses.items()}
{'normalizer.step_added': '½', 'merges.removed': ' the'}
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import islice

from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.outputs import Aspect, unequal_indices
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.shrinking import shrink, simplest_and_sample, simplest_first
from tokviz.model.definition import Stage

_TEXTS_SHRUNK_PER_CAUSE = 3


class Ablation:
    """Looks for a witness of each candidate change, over several batches of texts."""

    def __init__(self, pair: TokenizerPair, aspect: Aspect, candidates: Sequence[Change]) -> None:
        assert pair.patched
        self._pair = pair
        self._patched = pair.patched
        self._aspect = aspect
        self._candidates = list(candidates)
        self.witnesses: dict[Change, str] = {}
        """Every change that is a known cause so far, with a minimal text that shows it."""
        # A template or a decoder is judged on the new pieces, so all other changes stay applied.
        self._always_applied: list[Change] = []
        if aspect is not Aspect.PIECES:
            self._always_applied = [c for c in pair.patched.changes if c not in candidates]

    @property
    def pending(self) -> list[Change]:
        """The candidates that have no witness yet."""
        return [change for change in self._candidates if change not in self.witnesses]

    def find_causes(self, texts: list[str]) -> list[str]:
        """Find the pending changes that explain any of these texts, all of which must differ.

        Return some of the texts that stay unexplained, for `symptoms` to look at.
        """
        texts = simplest_and_sample(texts, simplest=1500, others=3000)
        for change in self.pending:
            witness = self._find_witness([change], texts, on_top_of=[])
            if witness is not None:
                self.witnesses[change] = witness
        while self.pending and self._find_joint_cause(texts):
            pass
        if self._pair.complete and self.witnesses:
            return []
        outputs = self._outputs_with(self._candidates if self.witnesses else [], texts)
        wanted = self._pair.new.outputs(texts, self._aspect)
        return [texts[index] for index in unequal_indices(outputs, wanted)]

    def _find_joint_cause(self, texts: list[str]) -> bool:
        """Look for changes that show only along with others, and tell whether there were any.

        All pending changes are applied on top of the known causes. If that explains a further
        text, each change that its witness can do without is dropped, and the rest share it.
        """
        known = list(self.witnesses)
        needed = self.pending
        witness = self._find_witness(needed, texts, on_top_of=known)
        if witness is None:
            return False
        for change in self.pending:
            fewer = [other for other in needed if other is not change]
            if fewer and self._explained_by(fewer, [witness], on_top_of=known):
                needed = fewer
        for change in needed:
            self.witnesses[change] = witness
        return True

    def _find_witness(
        self, changes: list[Change], texts: list[str], on_top_of: list[Change]
    ) -> str | None:
        """Shrink a few texts that these changes explain, and return the simplest result."""

        def is_witness(text: str) -> bool:
            return self._pair.is_witness(text, self._aspect)

        def still_explained(text: str) -> bool:
            # On top of known causes, the text may shrink to one on which the real pair agrees.
            # That exposes a change that only undoes a known one, and it is rejected below.
            if not on_top_of and not is_witness(text):
                return False
            return bool(self._explained_by(changes, [text], on_top_of))

        explained = filter(is_witness, self._explained_by(changes, texts, on_top_of))
        shrunk = [
            shrink(text, still_explained) for text in islice(explained, _TEXTS_SHRUNK_PER_CAUSE)
        ]
        return next(filter(is_witness, simplest_first(shrunk)), None)

    def _explained_by(
        self, changes: list[Change], texts: list[str], on_top_of: list[Change]
    ) -> list[str]:
        """Return the texts that get the new output with these changes, and not without them."""
        wanted = self._pair.new.outputs(texts, self._aspect)
        wrong_without = unequal_indices(self._outputs_with(on_top_of, texts), wanted)
        if not wrong_without:
            return []
        outputs = self._outputs_with([*on_top_of, *changes], [texts[n] for n in wrong_without])
        return [
            texts[index]
            for index, output in zip(wrong_without, outputs, strict=True)
            if output == wanted[index]
        ]

    def _outputs_with(self, changes: list[Change], texts: list[str]) -> Sequence[Hashable]:
        return self._patched.outputs([*self._always_applied, *changes], texts, self._aspect)


def candidates_for(pair: TokenizerPair, aspect: Aspect) -> list[Change]:
    """Return the changes that can be applied, and whose effect is judged in this aspect."""
    if pair.patched is None:
        return []
    changes = pair.patched.changes
    if aspect is Aspect.FINAL_IDS:
        return [c for c in changes if c.stage is Stage.POST_PROCESSOR]
    if aspect is Aspect.DECODED_TEXT:  # An added token's flags decide whether decoding skips it.
        return [c for c in changes if c.stage in (Stage.DECODER, Stage.ADDED_TOKENS)]
    return [c for c in changes if c.stage not in (Stage.POST_PROCESSOR, Stage.DECODER)]


def necessary_changes(
    pair: TokenizerPair, texts: Mapping[int, str], aspect: Aspect
) -> Iterator[tuple[int, int]]:
    """Yield a text's index with that of each change without which it would not get the new output.

    This is ablation the other way round: apply all changes but one. It suits whole documents,
    which often hold several causes, so that no change alone explains them.
    """
    candidates = candidates_for(pair, aspect)
    if pair.patched is None or not texts or not candidates:
        return
    indices, documents = list(texts), list(texts.values())
    wanted = pair.new.outputs(documents, aspect)
    for change in candidates:
        for position in unequal_indices(pair.patched.all_but(change, documents, aspect), wanted):
            yield indices[position], pair.changes.index(change)
