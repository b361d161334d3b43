"""Choose which probes to try, and in what order: the cheap and likely ones first."""

from collections.abc import Iterator, Sequence

from tokviz.analysis.diff.ablation import Ablation
from tokviz.analysis.diff.changes.change import Change, TokenTypeChange
from tokviz.analysis.diff.outputs import Aspect
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.probes import general, targeted
from tokviz.analysis.diff.probes.general import even_sample
from tokviz.model.definition import Stage
from tokviz.model.piece import PieceKind
from tokviz.runtime import limits

_MOST_TOKENS_IN_CONTEXT = 20
_MOST_PIECES_UNPACKED = 5000
_MOST_PIECES_DECODED = 30_000
_RANDOM_TEXTS = 10_000
_RANDOM_TEXTS_DECODED = 3000
_LONG_TEXT_TOKENS = 5000
"""A length to try besides those in the definitions: an engine does not tell where it truncates."""
_FILLERS = ["1", "!", "中", "a ", "\n"]
_FILLER_REPEATS = 30
_ORDINARY = (PieceKind.NORMAL, PieceKind.BYTE_FALLBACK)


def probe_batches(
    pair: TokenizerPair, aspect: Aspect, ablation: Ablation | None
) -> Iterator[list[str]]:
    """Yield batches of probes for one aspect.

    The caller tries each batch before it asks for the next. So the later batches can serve only
    the changes that are still pending in the ablation.
    """
    if ablation:
        changes = ablation.pending
    else:
        changes = [change for change in pair.changes if change.stage is not Stage.IDS]

    if aspect is Aspect.FINAL_IDS:  # A template shows on any text, and truncation on a long one.
        yield ["", "a", "a a", "Hello world"]
        yield _long_texts(pair, changes)
        return

    yield [text for change in changes for text in targeted.direct_probes(change, pair.surfaces)]
    if aspect is Aspect.PIECES:
        for change in changes:
            for batch in targeted.competition_probes(change, pair.surfaces):
                yield batch
                if ablation and change not in ablation.pending:
                    break

    # For a change to the model's tables or to a type, general probes add nothing to those.
    pending = ablation.pending if ablation else []
    are_targeted = all(c.affected_pieces or isinstance(c, TokenTypeChange) for c in pending)
    if pair.complete and ablation and are_targeted:
        return
    yield from _general_batches(pair, aspect)


def _general_batches(pair: TokenizerPair, aspect: Aspect) -> Iterator[list[str]]:
    yield general.everyday()

    tokens = [
        piece.surface.decode(errors="replace") or piece.spelling
        for piece in pair.surfaces.pieces
        if piece.kind not in _ORDINARY
    ]
    some_tokens = even_sample(tokens, _MOST_TOKENS_IN_CONTEXT)
    yield [text for token in some_tokens for text in general.around(token)]
    yield general.packed(tokens, "a")
    yield general.character_pairs()

    vocabulary = pair.surfaces.texts
    if aspect is Aspect.DECODED_TEXT:  # Decoding goes text by text, so it gets fewer.
        yield general.packed(even_sample(vocabulary, _MOST_PIECES_DECODED))
        yield general.random_concatenations(vocabulary, _RANDOM_TEXTS_DECODED)
        return
    if len(vocabulary) > _MOST_PIECES_UNPACKED:
        yield general.packed(vocabulary, "\n")
    else:
        yield vocabulary
    yield general.unicode_sweep()
    yield general.character_triples()
    yield general.random_concatenations(vocabulary, _RANDOM_TEXTS)


def _long_texts(pair: TokenizerPair, changes: Sequence[Change]) -> list[str]:
    """Return texts that are just longer than each length at which a side may truncate or pad."""
    lengths = {_LONG_TEXT_TOKENS}
    for change in changes:
        lengths.update(targeted.setting_numbers(change))
    for definition in (pair.old.backend.definition, pair.new.backend.definition):
        if definition:
            for step in definition.steps_of(Stage.POST_PROCESSOR):
                lengths.update(value for value in step.values() if type(value) is int)
    feasible = sorted(length for length in lengths if length <= limits.PADDED_LENGTH)
    return general.long_texts(feasible, _best_filler(pair))


def _best_filler(pair: TokenizerPair) -> str:
    """Choose what to repeat in a long text: if possible, a character that is one token.

    Shrinking such a text ends at the very length at which it is truncated.
    """
    runs = [filler * _FILLER_REPEATS for filler in _FILLERS]
    lengths = pair.old.encode(runs, Aspect.PIECES).lengths.tolist()
    token_counts = dict(zip(_FILLERS, lengths, strict=True))

    def badness(filler: str) -> tuple[bool, int, int, str]:
        repeats_merge = token_counts[filler] < _FILLER_REPEATS
        return repeats_merge, len(filler), token_counts[filler], filler

    return min(_FILLERS, key=badness)
