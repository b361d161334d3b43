"""Split the tokens that a document gained among its causes.

A renumbering or a decoder gains none, so a document's one other cause has them all. Of several,
a change has what the new tokenizer would lose without it, and a symptom what its words gain.
"""

from collections.abc import Mapping, Sequence
from functools import cache

from tokviz.analysis.diff.causes import CauseId, diagnosed_cause
from tokviz.analysis.diff.outputs import Aspect
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.symptoms import Symptom
from tokviz.model.definition import Stage

_BYTES_PER_TOKEN = 4
"""In a row of `outputs.as_rows`."""


def split_token_changes(
    pair: TokenizerPair,
    texts: list[str],
    causes: Mapping[int, Sequence[CauseId]],
    gains: Sequence[int],
) -> dict[int, dict[CauseId, int]]:
    """Give each cause its share of a text's gain. `causes` and `gains` go by the text's index."""
    shares = {index: dict.fromkeys(cause_ids, 0) for index, cause_ids in causes.items()}
    contested: dict[int, list[CauseId]] = {}
    for index, cause_ids in causes.items():
        gaining = [c for c in cause_ids if _stage(pair, c) not in (Stage.IDS, Stage.DECODER)]
        if len(gaining) == 1:
            shares[index][gaining[0]] = gains[index]
        elif gaining:
            contested[index] = gaining

    measured = _by_ablation(pair, texts, contested)
    by_word = cache(lambda word: _word_gain(pair, word))
    for index, gaining in contested.items():
        known = measured[index]
        if len(known) < len(gaining) - 1 and not pair.has_engine:
            words = ["", *filter(None, texts[index].split(" "))]
            for cause_id, gain in filter(None, map(by_word, words)):
                if cause_id in gaining and not (pair.patched and isinstance(cause_id, int)):
                    known[cause_id] = known.get(cause_id, 0) + gain
        unknown = [cause_id for cause_id in gaining if cause_id not in known]
        if len(unknown) == 1:
            known[unknown[0]] = gains[index] - sum(known.values())
        shares[index] |= known
    return shares


def _stage(pair: TokenizerPair, cause_id: CauseId) -> Stage:
    return cause_id.stage if isinstance(cause_id, Symptom) else pair.changes[cause_id].stage


def _by_ablation(
    pair: TokenizerPair, texts: list[str], causes: Mapping[int, list[CauseId]]
) -> dict[int, dict[CauseId, int]]:
    gains: dict[int, dict[CauseId, int]] = {index: {} for index in causes}
    if pair.patched is None or not causes:
        return gains
    new = pair.new.encode([texts[index] for index in causes], Aspect.FINAL_IDS)
    new_lengths = dict(zip(causes, new.lengths.tolist(), strict=True))
    for change in pair.patched.changes:
        cause_id = pair.changes.index(change)
        if indices := [index for index in causes if cause_id in causes[index]]:
            rows = pair.patched.all_but(change, [texts[n] for n in indices], Aspect.FINAL_IDS)
            for index, row in zip(indices, rows, strict=True):
                if isinstance(row, bytes):
                    gains[index][cause_id] = new_lengths[index] - len(row) // _BYTES_PER_TOKEN
    return gains


def _word_gain(pair: TokenizerPair, word: str) -> tuple[CauseId, int] | None:
    """Return the cause for which a word differs, and its gain. The empty one shows the template."""
    aspect = Aspect.PIECES if word else Aspect.FINAL_IDS
    if not pair.differing([word], aspect):
        return None
    cause_id = diagnosed_cause(pair, word, aspect)
    return cause_id, len(pair.new.pieces(word, aspect)) - len(pair.old.pieces(word, aspect))
