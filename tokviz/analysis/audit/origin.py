"""Tell whether a tokenizer wrote some ids, by decoding them and encoding the text again.

A tokenizer gives each text one sequence of ids. Foreign ids decode to pieces that it would have
merged or cut otherwise, so they do not come back. A few that it did write fail too, and are
forgiven: at the edge of a sample, beside white space, where a prompt was encoded apart, and in a
word that a model spelled out.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from tokviz.analysis.audit.id_table import ABSENT, BLANK, CONTROL, UNKNOWN, IdTable, id_table
from tokviz.corpus.shards import Shard
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.text import Ints, Mask
from tokviz.runtime.errors import native_errors

SAMPLE_TOKENS = 256
STRETCH = 64
"""Agreement is the share of stretches of so many tokens that come back."""

_LOW_AGREEMENT, _HIGH_AGREEMENT = 0.7, 0.95
FEW_MISMATCHES, _MANY_MISMATCHES, _FAR_MORE = 3, 5, 10
_LONGEST_FORGIVEN = 6
"""The tokens of about one word."""
_SHORTEST_SPELLED = 3
_FOREIGN_SHARE, _FOREIGN_IDS = 0.1, 10
"""Ids out of range count against the tokenizer if they are this common, or this many distinct."""

Verdict = Literal["yes", "no", "some", "unknown"]


class Agreement(NamedTuple):
    stretches: int
    intact: int
    mismatches: int
    shuffled_mismatches: int = 0
    """The mismatches of the same ids in a random order. If few too, the test shows nothing."""

    @property
    def share(self) -> float:
        return self.intact / self.stretches if self.stretches else 0.0

    @property
    def is_like_noise(self) -> bool:
        return 2 * self.mismatches >= self.shuffled_mismatches

    @property
    def verdict(self) -> Verdict:
        own, shuffled = self.mismatches, self.shuffled_mismatches
        if self.share < _LOW_AGREEMENT:
            return "no" if own >= FEW_MISMATCHES else "unknown"
        if shuffled >= max(_MANY_MISMATCHES, _FAR_MORE * own):
            return "yes"
        is_noise = own >= _MANY_MISMATCHES and self.is_like_noise
        return "no" if is_noise and self.share < _HIGH_AGREEMENT else "unknown"


class SampledFile(NamedTuple):
    """A file of stored ids, and how well a sample of it agrees with each tokenizer."""

    shard: Shard | None
    is_too_narrow: bool
    """Whether it is a shard whose integer type cannot hold the tokenizer's highest id."""
    own: Agreement
    others: Mapping[str, Agreement]
    """By the name of each candidate."""


def pooled(files: Sequence[Agreement]) -> tuple[float, Verdict]:
    """Return the agreement over several files, and what holds of them all."""
    verdicts = {file.verdict for file in files}
    share = sum(file.intact for file in files) / max(sum(file.stretches for file in files), 1)
    if "no" in verdicts:
        return share, "no" if len(verdicts) == 1 else "some"
    return share, "yes" if "yes" in verdicts else "unknown"


def measure(handle: TokenizerHandle, samples: Sequence[Ints]) -> Agreement:
    table, shuffle = id_table(handle, None), np.random.default_rng(0).permutation
    with native_errors(f"{handle.origin}: the tokenizer failed on the decoded ids"):
        shuffled = _agreement(table, [shuffle(ids) for ids in samples])
        return _agreement(table, samples)._replace(shuffled_mismatches=shuffled.mismatches)


def _agreement(table: IdTable, samples: Sequence[Ints]) -> Agreement:
    all_ids = np.concatenate([np.empty(0, np.int64), *samples])
    absent = all_ids[table.has(all_ids, ABSENT)]
    are_common = len(absent) > _FOREIGN_SHARE * len(all_ids)
    is_foreign = are_common or len(np.unique(absent)) >= _FOREIGN_IDS
    failed = []
    for ids in samples:
        has_text = ~table.has(ids, ABSENT | CONTROL | UNKNOWN)
        mismatches = table.has(ids, ABSENT) & is_foreign
        edges = np.flatnonzero(np.diff(has_text, prepend=False, append=False))
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            mismatches[start:stop] = _mismatches(table, ids[start:stop].tolist())
        failed.append(mismatches[has_text | mismatches])
    is_mismatch = np.concatenate([np.empty(0, bool), *failed])
    stretches = np.split(is_mismatch, range(STRETCH, len(is_mismatch), STRETCH))
    intact = [not stretch.any() for stretch in stretches if len(stretch)]
    return Agreement(len(intact), sum(intact), int(is_mismatch.sum()))


def _mismatches(table: IdTable, ids: list[int]) -> Mask:
    """Mark the first token of each run that does not come back, unless it is forgiven."""
    found = np.zeros(len(ids), bool)
    again = table.view.encode(table.view.decode(ids, keep_specials=True), specials=False).tolist()
    if again == ids:
        return found
    blank, blank_again = (table.has(np.array(side, int), BLANK).tolist() for side in (ids, again))
    start = other_start = 0
    for block in Levenshtein.opcodes(ids, again).as_matching_blocks():
        length = block.a - start
        if length or block.b > other_start:
            is_at_an_edge = start == 0 or block.a == len(ids)
            are_spaces = blank[max(start - 2, 0) : block.a] + blank_again[other_start : block.b]
            is_long = length > _LONGEST_FORGIVEN and not all(blank[start : block.a])
            is_forgiven = not is_long and (is_at_an_edge or any(are_spaces))
            if not (is_forgiven or _is_spelled_out(table, ids[start : block.a])):
                found[min(start, len(ids) - 1)] = True
        start, other_start = block.a + block.size, block.b + block.size
    return found


def _is_spelled_out(table: IdTable, ids: list[int]) -> bool:
    """Tell whether some ids are one word in single bytes."""
    word = table.spell(np.array(ids, np.int64))[0]
    return (
        len(word) == len(ids) > _SHORTEST_SPELLED
        and word.strip().decode(errors="replace").isalpha()
    )
