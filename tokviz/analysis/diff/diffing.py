"""Compare two tokenizers, on generated probes or on the user's documents: the entry point."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from tokviz.analysis.diff import report
from tokviz.analysis.diff.changes.sentences import describe
from tokviz.analysis.diff.corpus_comparison import compare_batch
from tokviz.analysis.diff.folder import own_files
from tokviz.analysis.diff.folder.folders import ModelFolder
from tokviz.analysis.diff.folder.loading import byte_order_marks
from tokviz.analysis.diff.folder.reporting import ConfigReport, compare_config, with_folders
from tokviz.analysis.diff.folder.text_witness import FolderPair
from tokviz.analysis.diff.pair import TokenizerPair, pair_of
from tokviz.analysis.diff.result import Allowances, Diff
from tokviz.analysis.diff.search import search_causes
from tokviz.analysis.diff.tally import Tally
from tokviz.analysis.diff.vocabularies import Vocabularies
from tokviz.corpus.batch import Batch
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.formats.corpus_encoding.encoder import forget_encoders
from tokviz.loading.handle import TokenizerHandle, file_view
from tokviz.loading.isolation import run_isolated
from tokviz.model.readings import as_spelled
from tokviz.runtime import limits
from tokviz.runtime.notices import Notice

SEARCH_SIZE = 8 * limits.MB
"""The search gets as much time as a text of this size."""
_NOT_PROVEN = "not-proven"


def diff(
    old: TokenizerHandle,
    new: TokenizerHandle,
    corpus: Corpus | None = None,
    allowances: Allowances | None = None,
) -> Diff:
    """Find where and why two tokenizers and their folders differ.

    A corpus takes the place of the probe texts. A single text also takes that of conversations.
    """
    sides = _Sides(old, new, allowances or Allowances())
    try:
        tallies = (None, None) if corpus is None else _tally_corpus(sides, corpus)
        job = partial(_compare, sides, *tallies)
        result, config = run_isolated(job, [old, new], SEARCH_SIZE, slow=True)
        if config:
            only_texts = corpus is not None and corpus.text is not None
            result = with_folders(result, config, sides.folders, [old, new], only_texts)
        if result.causes:  # The probes agreed, but a type, a setting or a file shows a difference.
            result = replace(result, notices=[n for n in result.notices if n.code != _NOT_PROVEN])
    finally:  # In this process, the pairs would keep an engine's child alive.
        pair_of.cache_clear()
        _folders_of.cache_clear()
        forget_encoders()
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

    def files(self) -> "_Sides | None":
        """Return the two folders' own files, unless comparing those would add nothing."""
        both = self.old, self.new
        if not any(side.file_info for side in both) or not all(map(own_files.has_own_file, both)):
            return None
        if self.pair().unrelated:
            return None
        return self._replace(old=file_view(self.old), new=file_view(self.new))


@lru_cache(maxsize=1)
def _folders_of(sides: _Sides) -> FolderPair:
    old, new = ModelFolder.of(sides.old), ModelFolder.of(sides.new)
    return FolderPair(old, new, sides.allowances.ids_only)


def _tally_corpus(sides: _Sides, corpus: Corpus) -> tuple[Tally, Tally]:
    """Count the documents that differ between the two, and between their own files."""
    tally, in_files = Tally(), Tally()
    job = partial(_compare_batch, sides, corpus.size())
    for parts in map_batches(job, corpus.batches(), [sides.old, sides.new], corpus.scheduler):
        tally.add(parts[0])
        in_files.add(parts[1])
    return tally, in_files


def _compare_batch(sides: _Sides, corpus_bytes: int, batch: Batch) -> tuple[Tally, Tally]:
    tally, files = compare_batch(sides.pair(), sides.folders(), batch, corpus_bytes), sides.files()
    if files and _can_add(sides, files, found_enough=bool(tally.documents)):
        return tally, compare_batch(files.pair(), None, batch, corpus_bytes)
    return tally, Tally()


def _can_add(sides: _Sides, files: _Sides, found_enough: bool) -> bool:
    """Tell whether running texts through the files is worth its time.

    It is not if they have only the folders' changes, and `found_enough` texts for those already.
    """
    pairs = sides.pair(), files.pair()
    ours, theirs = ({describe(change, as_spelled) for change in pair.changes} for pair in pairs)
    return not pairs[1].identical and not (found_enough and pairs[1].complete and theirs <= ours)


def _compare(
    sides: _Sides, tally: Tally | None, in_files: Tally | None
) -> tuple[Diff, ConfigReport | None]:
    """Compare the tokenizers, and unless they are unrelated, their own files and config files."""
    result = _diff_on_probes(sides) if tally is None else _diff_on_samples(sides, tally)
    if sides.pair().unrelated:
        return result, None
    config, files = compare_config(sides.folders(), tally), sides.files()
    if files is None:
        return own_files.without_repeats(result, config.repeated), config
    has_witnesses = all(change.exercised for change in result.changes if change.stage)
    if in_files is None and _can_add(sides, files, has_witnesses):
        of_files = _diff_on_probes(files)
    else:
        of_files = _diff_on_samples(files, in_files or Tally())
    old, new = sides.folders().old.file_name, sides.folders().new.file_name
    name = new if old == new else f"{new} in place of {old}"
    return own_files.with_own_files(result, of_files, config.repeated, sides.pair(), name), config


def _diff_on_probes(sides: _Sides) -> Diff:
    pair = sides.pair()
    search = search_causes(pair)
    result = report.build_diff(pair, sides.old, sides.new, search.causes, Tally(), sides.allowances)
    if search.causes or pair.complete or pair.identical:
        return result
    notice = f"They cannot be proven equal, and agreed on {search.texts_tried:,} texts."
    if pair.proof.obstacle:
        notice += f" What stands in the way: {pair.proof.obstacle}."
    return replace(result, notices=[*result.notices, Notice(_NOT_PROVEN, notice)])


def _diff_on_samples(sides: _Sides, tally: Tally) -> Diff:
    """Find the witnesses among the short documents that the corpus comparison kept."""
    pair = sides.pair()
    found = search_causes(pair, tally.all_samples()).causes
    causes, counts = report.match_counts_to_causes(found, tally)
    return report.build_diff(pair, sides.old, sides.new, causes, counts, sides.allowances)
