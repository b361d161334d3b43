"""Compare two tokenizers: on probes of tokviz's own making, or on the user's documents."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from tokviz.analysis.diff.corpus_comparison import Tally, screen
from tokviz.analysis.diff.pair import Pair, pair_of
from tokviz.analysis.diff.result import (
    Cause,
    Diff,
    ReportedChange,
    Similarity,
    Verdict,
    WitnessOutput,
)
from tokviz.analysis.diff.search import Finding, Key, Search
from tokviz.analysis.diff.symptoms import UNEXPLAINED
from tokviz.analysis.diff.vocabularies import Vocabularies
from tokviz.corpus.batch import Batch
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.samples import parallel_samples

SEARCH_SIZE = 8 * limits.MB
"""The search gets as much time as a text of this size."""


def diff(old: TokenizerHandle, new: TokenizerHandle, corpus: Corpus | None = None) -> Diff:
    tally = None
    if corpus is not None:
        tally = Tally()
        for part in map_batches(
            partial(_screen, old, new), corpus.batches(), [old, new], corpus.scheduler
        ):
            tally.add(part)
    result = run_isolated(partial(_conclude, old, new, tally), [old, new], SEARCH_SIZE, slow=True)
    pair_of.cache_clear()  # In this process, it would keep an engine's child alive.
    return replace(result, notices=[*result.notices, *(corpus.notices if corpus else ())])


def vocabularies(old: TokenizerHandle, new: TokenizerHandle) -> Vocabularies:
    return pair_of(old, new).vocabularies


def _screen(old: TokenizerHandle, new: TokenizerHandle, batch: Batch) -> Tally:
    return screen(pair_of(old, new), batch)


def _conclude(old: TokenizerHandle, new: TokenizerHandle, tally: Tally | None) -> Diff:
    return conclude(pair_of(old, new), old, new, tally)


def conclude(pair: Pair, old: TokenizerHandle, new: TokenizerHandle, tally: Tally | None) -> Diff:
    if tally is None:
        search = Search(pair)
        findings, counts = search.findings, Tally()
    else:
        search = Search(pair, [text for texts in tally.samples.values() for text in texts])
        findings, counts = _match(search.findings, tally)
    causes = [
        counted_cause(found, *_exhibits(old, new, found.witness), counts, key)
        for key, found in sorted(findings.items(), key=lambda entry: [*Stage].index(entry[1].stage))
    ]
    verdict: Verdict = "identical" if pair.identical else "no_difference_found"
    notices = [f"{side.name}: {notice}" for side in (old, new) for notice in side.info.notices]
    if not pair.complete and not causes and tally is None:
        notices.append(f"They cannot be proven equal, and agreed on {search.tried:,} texts.")
    return Diff(
        old.name,
        new.name,
        "different" if causes else verdict,
        causes,
        [*_changes(pair, findings)],
        counts.rows(),
        _similarity(pair) if pair.unrelated else None,
        notices,
    )


def counted_cause(
    found: Finding, old: WitnessOutput, new: WitnessOutput, tally: Tally, key: Key
) -> Cause:
    counts = tally.documents[key], tally.token_change[key], tally.examples.get(key, [])
    return Cause(str(found.stage), found.summary, found.witness, old, new, *counts)


def exhibit(handle: TokenizerHandle, text: str) -> WitnessOutput:
    try:
        result = Tokenizer(handle).inspect(text)
    except TokvizError as error:
        return WitnessOutput([], f"({error})")
    return WitnessOutput(result.ids, result.decoded, result, handle.backend.pre_tokenize(text))


def _exhibits(
    old: TokenizerHandle, new: TokenizerHandle, text: str
) -> tuple[WitnessOutput, WitnessOutput]:
    """Where nothing else differs, with the decoding that skips special tokens."""
    a, b = exhibit(old, text), exhibit(new, text)
    if (a.ids, a.decoded) != (b.ids, b.decoded):
        return a, b
    texts = (handle.backend.decode(a.ids, keep_specials=False) for handle in (old, new))
    return a._replace(decoded=next(texts)), b._replace(decoded=next(texts))


def _match(findings: dict[Key, Finding], tally: Tally) -> tuple[dict[Key, Finding], Tally]:
    """A document was counted for a suspect, and the search confirms it or finds a better one."""
    spare = [key for key in findings if key not in tally.documents]
    confirmed = any(key in findings for key in tally.documents)
    matched, counts = {}, Tally(tally.groups)
    for key in tally.documents:
        stage = None if isinstance(key, int) else key.stage
        alike = [other for other, found in findings.items() if found.stage is stage]
        target = key if key in findings else next(iter(alike or spare), UNEXPLAINED)
        if target not in findings and isinstance(key, int) and confirmed:
            continue  # Another change makes up for this one.
        summary = "No change or stage accounts for this difference."
        otherwise = Finding(Stage.UNEXPLAINED, summary, tally.samples[key][0])
        matched[target] = findings.get(target, otherwise)
        if tally.documents[key] > counts.documents[target]:
            counts.documents[target] = tally.documents[key]
            counts.token_change[target] = tally.token_change[key]
            counts.examples[target] = tally.examples[key]
    return matched, counts


def _changes(pair: Pair, findings: dict[Key, Finding]) -> Iterable[ReportedChange]:
    for key, change in enumerate(pair.changes):
        yield ReportedChange(str(change.stage), change.summary, key in findings)
    for change in pair.config_changes:
        yield ReportedChange(str(change.stage), change.summary, False)
    for summary in pair.asides:
        yield ReportedChange(None, summary, False)


def _similarity(pair: Pair) -> Similarity:
    own = pair.vocabularies
    text = "\n".join(sample[:1500] for sample in parallel_samples().values())
    old, new = (_cuts(view.bare, text) for view in (pair.old, pair.new))
    overlap = own.shared / (own.old_size + own.new_size - own.shared)
    return Similarity(own.shared, overlap, len(old & new) / max(len(old | new), 1))


def _cuts(backend: Backend, text: str) -> set[int]:
    """Where tokens end. Starts would depend on which word a space belongs to."""
    spans = backend.encode_with_spans(text, specials=False)
    return set(np.unique(spans.end[~spans.inserted]).tolist())
