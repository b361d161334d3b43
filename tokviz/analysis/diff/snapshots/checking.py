"""Check a tokenizer against a snapshot, and find the causes of what differs.

The old tokenizer is gone, so a *stand-in* is built: the recorded steps and added tokens on the
present model. Where that gives a text's recorded result again, the text's causes are found as in
any comparison. Any other text that differs gets a stage by elimination, if just one can be at
fault.
"""

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tokviz.analysis.diff import report
from tokviz.analysis.diff.causes import CauseId, change_as_cause
from tokviz.analysis.diff.changes import sentences
from tokviz.analysis.diff.changes.change import Change, Renumbering
from tokviz.analysis.diff.corpus_comparison import causes_by_document
from tokviz.analysis.diff.diffing import SEARCH_SIZE
from tokviz.analysis.diff.folder import own_files
from tokviz.analysis.diff.folder.loading import byte_order_marks
from tokviz.analysis.diff.folder.reporting import ConfigReport, compare_config, with_folders
from tokviz.analysis.diff.outputs import Aspect
from tokviz.analysis.diff.result import Allowances, Cause, Diff, WitnessOutput
from tokviz.analysis.diff.search import search_causes
from tokviz.analysis.diff.snapshots import file
from tokviz.analysis.diff.snapshots.baseline import Baseline, Sides, StandIn, baseline_of
from tokviz.analysis.diff.snapshots.file import RecordedBatch
from tokviz.analysis.diff.snapshots.fingerprint import Row
from tokviz.analysis.diff.snapshots.recorded_folder import (
    VERSION_1_GAPS,
    VERSION_2_GAPS,
    unrecorded,
)
from tokviz.analysis.diff.snapshots.recording import RoundTrip, round_trips
from tokviz.analysis.diff.symptoms import UNEXPLAINED, Symptom
from tokviz.analysis.diff.tally import Tally
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Progress
from tokviz.formats.gguf.reconstruction import Reconstruction
from tokviz.loading.handle import TokenizerHandle, file_view
from tokviz.loading.isolation import open_isolated, run_isolated
from tokviz.model.definition import Stage
from tokviz.model.readings import Speller
from tokviz.runtime.files import open_binary
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

_RecordedResults = dict[str, RoundTrip]
"""What the snapshot holds for the texts that may become witnesses."""


class _Attribution(NamedTuple):
    """A cause, and the changes that it is put down to. A bare symptom has none."""

    cause: Cause
    changes: list[Change]


def check(
    handle: TokenizerHandle,
    path: Path,
    progress: Progress | None = None,
    scheduler: str | None = None,
    allowances: Allowances | None = None,
) -> Diff:
    """Compare a tokenizer with the snapshot at `path`, which is read as a stream."""
    allowances = allowances or Allowances(unexercised=False)
    tally = Tally()
    recorded: _RecordedResults = {}
    with open_binary(path) as stream:
        rows, batches = file.read(path, stream)
        handle, notices = _as_recorded(handle, rows)
        sides = Sides(path, json.dumps(rows), handle, allowances)
        job = partial(_check_batch, sides)
        for batch_tally, batch_recorded in map_batches(job, batches, [handle], scheduler):
            tally.add(batch_tally)
            recorded |= batch_recorded
            recorded = {text: recorded[text] for text in tally.all_samples()}
            if progress and path.is_file():
                progress(stream.tell(), path.stat().st_size)
    conclude = partial(_compare, sides, tally, recorded)
    result, config = run_isolated(conclude, [handle], SEARCH_SIZE, slow=True)
    result = with_folders(result, config, sides.folders, [handle])
    baseline_of.cache_clear()
    return replace(result, notices=[*result.notices, *notices, *byte_order_marks(handle.spec)])


def _as_recorded(handle: TokenizerHandle, rows: list[Row]) -> tuple[TokenizerHandle, list[Notice]]:
    """Return the tokenizer as the snapshot's version read it, and what that version leaves out."""
    version, families = file.version_of(rows), [row.get("family") for row in rows]
    by_class = (
        version == 2 and rows[0].get("format") == "sentencepiece" and "huggingface" in families
    )
    if version > 2 or handle.spec.path is None:
        return handle, []
    if version == 2:
        return handle if by_class else file_view(handle), [Notice("old-snapshot", VERSION_2_GAPS)]
    if not ("sentencepiece" in families and handle.info.tokenizer_class and handle.file):
        return file_view(handle), [Notice("old-snapshot", VERSION_1_GAPS)]
    bare = open_isolated(replace(handle.spec, path=handle.file), slow=True)
    sentence = (
        f"{VERSION_1_GAPS} It has the ids of {handle.file.name} alone, and those were checked. The "
        f"model gets those of {handle.info.tokenizer_class}, which can differ."
    )
    return replace(bare, name=handle.name), [Notice("old-snapshot", sentence)]


