"""Hold a tokenizer to a snapshot.

The recorded steps are put back on the new model. Where that gives the recorded results again, it
stands in for the old tokenizer, and causes are found as in any comparison.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from tokviz.analysis.diff import corpus_comparison, diffing
from tokviz.analysis.diff.changes.settings import config_changes, config_of
from tokviz.analysis.diff.corpus_comparison import Tally
from tokviz.analysis.diff.outputs import Lens
from tokviz.analysis.diff.pair import Pair
from tokviz.analysis.diff.result import Cause, Diff, ReportedChange, WitnessOutput
from tokviz.analysis.diff.search import Finding, Key
from tokviz.analysis.diff.snapshots.file import Reader, Records
from tokviz.analysis.diff.snapshots.fingerprint import Drift
from tokviz.analysis.diff.snapshots.recording import results
from tokviz.analysis.diff.symptoms import UNEXPLAINED, Sign
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Progress
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.definition import Stage
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import open_binary

Recorded = dict[str, WitnessOutput]
"""What the snapshot holds for the texts that may become witnesses."""


def check(
    handle: TokenizerHandle,
    path: Path,
    progress: Progress | None = None,
    scheduler: str | None = None,
) -> Diff:
    tally, recorded = Tally(), Recorded()
    with open_binary(path) as stream:
        reader = Reader(path, stream)
        rows = json.dumps(reader.fingerprint)
        job = partial(_screen, handle, rows, str(reader.damaged()))
        for part, own in map_batches(job, reader.batches(), [handle], scheduler):
            tally.add(part)
            kept = {text for texts in tally.samples.values() for text in texts}
            recorded = {text: seen for text, seen in (recorded | own).items() if text in kept}
            if progress and path.is_file():
                progress(stream.tell(), path.stat().st_size)
    conclude = partial(_conclude, handle, rows, str(reader.damaged()), tally, recorded)
    result = run_isolated(conclude, [handle], diffing.SEARCH_SIZE, slow=True)
    _inquiry.cache_clear()
    return replace(result, old=path.name)


class _Inquiry:
    def __init__(self, handle: TokenizerHandle, rows: str, damaged: str) -> None:
        definition = handle.backend.definition
        try:
            recorded = json.loads(rows)
            self.drift = Drift.of(recorded, definition) if definition else None
            config = {row["config"]: row["value"] for row in recorded if "config" in row}
            self.config_changes = config_changes(config, config_of(handle.info))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise TokvizError(damaged) from error
        self.stand_in: TokenizerHandle | None = None
        self.pair: Pair | None = None
        restored = self.drift.restored if self.drift else None
        if self.drift and restored and restored.build and self.drift.changes:
            with suppress(TokvizError, KeyError):
                old = restored.build(restored)
                self.stand_in = replace(handle, name="snapshot", info=old.info, _backend=old)
                self.pair = Pair(old, handle.backend, ("the snapshot", handle.origin))

    def by_elimination(self, only_decoded: bool, stages: list[Stage]) -> Sign:
        """The stage, if just one that changed can have done it."""
        if only_decoded and Stage.DECODER in stages:
            return Sign(Stage.DECODER)
        able = {stage for stage in stages if stage is not Stage.DECODER}
        return (
            Sign(able.pop())
            if len(able) == 1 and self.drift and self.drift.complete
            else UNEXPLAINED
        )


_inquiry = lru_cache(maxsize=1)(_Inquiry)


def _screen(
    handle: TokenizerHandle, rows: str, damaged: str, batch: Records
) -> tuple[Tally, Recorded]:
    now = results(handle, batch.texts)
    then = [*zip(batch.ids, batch.decoded, strict=True)]
    # An engine's text is spelled by another tokenizer, which is not on trial.
    width = 1 if handle.spec.command is not None else 2
    failed = [n for n in range(len(now)) if now[n][:width] != then[n][:width]]
    causes: dict[int, list[Key]] = {}
    if failed:
        inquiry = _inquiry(handle, rows, damaged)
        causes = dict(_by_stand_in(inquiry, {n: (batch.texts[n], then[n]) for n in failed}))
        drift = inquiry.drift
        stages = [change.stage for change in drift.changes] if drift else []
        stages = drift.tables if drift and inquiry.pair else stages
        causes = {
            n: causes.get(n) or [inquiry.by_elimination(now[n][0] == then[n][0], stages)]
            for n in failed
        }
    tally = corpus_comparison.tally(
        batch, [*map(len, batch.ids)], [len(ids) for ids, _ in now], causes
    )
    return tally, {batch.texts[n]: WitnessOutput(*then[n]) for n in failed}


def _by_stand_in(
    inquiry: _Inquiry, failed: dict[int, tuple[str, tuple[list[int], str]]]
) -> Iterator[tuple[int, list[Key]]]:
    if inquiry.pair is None or inquiry.stand_in is None:
        return
    again = results(inquiry.stand_in, [text for text, _ in failed.values()])
    places = [n for n, result in zip(failed, again, strict=True) if result == failed[n][1]]
    texts, pair = [failed[n][0] for n in places], inquiry.pair
    encoded = (view.encode(texts, Lens.FULL) for view in (pair.old, pair.new))
    for number, keys in corpus_comparison.causes(pair, texts, *encoded).items():
        yield places[number], keys


def _conclude(
    handle: TokenizerHandle, rows: str, damaged: str, tally: Tally, recorded: Recorded
) -> Diff:
    inquiry = _inquiry(handle, rows, damaged)
    drift = inquiry.drift
    causes = _causes(inquiry, handle, tally, recorded)
    named = " ".join(cause.summary for cause in causes)
    changes = [
        ReportedChange(str(c.stage), c.summary, c.summary in named)
        for c in (drift.changes if drift else [])
    ]
    changes += [ReportedChange(None, summary, False) for summary in (drift.asides if drift else [])]
    changes += [ReportedChange(str(c.stage), c.summary, False) for c in inquiry.config_changes]
    notices = [f"{handle.name}: {notice}" for notice in handle.info.notices]
    if drift is None:
        notices.append("The two definitions cannot be compared, so only the stored texts count.")
    proven = drift is not None and drift.complete and not changes
    return Diff(
        "snapshot",
        handle.name,
        "different" if causes else "identical" if proven else "no_difference_found",
        causes,
        changes,
        tally.rows(),
        notices=notices,
    )


def _causes(
    inquiry: _Inquiry, handle: TokenizerHandle, tally: Tally, recorded: Recorded
) -> list[Cause]:
    drift, pair, causes = inquiry.drift, inquiry.pair, []
    if pair and inquiry.stand_in and drift and not drift.tables and drift.complete:
        # The stand-in is the old tokenizer, so witnesses need not be stored texts.
        counted = {pair.changes[k].summary: k for k in tally.documents if isinstance(k, int)}
        found = [*diffing.conclude(pair, inquiry.stand_in, handle, None).causes]
        for cause in found:
            own_key = counted.get(cause.summary, -1)
            finding = Finding(Stage(cause.stage), cause.summary, cause.witness)
            causes.append(diffing.counted_cause(finding, cause.old, cause.new, tally, own_key))
    for key in tally.documents:
        if isinstance(key, int):
            assert pair
            stage, summary = pair.changes[key].stage, pair.changes[key].summary
        else:
            own = [c.summary for c in drift.changes if c.stage is key.stage] if drift else []
            stage, summary = key.stage, " ".join(own) or "The results differ from the stored ones."
        if all(cause.summary != summary for cause in causes):
            text = tally.samples[key][0]
            (now,) = results(handle, [text])
            new = diffing.exhibit(handle, text)._replace(decoded=now[1])
            finding = Finding(stage, summary, text)
            causes.append(diffing.counted_cause(finding, recorded[text], new, tally, key))
    return sorted(causes, key=lambda cause: [*Stage].index(Stage(cause.stage)))
