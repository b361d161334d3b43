"""Put the causes that were found, the counts and the changes together into a `Diff`."""

from collections.abc import Iterable, Mapping

import numpy as np

from tokviz.analysis.diff import growth
from tokviz.analysis.diff.causes import CauseId, FoundCause
from tokviz.analysis.diff.changes import sentences
from tokviz.analysis.diff.changes.change import (
    AddedTokenChange,
    Change,
    ConfigChange,
    OtherSettingChange,
)
from tokviz.analysis.diff.changes.definition_diff import pipeline_order
from tokviz.analysis.diff.inspecting import text_to_inspect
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


def build_diff(
    pair: TokenizerPair,
    old: TokenizerHandle,
    new: TokenizerHandle,
    found_causes: Mapping[CauseId, FoundCause],
    tally: Tally,
    allowances: Allowances,
) -> Diff:
    """Return the result of a comparison. Without a corpus, the tally is empty."""
    causes = [
        build_cause(
            found,
            *witness_outputs(old, new, found.witness),
            tally,
            cause_id,
            text_to_inspect(old, new, found),
        )
        for cause_id, found in found_causes.items()
    ]
    changes = [
        reported_change(change, pair.speller, index in found_causes, is_ignored(change, allowances))
        for index, change in enumerate(pair.changes)
    ]
    changes += [reported_change(change, pair.speller) for change in pair.other_setting_changes]
    is_engine = old.spec.command is not None or new.spec.command is not None
    all_traced = all(isinstance(cause_id, int) for cause_id in found_causes)
    return Diff(
        old.name,
        new.name,
        verdict(has_causes=bool(causes), proven_identical=pair.identical),
        in_pipeline_order(causes),
        changes,
        tally.group_counts(),
        _similarity(pair) if pair.unrelated else None,
        notices=[*old.named(old.info.notices), *new.named(new.info.notices)],
        changes_tried_alone=pair.patched is not None,
        proof=pair.proof.statement,
        ids_kept=None if is_engine else pair.identical or growth.keeps_ids(pair),
        only_new_tokens=all_traced and growth.only_adds_tokens(pair),
        allowances=allowances,
    )


def verdict(has_causes: bool, proven_identical: bool) -> Verdict:
    """Sum a result up. Only a witness proves a difference, and only the definitions disprove it."""
    if has_causes:
        return "different"
    return "identical" if proven_identical else "no_difference_found"


def build_cause(
    found: FoundCause,
    old: WitnessOutput,
    new: WitnessOutput,
    tally: Tally,
    cause_id: CauseId,
    inspect_text: str | None = None,
) -> Cause:
    """Complete a cause with its witness's outputs, and with the counts under `cause_id`."""
    return Cause(
        str(found.stage),
        found.summary,
        found.witness,
        old,
        new,
        tally.documents[cause_id],
        tally.token_change[cause_id],
        tally.examples.get(cause_id, []),
        key=found.key,
        inspect_text=inspect_text,
    )


def reported_change(
    change: Change | OtherSettingChange,
    speller: Speller,
    exercised: bool = False,
    ignored: bool = False,
) -> ReportedChange:
    stage = str(change.stage) if change.stage else None
    summary = sentences.describe(change, speller.name)
    file = change.file if isinstance(change, ConfigChange) else None
    return ReportedChange(stage, summary, exercised, change.key, ignored, file)


def is_ignored(change: Change, allowances: Allowances) -> bool:
    """Tell whether a change concerns only decoding, while only ids are compared."""
    only_special = isinstance(change, AddedTokenChange) and change.flags.keys() == {"special"}
    return allowances.ids_only and (change.stage is Stage.DECODER or only_special)


def in_pipeline_order(causes: Iterable[Cause]) -> list[Cause]:
    return sorted(causes, key=lambda cause: pipeline_order(Stage(cause.stage)))


def witness_output(handle: TokenizerHandle, text: str, specials: bool = True) -> WitnessOutput:
    """Run a witness through one tokenizer. If that fails, the error stands for the decoded text."""
    try:
        result = Tokenizer(handle).inspect(text, specials=specials)
    except TokvizError as error:
        return WitnessOutput([], f"({error})")
    return WitnessOutput(result.ids, result.decoded, result, handle.backend.pre_tokenize(text))


def witness_outputs(
    old: TokenizerHandle, new: TokenizerHandle, text: str
) -> tuple[WitnessOutput, WitnessOutput]:
    """Run a witness through both. If they look alike, decode it with special tokens skipped."""
    before, after = witness_output(old, text), witness_output(new, text)
    if before.ids != after.ids or before.decoded != after.decoded:
        return before, after
    return (
        before._replace(decoded=old.backend.decode(before.ids, keep_specials=False)),
        after._replace(decoded=new.backend.decode(after.ids, keep_specials=False)),
    )


def match_counts_to_causes(
    found: Mapping[CauseId, FoundCause], tally: Tally
) -> tuple[dict[CauseId, FoundCause], Tally]:
    """Return the causes to report for a corpus, and the counts under their ids.

    The corpus comparison counted documents under provisional causes. The search then confirmed
    each of those, or found a better one. Where several end up as one, the largest count is kept.
    """
    any_confirmed = any(cause_id in found for cause_id in tally.documents)
    causes: dict[CauseId, FoundCause] = {}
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
            document = tally.samples[provisional][0]
            causes[final] = FoundCause.of_symptom(UNEXPLAINED, summary, document)
        if tally.documents[provisional] > counts.documents[final]:
            counts.documents[final] = tally.documents[provisional]
            counts.token_change[final] = tally.token_change[provisional]
            counts.examples[final] = tally.examples[provisional]
    return causes, counts


def _final_cause(
    provisional: CauseId, found: Mapping[CauseId, FoundCause], tally: Tally
) -> CauseId:
    """Prefer the cause itself, then one at a symptom's stage, then one that has no count yet."""
    if provisional in found:
        return provisional
    if not isinstance(provisional, int):
        for cause_id, cause in found.items():
            if cause.stage is provisional.stage:
                return cause_id
    return next((cause_id for cause_id in found if cause_id not in tally.documents), UNEXPLAINED)


def _similarity(pair: TokenizerPair) -> Similarity:
    shared = pair.vocabularies.shared
    all_pieces = pair.vocabularies.old_size + pair.vocabularies.new_size - shared
    text = "\n".join(sample[:_SAMPLE_CHARACTERS] for sample in parallel_samples().values())
    old_cuts, new_cuts = _cuts(pair.old.unlimited, text), _cuts(pair.new.unlimited, text)
    agreement = len(old_cuts & new_cuts) / max(len(old_cuts | new_cuts), 1)
    return Similarity(shared, shared / all_pieces, agreement)


def _cuts(backend: Backend, text: str) -> set[int]:
    """Return where tokens end. Their starts would depend on which word a space belongs to."""
    spans = backend.encode_with_spans(text, specials=False)
    return set(np.unique(spans.end[~spans.inserted]).tolist())
