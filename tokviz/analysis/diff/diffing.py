"""Compare two tokenizers, on generated probes or on the user's documents: the entry point."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from tokviz.analysis.diff import report
from tokviz.analysis.diff.corpus_comparison import compare_batch
from tokviz.analysis.diff.folder.folders import ModelFolder
from tokviz.analysis.diff.folder.loading import as_its_class_builds_it, byte_order_marks
from tokviz.analysis.diff.folder.reporting import (
    ConfigReport,
    compare_config,
    unaffected_in_transformers,
    with_folders,
)
from tokviz.analysis.diff.folder.text_witness import FolderPair
from tokviz.analysis.diff.pair import TokenizerPair, pair_of
from tokviz.analysis.diff.result import Allowances, Diff
from tokviz.analysis.diff.search import search_causes
from tokviz.analysis.diff.tally import Tally
from tokviz.analysis.diff.vocabularies import Vocabularies
from tokviz.corpus.batch import Batch
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.runtime import limits

SEARCH_SIZE = 8 * limits.MB
"""The search gets as much time as a text of this size."""


def diff(
    old: TokenizerHandle,
    new: TokenizerHandle,
    corpus: Corpus | None = None,
    allowances: Allowances | None = None,
) -> Diff:
    """Find where and why two tokenizers and their folders differ.

    A corpus takes the place of the probe texts. A single text also takes that of conversations.
    """
    if old.info.tokenizer_class or new.info.tokenizer_class:
        old, new = as_its_class_builds_it(old), as_its_class_builds_it(new)
    sides = _Sides(old, new, allowances or Allowances())
    try:
        tally = None if corpus is None else _tally_corpus(sides, corpus)
        job = partial(_compare, sides, tally)
        result, config = run_isolated(job, [old, new], SEARCH_SIZE, slow=True)
        if config:
            only_texts = corpus is not None and corpus.text is not None
            result = with_folders(result, config, sides.folders, [old, new], only_texts)
    finally:  # In this process, the pairs would keep an engine's child alive.
        pair_of.cache_clear()
        _folders_of.cache_clear()
    marks = [notice for side in (old, new) for notice in side.named(byte_order_marks(side.spec))]
    return replace(result, notices=[*result.notices, *marks, *(corpus.notices if corpus else [])])


def vocabularies(old: TokenizerHandle, new: TokenizerHandle) -> Vocabularies:
    """Return the pieces that were removed, added or renumbered."""
    return pair_of(old, new, False).vocabularies


class _Sides(NamedTuple):
    """What a job needs to make the pairs in its own process. Handles can be pickled."""

    old: TokenizerHandle
    new: TokenizerHandle
    allowances: Allowances

    def pair(self) -> TokenizerPair:
        return pair_of(self.old, self.new, self.allowances.ids_only)

    def folders(self) -> FolderPair:
        return _folders_of(self)


@lru_cache(maxsize=1)
def _folders_of(sides: _Sides) -> FolderPair:
    old, new = ModelFolder.of(sides.old), ModelFolder.of(sides.new)
    return FolderPair(old, new, sides.allowances.ids_only)


def _tally_corpus(sides: _Sides, corpus: Corpus) -> Tally:
    tally = Tally()
    job = partial(_compare_batch, sides)
    for part in map_batches(job, corpus.batches(), [sides.old, sides.new], corpus.scheduler):
        tally.add(part)
    return tally


def _compare_batch(sides: _Sides, batch: Batch) -> Tally:
    return compare_batch(sides.pair(), sides.folders(), batch)


def _compare(sides: _Sides, tally: Tally | None) -> tuple[Diff, ConfigReport | None]:
    """Compare the tokenizers, and unless they are unrelated, their config files."""
    result = _diff_on_probes(sides) if tally is None else _diff_on_samples(sides, tally)
    if sides.pair().unrelated:
        return result, None
    hidden = unaffected_in_transformers(sides.folders(), result.causes)
    return replace(result, notices=[*result.notices, *hidden]), compare_config(
        sides.folders(), tally
    )


def _diff_on_probes(sides: _Sides) -> Diff:
    pair = sides.pair()
    causes, texts_tried = search_causes(pair)
    result = report.build_diff(pair, sides.old, sides.new, causes, Tally(), sides.allowances)
    if causes or pair.complete or pair.identical:
        return result
    notice = f"They cannot be proven equal, and agreed on {texts_tried:,} texts."
    if pair.proof.obstacle:
        notice += f" What stands in the way: {pair.proof.obstacle}."
    return replace(result, notices=[*result.notices, notice])


def _diff_on_samples(sides: _Sides, tally: Tally) -> Diff:
    """Find the witnesses among the short documents that the corpus comparison kept."""
    pair = sides.pair()
    found = search_causes(pair, tally.all_samples()).causes
    causes, counts = report.match_counts_to_causes(found, tally)
    return report.build_diff(pair, sides.old, sides.new, causes, counts, sides.allowances)
