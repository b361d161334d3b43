"""Run a corpus through two tokenizers, and attribute each document that differs to its causes.

This must keep up with the native libraries, so it shrinks next to nothing, and its causes are
provisional. Afterwards, `search` finds the witnesses among a few short documents of each cause.
"""

from collections.abc import Iterator

import numpy as np

from tokviz.analysis.diff.ablation import necessary_changes
from tokviz.analysis.diff.causes import CauseId, diagnosed_cause
from tokviz.analysis.diff.changes.change import Renumbering
from tokviz.analysis.diff.folder.reporting import cause_id as config_cause_id
from tokviz.analysis.diff.folder.text_witness import FolderPair
from tokviz.analysis.diff.outputs import FAILED_ID, Aspect, as_rows, unequal_indices
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.shrinking import shrink
from tokviz.analysis.diff.symptoms import UNEXPLAINED, UNRELATED
from tokviz.analysis.diff.tally import Tally
from tokviz.analysis.diff.token_changes import split_token_changes
from tokviz.corpus.batch import Batch
from tokviz.model.backend import EncodedBatch
from tokviz.model.definition import Stage
from tokviz.model.packed_texts import PackedTexts

_MOST_SHRUNK_PER_BATCH = 20
_MOST_TOKENS_LOOKED_FOR = 20
"""With more changed added tokens than this, every text is decoded, without a search for them."""

_TextsByIndex = dict[int, str]
"""Some documents of a batch, each under its index in the batch."""


def compare_batch(
    pair: TokenizerPair, folders: FolderPair | None, batch: Batch, corpus_bytes: int
) -> Tally:
    """Encode a batch with both tokenizers, and count its documents by group and by cause."""
    packed = PackedTexts.of(batch.texts)
    texts = packed.strings
    old = pair.old.encode_corpus(packed, corpus_bytes)
    old_lengths = old.lengths.tolist()
    new, causes = old, {}
    if not pair.identical or FAILED_ID in old.ids:
        new = pair.new.encode_corpus(packed, corpus_bytes)
        if FAILED_ID in old.ids and FAILED_ID in new.ids:  # That would pass for agreement.
            pair.old.encode_or_raise(texts, Aspect.FINAL_IDS)
        causes = causes_by_document(pair, texts, old, new)
    if folders and not pair.unrelated:
        for change in folders.changes:
            gains = folders.token_changes(change, texts)
            for index, text in enumerate(texts):
                if text in gains:
                    causes.setdefault(index, {})[config_cause_id(change)] = gains[text]
    return Tally.of(batch, old_lengths, new.lengths.tolist(), dict(sorted(causes.items())))


def causes_by_document(
    pair: TokenizerPair, texts: list[str], old: EncodedBatch, new: EncodedBatch
) -> dict[int, dict[CauseId, int]]:
    """Return the causes of each text that differs, under its index, each with the tokens that the
    text gains by it. `old` and `new` are the texts' final ids."""
    gains = (new.lengths - old.lengths).tolist()
    return split_token_changes(pair, texts, _causes_by_document(pair, texts, old, new), gains)


def _causes_by_document(
    pair: TokenizerPair, texts: list[str], old: EncodedBatch, new: EncodedBatch
) -> dict[int, list[CauseId]]:
    old_codes = as_rows(pair.old.codes(old.ids, Aspect.FINAL_IDS), old.lengths)
    new_codes = as_rows(pair.new.codes(new.ids, Aspect.FINAL_IDS), new.lengths)
    other_tokens = {index: texts[index] for index in unequal_indices(old_codes, new_codes)}
    if pair.ids_only:
        other_ids = set(unequal_indices(as_rows(*old), as_rows(*new)))
        other_tokens = {index: text for index, text in other_tokens.items() if index in other_ids}

    causes: dict[int, list[CauseId]] = {index: [] for index in other_tokens}
    if pair.renumbering or not pair.definition_diff:  # Then equal tokens can have other ids.
        for index in unequal_indices(as_rows(*old), as_rows(*new)):
            causes.setdefault(index, [])
    if pair.unrelated:
        return {index: [UNRELATED] for index in causes}

    if pair.renumbering:
        renumbering_id = pair.changes.index(pair.renumbering)
        for index in _with_renumbered_pieces(pair.renumbering, new):
            if index in causes:
                causes[index].append(renumbering_id)
    for index, cause_id in _causes_of_other_tokens(pair, other_tokens):
        causes[index].append(cause_id)
    for index, cause_id in _causes_of_other_decodings(pair, texts):
        causes.setdefault(index, []).append(cause_id)
    return {
        index: list(dict.fromkeys(cause_ids)) or [UNEXPLAINED]
        for index, cause_ids in sorted(causes.items())
    }