def _compare(sides: Sides, tally: Tally, recorded: _RecordedResults) -> tuple[Diff, ConfigReport]:
    """Compare the tokenizer, its own file and its config files with those of the snapshot."""
    result, files, folders = _build_diff(sides, tally, recorded), sides.files(), sides.folders()
    stand_in, config = baseline_of(sides).stand_in, compare_config(folders)
    if files == sides:
        return own_files.without_repeats(result, config.repeated), config
    of_files = _build_diff(files, Tally(), {})
    pair, name = stand_in.pair if stand_in else None, folders.new.file_name
    return own_files.with_own_files(result, of_files, config.repeated, pair, name), config


def _check_batch(sides: Sides, batch: RecordedBatch) -> tuple[Tally, _RecordedResults]:
    """Count a batch's texts by cause, and return the recorded results of those that differ."""
    present = round_trips(sides.handle, [*batch.texts])
    # An engine's ids are decoded by another tokenizer, which is not the one being checked.
    compares_decoding = not (sides.handle.spec.is_engine or sides.allowances.ids_only)
    failed: dict[int, RoundTrip] = {}
    for index, (ids, decoded) in enumerate(zip(batch.ids, batch.decoded, strict=True)):
        if present[index].ids != ids or (compares_decoding and present[index].decoded != decoded):
            failed[index] = RoundTrip(ids, decoded)
    for index in _as_approximated(sides, batch, failed, present):
        present[index] = failed.pop(index)

    causes: dict[int, dict[CauseId, int]] = {}
    if failed:
        baseline = baseline_of(sides)
        by_stand_in = _causes_by_stand_in(baseline.stand_in, [*batch.texts], failed)
        for index, recorded in failed.items():
            same_ids = present[index].ids == recorded.ids
            gain = len(present[index].ids) - len(recorded.ids)
            if conversion := baseline.conversion:
                if not same_ids:  # As in `diff`, llama.cpp's decoding is not compared.
                    behind: Sequence[CauseId] = conversion.behind(
                        batch.texts[index], recorded.ids, present[index].ids
                    )
                    first, *others = behind or [UNEXPLAINED]
                    causes[index] = {first: gain, **dict.fromkeys(others, 0)}
                continue
            eliminated = _stage_by_elimination(baseline, same_ids)
            causes[index] = by_stand_in.get(index) or {eliminated: gain}
    old_lengths = [len(ids) for ids in batch.ids]
    new_lengths = [len(result.ids) for result in present]
    tally = Tally.of(batch, old_lengths, new_lengths, causes)
    return tally, {
        batch.texts[index]: recorded for index, recorded in failed.items() if index in causes
    }


def _as_approximated(
    sides: Sides, batch: RecordedBatch, failed: Mapping[int, RoundTrip], present: list[RoundTrip]
) -> list[int]:
    """Return the texts that fail only because an older snapshot has a GGUF file's inexact ids."""
    backend, others = sides.handle.backend, [n for n in failed if failed[n].ids != present[n].ids]
    if not (others and isinstance(backend, Reconstruction)):
        return []
    if file.version_of(json.loads(sides.rows_json)) > 2:
        return []
    then = backend.approximation.encode_batch([batch.texts[n] for n in others], specials=True)
    return [n for n, ids in zip(others, then.split(), strict=True) if ids.tolist() == failed[n].ids]


def _causes_by_stand_in(
    stand_in: StandIn | None, texts: list[str], failed: Mapping[int, RoundTrip]
) -> dict[int, dict[CauseId, int]]:
    """Return the causes of those failed texts on which the stand-in gives the recorded result."""
    if stand_in is None:
        return {}
    results = round_trips(stand_in.handle, [texts[index] for index in failed])
    indices = [n for n, result in zip(failed, results, strict=True) if result == failed[n]]
    reproduced = [texts[index] for index in indices]
    pair = stand_in.pair
    old = pair.old.encode(reproduced, Aspect.FINAL_IDS)
    new = pair.new.encode(reproduced, Aspect.FINAL_IDS)
    causes = causes_by_document(pair, reproduced, old, new)
    return {indices[position]: cause_ids for position, cause_ids in causes.items()}


def _stage_by_elimination(baseline: Baseline, same_ids: bool) -> Symptom:
    """Name the stage at fault, if only one of those that changed can be."""
    diff = baseline.diff
    if diff is None:
        return UNEXPLAINED
    # A stand-in undoes all changes but those to the tables, and did not account for this text.
    possible = diff.table_changes if baseline.stand_in else diff.changes
    stages = {change.stage for change in possible}
    if same_ids and Stage.DECODER in stages:
        return Symptom(Stage.DECODER)
    stages.discard(Stage.DECODER)
    if len(stages) == 1 and diff.complete:
        return Symptom(stages.pop())
    return UNEXPLAINED


