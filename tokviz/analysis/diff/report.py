"""Put the causes that were found, the counts and the changes together into a `Diff`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from tokviz.analysis.diff import growth
from tokviz.analysis.diff.causes import CauseId
from tokviz.analysis.diff.changes import sentences
from tokviz.analysis.diff.changes.change import (
    AddedTokenChange,
    AnyChange,
    ConfigChange,
    TokenTypeChange,
)
from tokviz.analysis.diff.changes.definition_diff import pipeline_order
from tokviz.analysis.diff.folder.keys import DECODING_ONLY
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.result import (
    Allowances,
    Cause,
    Diff,
    ReportedChange,
    Similarity,
    Verdict,
    WitnessOutput,
)
from tokviz.analysis.diff.symptoms import UNEXPLAINED
from tokviz.analysis.diff.tally import Tally
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.model.readings import Speller
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.samples import parallel_samples

_SAMPLE_CHARACTERS = 1500
_IN_PLACE_OF_THE_EMPTY_TEXT = ("Hello", "a")


def build_diff(
    pair: TokenizerPair,
    old: TokenizerHandle,
    new: TokenizerHandle,
    found_causes: Mapping[CauseId, Cause],
    tally: Tally,
    allowances: Allowances,
) -> Diff:
    """Return the result of a comparison. Without a corpus, the tally is empty."""
    causes = []
    for cause_id, found in found_causes.items():
        cause = tally.counted(with_outputs(found, old, new), cause_id)
        if pair.conversion:
            cause = replace(cause, summary=cause.summary + pair.conversion.remark(cause.witness))
        causes.append(replace(cause, inspect_text=_text_to_inspect(old, new, cause)))
    changes: list[AnyChange] = [*pair.changes, *pair.other_setting_changes]
    reported = [
        reported_change(change, pair.speller, index in found_causes, allowances)
        for index, change in enumerate(changes)
    ]
    is_engine = old.spec.is_engine or new.spec.is_engine
    diff = pair.definition_diff
    only_adds = diff is not None and growth.only_adds_tokens(diff.old, diff.new, changes)
    return Diff(
        old.name,
        new.name,
        verdict(has_causes=bool(causes), proven_identical=pair.identical),
        in_pipeline_order(causes),
        reported,
        tally.group_counts(),
        _similarity(pair) if pair.unrelated else None,
        notices=[*old.named(old.info.notices), *new.named(new.info.notices)],
        changes_tried_alone=pair.patched is not None,
        proof=pair.proof.statement,
        ids_kept=None if is_engine else pair.identical or growth.keeps_ids(pair),
        only_new_tokens=only_adds and all(isinstance(cause_id, int) for cause_id in found_causes),
        allowances=allowances,
    )


def verdict(has_causes: bool, proven_identical: bool) -> Verdict:
    """Return the verdict. Only a cause shows a difference, and only a proof rules one out."""
    if has_causes:
        return "different"
    return "identical" if proven_identical else "no_difference_found"


def reported_change(
    change: AnyChange, speller: Speller, exercised: bool, allowances: Allowances
) -> ReportedChange:
    stage = str(change.stage) if change.stage else None
    summary = sentences.describe(change, speller.name)
    ignored = allowances.ids_only and concerns_only_decoding(change)
    file = change.file if isinstance(change, ConfigChange) else None
    return ReportedChange(stage, summary, exercised, change.key, ignored, file)


def concerns_only_decoding(change: AnyChange) -> bool:
    if isinstance(change, AddedTokenChange):
        return change.flags.keys() == {"special"}
    if isinstance(change, TokenTypeChange):
        return {change.old_type, change.new_type}.isdisjoint(["normal", "byte", "unused"])
    return change.stage is Stage.DECODER or change.key in DECODING_ONLY


def in_pipeline_order(causes: Iterable[Cause]) -> list[Cause]:
    return sorted(causes, key=lambda cause: pipeline_order(Stage(cause.stage)))


def witness_output(handle: TokenizerHandle, text: str, specials: bool = True) -> WitnessOutput:
    """Run a witness through one tokenizer. If that fails, the error stands for the decoded text."""
    try:
        result = Tokenizer(handle).inspect(text, specials=specials)
    except TokvizError as error:
        return WitnessOutput([], f"({error})")
    return WitnessOutput(result.ids, result.decoded, result, handle.backend.pre_tokenize(text))


def with_outputs(cause: Cause, old: TokenizerHandle, new: TokenizerHandle) -> Cause:
    """Run the witness through both. If they look alike, decode it with special tokens skipped."""
    before, after = witness_output(old, cause.witness), witness_output(new, cause.witness)
    if before.ids == after.ids and before.decoded == after.decoded:
        before = before._replace(decoded=old.backend.decode(before.ids, keep_specials=False))
        after = after._replace(decoded=new.backend.decode(after.ids, keep_specials=False))
    return replace(cause, old=before, new=after)


def _text_to_inspect(old: TokenizerHandle, new: TokenizerHandle, cause: Cause) -> str | None:
    """Return a text on which the token view shows a difference at the cause's stage, if any.

    The witness does not always do. A template's is the empty text, for which the view has nothing
    to draw. And two decoders can differ only where special tokens are skipped, which it never does.
    """
    for text in (cause.witness,) if cause.witness else _IN_PLACE_OF_THE_EMPTY_TEXT:
        if _shown(old, text, cause.stage) != _shown(new, text, cause.stage):
            return text
    return None


def _shown(handle: TokenizerHandle, text: str, stage: str) -> object:
    """Return what the view shows of the text that this stage can affect. None is an error."""
    try:
        result = Tokenizer(handle).inspect(text)
    except TokvizError:
        return None
    if stage == Stage.DECODER:
        return [result.mismatch]  # Of the decoded text, the view shows only this.
    if stage == Stage.POST_PROCESSOR:
        inserted = [(t.id, t.piece, t.start) for t in result.tokens if t.inserted]
        return inserted, [loss for loss in result.losses if loss.kind == "truncated"]
    return result.tokens, result.mismatch


def match_counts_to_causes(
    found: Mapping[CauseId, Cause], tally: Tally
) -> tuple[dict[CauseId, Cause], Tally]:
    """Return the causes to report for a corpus, and the counts under their ids.

    The corpus comparison counted documents under provisional causes. The search then confirmed
    each of those, or found a better one. Where several end up as one, the largest count is kept.
    """
    any_confirmed = any(cause_id in found for cause_id in tally.documents)
    causes: dict[CauseId, Cause] = {}
    counts = Tally(tally.groups)
    for provisional in tally.documents:
        if not isinstance(provisional, int) and provisional.stage is Stage.CONFIG:
            continue  # `folder` reports those.
        final = _final_cause(provisional, found, tally)
        if final in found:
            causes[final] = found[final]
        elif isinstance(provisional, int) and any_confirmed:
            continue  # Another change makes up for this one.
        else:
            summary = "No change or stage accounts for this difference."
            causes[final] = UNEXPLAINED.as_cause(summary, tally.samples[provisional][0])
        if tally.documents[provisional] > counts.documents[final]:
            counts.documents[final] = tally.documents[provisional]
            counts.token_change[final] = tally.token_change[provisional]
            counts.examples[final] = tally.examples[provisional]
    return causes, counts


def _final_cause(provisional: CauseId, found: Mapping[CauseId, Cause], tally: Tally) -> CauseId:
    """Prefer the cause itself, then one at a symptom's stage, then one that has no count yet."""
    if provisional in found:
        return provisional
    if not isinstance(provisional, int):
        for cause_id, cause in found.items():
            if cause.stage == provisional.stage:
                return cause_id
    return next((cause_id for cause_id in found if cause_id not in tally.documents), UNEXPLAINED)


def _similarity(pair: TokenizerPair) -> Similarity:
    shared = pair.vocabularies.shared
    all_pieces = pair.vocabularies.old_size + pair.vocabularies.new_size - shared
    text = "\n".join(sample[:_SAMPLE_CHARACTERS] for sample in parallel_samples().values())
    old_cuts, new_cuts = _cuts(pair.old.backend, text), _cuts(pair.new.backend, text)
    agreement = len(old_cuts & new_cuts) / max(len(old_cuts | new_cuts), 1)
    return Similarity(shared, shared / all_pieces, agreement)


def _cuts(backend: Backend, text: str) -> set[int]:
    """Return where tokens end. Their starts would depend on which word a space belongs to."""
    spans = backend.unlimited.encode_with_spans(text, specials=False)
    return set(np.unique(spans.end[~spans.inserted]).tolist())