def _with_renumbered_pieces(renumbering: Renumbering, new: EncodedBatch) -> list[int]:
    """Return the indices of the texts that contain a piece whose id changed."""
    moved = [piece.id for _, piece in renumbering.moves]
    indices: list[int] = np.flatnonzero(new.count_of(moved)).tolist()
    return indices


def _causes_of_other_tokens(
    pair: TokenizerPair, texts: _TextsByIndex
) -> Iterator[tuple[int, CauseId]]:
    """Attribute by elimination if that is enough, else by ablation, and the rest by symptoms."""
    possible = [n for n, c in enumerate(pair.changes) if c.stage not in (Stage.IDS, Stage.DECODER)]
    if pair.complete and len(possible) == 1:
        for index in texts:
            yield index, possible[0]
        return

    unexplained = dict(texts)
    for aspect in (Aspect.PIECES, Aspect.FINAL_IDS):
        for index, cause_id in necessary_changes(pair, texts, aspect):
            unexplained.pop(index, None)
            yield index, cause_id

    other_pieces = set(pair.differing(list(unexplained.values()), Aspect.PIECES))
    template_differs = pair.is_witness("", Aspect.FINAL_IDS)
    for index, text in unexplained.items():
        if template_differs:
            yield index, diagnosed_cause(pair, "", Aspect.FINAL_IDS)
        elif text not in other_pieces:
            yield index, diagnosed_cause(pair, text, Aspect.FINAL_IDS)
    to_diagnose = {index: text for index, text in unexplained.items() if text in other_pieces}
    yield from _by_symptoms(pair, to_diagnose, Aspect.PIECES)


def _causes_of_other_decodings(
    pair: TokenizerPair, texts: list[str]
) -> Iterator[tuple[int, CauseId]]:
    """Attribute the texts that decode differently, unless other pieces account for that."""
    if not pair.compares_decoding:
        return
    stages = {change.stage for change in pair.changes}
    to_decode = texts
    if pair.complete and Stage.DECODER not in stages:
        if Stage.ADDED_TOKENS not in stages:
            return
        tokens = [token for change in pair.changes for token in change.affected_tokens]
        if len(tokens) <= _MOST_TOKENS_LOOKED_FOR:
            to_decode = [text for text in texts if any(token in text for token in tokens)]

    differing = dict.fromkeys(pair.differing(to_decode, Aspect.DECODED_TEXT))
    other_decodings = {index: text for index, text in enumerate(texts) if text in differing}
    other_pieces = set(pair.differing(list(differing), Aspect.PIECES))
    if pair.patched and pair.complete:
        for index, cause_id in necessary_changes(pair, other_decodings, Aspect.DECODED_TEXT):
            if texts[index] not in other_pieces or pair.changes[cause_id].stage is Stage.DECODER:
                yield index, cause_id
    else:
        same_pieces = {n: text for n, text in other_decodings.items() if text not in other_pieces}
        yield from _by_symptoms(pair, same_pieces, Aspect.DECODED_TEXT)


def _by_symptoms(
    pair: TokenizerPair, texts: _TextsByIndex, aspect: Aspect
) -> Iterator[tuple[int, CauseId]]:
    """Diagnose each document's words: a symptom is surest on a short text, and a document can
    have several. If no word differs alone, fall back on shrinking, and last on the whole text."""
    word_causes: dict[str, CauseId] = {}
    if not pair.has_engine:
        words = list(dict.fromkeys(word for text in texts.values() for word in text.split(" ")))
        for word in pair.differing(words, aspect):
            word_causes[word] = diagnosed_cause(pair, word, aspect)

    witness_causes: dict[str, CauseId] = {}
    for index, text in texts.items():
        cause_ids = [word_causes[word] for word in text.split(" ") if word in word_causes]
        if not cause_ids:
            cause_ids = [cause for witness, cause in witness_causes.items() if witness in text]
        if not cause_ids and len(witness_causes) < _MOST_SHRUNK_PER_BATCH and not pair.has_engine:
            witness = shrink(text, lambda part: pair.is_witness(part, aspect))
            witness_causes[witness] = diagnosed_cause(pair, witness, aspect)
            cause_ids = [witness_causes[witness]]
        if not cause_ids:
            cause_ids = [diagnosed_cause(pair, text, aspect)]
        for cause_id in cause_ids:
            yield index, cause_id
