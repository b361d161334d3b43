"""Which probes to try, and in what order."""

from collections.abc import Iterator, Sequence

from tokviz.analysis.diff.ablation import Trial
from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.outputs import Lens
from tokviz.analysis.diff.pair import Pair
from tokviz.analysis.diff.probes import general, targeted
from tokviz.model.definition import Stage
from tokviz.model.piece import PieceKind
from tokviz.runtime import limits

_MOST_DECODED = 3000
_FILLERS = ["1", "!", "中", "a ", "\n"]


def plan(pair: Pair, lens: Lens, trial: Trial | None) -> Iterator[list[str]]:
    """The cheap and likely first. Later batches serve only the changes that are still open."""
    changes = trial.open if trial else [c for c in pair.changes if c.stage is not Stage.IDS]
    if lens is Lens.FULL:
        yield ["", "a", "a a", "Hello world"]
        yield _long_texts(pair, changes)
        return
    yield [text for change in changes for text in targeted.nearby(change, pair.surfaces)]
    for change in changes if lens is Lens.BARE else ():
        for batch in targeted.competitions(change, pair.surfaces):
            yield batch
            if trial and change not in trial.open:
                break
    if not (pair.complete and trial and all(change.focus for change in trial.open)):
        yield from _sweeps(pair, lens)


def _sweeps(pair: Pair, lens: Lens) -> Iterator[list[str]]:
    yield general.everyday()
    whole = [
        p for p in pair.surfaces.pieces if p.kind not in (PieceKind.NORMAL, PieceKind.BYTE_FALLBACK)
    ]
    tokens = [piece.surface.decode(errors="replace") or piece.spelling for piece in whole]
    yield [text for token in tokens[:: len(tokens) // 20 + 1] for text in general.around(token)]
    yield general.packed(tokens, "a")
    yield general.mixtures(2)
    vocabulary = pair.surfaces.texts
    if lens is Lens.DECODED:
        yield general.packed(vocabulary[:: len(vocabulary) // (10 * _MOST_DECODED) + 1])
        yield [*general.shuffles(vocabulary, _MOST_DECODED)]
        return
    yield general.packed(vocabulary, "\n") if len(vocabulary) > 5000 else vocabulary
    yield general.unicode_sweep()
    yield general.mixtures(3)
    yield [*general.shuffles(vocabulary, 10_000)]


def _long_texts(pair: Pair, changes: Sequence[Change]) -> list[str]:
    """Of one token per character if possible, so that shrinking ends at the length itself."""
    lengths = {5000, *(length for change in changes for length in change.lengths)}
    for own in filter(None, (pair.old.backend.definition, pair.new.backend.definition)):
        for step in own.steps_of(Stage.POST_PROCESSOR):
            lengths.update(value for value in step.values() if type(value) is int)
    counts = pair.old.encode([filler * 30 for filler in _FILLERS], Lens.BARE).lengths.tolist()
    *_, filler = min((n < 30, len(own), n, own) for own, n in zip(_FILLERS, counts, strict=True))
    return general.long_texts(sorted(n for n in lengths if n <= limits.PADDED_LENGTH), filler)