def _build_diff(sides: Sides, tally: Tally, recorded: _RecordedResults) -> Diff:
    handle, baseline = sides.handle, baseline_of(sides)
    diff, compared = baseline.diff, baseline.diff or baseline.conversion
    attributions = list(_causes_from_probes(baseline, handle, tally))
    attributions += _causes_from_stored_texts(sides, tally, recorded, attributions)
    causes = report.in_pipeline_order(attribution.cause for attribution in attributions)

    exercised = {change.identity for _, changes in attributions for change in changes}
    speller = Speller.of(handle.backend)
    changes = [
        report.reported_change(change, speller, change.identity in exercised, sides.allowances)
        for change in baseline.changes
    ]
    for other in diff.other_setting_changes if diff else ():
        changes.append(report.reported_change(other, speller, False, sides.allowances))

    notices = handle.named(handle.info.notices)
    if baseline.conversion:
        notices.append(baseline.conversion.notice)
    elif diff is None:
        sentence = (
            "The two definitions cannot be compared, not even their added tokens and token types, "
            "so only the stored texts count."
        )
        notices.append(Notice("only-stored-texts", sentence))
    if not baseline.covers_folder and (files := unrecorded(handle)):
        sentence = f"The snapshot cannot vouch for all that is in {listing(files, 8)}."
        notices.append(Notice("not-recorded", sentence))
    proven_identical = diff is not None and diff.complete and not changes and baseline.covers_folder
    all_traced = all(changes for _, changes in attributions)
    return Diff(
        sides.path.name,
        handle.name,
        report.verdict(has_causes=bool(causes), proven_identical=proven_identical),
        causes,
        changes,
        tally.group_counts(),
        notices=notices,
        ids_kept=compared.ids_kept if compared else None,
        only_new_tokens=diff is not None and diff.only_new_tokens and (all_traced or diff.complete),
        allowances=sides.allowances,
    )


def _causes_from_probes(
    baseline: Baseline, handle: TokenizerHandle, tally: Tally
) -> Iterator[_Attribution]:
    """Search as `diff` does, if no table changed. The stand-in is then the old tokenizer itself,
    so witnesses need not be stored texts."""
    diff, stand_in = baseline.diff, baseline.stand_in
    if stand_in is None or diff is None or diff.table_changes or not diff.complete:
        return
    for cause_id, found in search_causes(stand_in.pair).causes.items():
        cause = report.with_outputs(found, stand_in.handle, handle)
        if isinstance(cause_id, int):
            yield _Attribution(tally.counted(cause, cause_id), [stand_in.pair.changes[cause_id]])
        else:  # The documents with this symptom are reported with a stored text.
            yield _Attribution(cause, [])


def _causes_from_stored_texts(
    sides: Sides, tally: Tally, recorded: _RecordedResults, from_probes: list[_Attribution]
) -> list[_Attribution]:
    """Report the remaining causes in the tally, each with its shortest stored text as witness.

    Causes that are put down to the same changes are reported once.
    """
    handle, attributions = sides.handle, []
    reported = {_identities(changes) for _, changes in from_probes if changes}
    for cause_id in tally.documents:
        witness = tally.samples[cause_id][0]
        found, changes = _put_down_to_changes(baseline_of(sides), cause_id, witness)
        if _identities(changes) in reported:
            continue
        reported.add(_identities(changes))
        old = WitnessOutput(recorded[witness].ids, recorded[witness].decoded)
        (present,) = round_trips(handle, [witness])
        new = report.witness_output(handle, witness)._replace(decoded=present.decoded)
        cause = tally.counted(replace(found, old=old, new=new), cause_id)
        attributions.append(_Attribution(cause, changes))
    return attributions


def _put_down_to_changes(baseline: Baseline, cause_id: CauseId, witness: str) -> _Attribution:
    """Return the cause and its changes. A symptom is put down to all changes at its stage."""
    if isinstance(cause_id, int) and baseline.conversion:
        change = baseline.changes[cause_id]
        return _Attribution(change_as_cause(change, witness, Speller()), [change])
    if isinstance(cause_id, int):
        assert baseline.stand_in
        change = baseline.stand_in.pair.changes[cause_id]
        found = change_as_cause(change, witness, baseline.stand_in.pair.speller)
        if isinstance(change, Renumbering):
            # The stand-in has the present tables, so only added tokens can have moved.
            for listed in baseline.changes:
                if listed.key == "ids.added_tokens":
                    return _Attribution(replace(found, key=listed.key), [listed])
        return _Attribution(found, [change])
    changes = [change for change in baseline.changes if change.stage is cause_id.stage]
    if len(changes) == 1:
        # A fingerprint holds no piece of the model, so its changes name none.
        return _Attribution(change_as_cause(changes[0], witness, Speller()), changes)
    summary = " ".join(sentences.describe(change, Speller().name) for change in changes)
    summary = summary or "The results differ from the stored ones."
    return _Attribution(cause_id.as_cause(summary, witness), changes)


def _identities(changes: list[Change]) -> tuple[Hashable, ...]:
    return tuple(change.identity for change in changes)
