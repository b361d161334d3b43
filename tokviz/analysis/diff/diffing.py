"""Compare two tokenizers, on generated probes or on the user's documents: the entry point."""

from dataclasses import replace
from functools import partial

from tokviz.analysis.diff import report
from tokviz.analysis.diff.corpus_comparison import compare_batch
from tokviz.analysis.diff.pair import pair_of
from tokviz.analysis.diff.result import Diff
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


def diff(old: TokenizerHandle, new: TokenizerHandle, corpus: Corpus | None = None) -> Diff:
    """Find where and why two tokenizers differ. With a corpus, only its documents count."""
    if corpus is None:
        job = partial(_diff_on_probes, old, new)
    else:
        job = partial(_diff_on_samples, old, new, _tally_corpus(old, new, corpus))
    result = run_isolated(job, [old, new], SEARCH_SIZE, slow=True)
    pair_of.cache_clear()  # In this process, the pair would keep an engine's child alive.
    if corpus is None:
        return result
    return replace(result, notices=[*result.notices, *corpus.notices])


def vocabularies(old: TokenizerHandle, new: TokenizerHandle) -> Vocabularies:
    """Return the pieces that were removed, added or renumbered."""
    return pair_of(old, new).vocabularies


def _tally_corpus(old: TokenizerHandle, new: TokenizerHandle, corpus: Corpus) -> Tally:
    tally = Tally()
    job = partial(_compare_batch, old, new)
    for part in map_batches(job, corpus.batches(), [old, new], corpus.scheduler):
        tally.add(part)
    return tally


# The jobs below may run in a worker process, so they take handles, which can be pickled.


def _compare_batch(old: TokenizerHandle, new: TokenizerHandle, batch: Batch) -> Tally:
    return compare_batch(pair_of(old, new), batch)


def _diff_on_probes(old: TokenizerHandle, new: TokenizerHandle) -> Diff:
    pair = pair_of(old, new)
    causes, texts_tried = search_causes(pair)
    result = report.build_diff(pair, old, new, causes, Tally())
    if causes or pair.complete:
        return result
    notice = f"They cannot be proven equal, and agreed on {texts_tried:,} texts."
    return replace(result, notices=[*result.notices, notice])


def _diff_on_samples(old: TokenizerHandle, new: TokenizerHandle, tally: Tally) -> Diff:
    """Find the witnesses among the short documents that the corpus comparison kept."""
    pair = pair_of(old, new)
    found = search_causes(pair, tally.all_samples()).causes
    causes, counts = report.match_counts_to_causes(found, tally)
    return report.build_diff(pair, old, new, causes, counts)
