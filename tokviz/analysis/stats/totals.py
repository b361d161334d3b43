"""The counts that workers return for a batch. Those of several batches add up."""

from collections import Counter
from dataclasses import dataclass, field
from heapq import nlargest

import numpy as np

from tokviz.model.text import Ints

KEPT_LENGTHS = 20_000
"""Up to so many documents of a group keep their token counts, for the bootstrap."""
KEPT_COSTLIEST = 5

TOKEN_TRAITS = ("unknown", "byte_fallback", "byte_piece", "single_character")
"""The kinds of token that are counted. Each has a rate in the result."""


def _no_ints() -> Ints:
    return np.empty(0, np.int64)


def histogram(ids: Ints, weights: Ints | None = None) -> tuple[Ints, Ints]:
    """Return the distinct ids in ascending order, and how often each occurs.

    >>> [column.tolist() for column in histogram(np.array([7, 10**9, 7]))]
    [[7, 1000000000], [2, 1]]
    """
    # Counting into an array is quicker than sorting, unless the array would be nearly empty.
    if ids.max(initial=0) > 20 * len(ids) + 1000:
        distinct, places = np.unique(ids, return_inverse=True)
        return distinct, np.bincount(places, weights).astype(np.int64)
    uses = np.bincount(ids, weights)
    return np.flatnonzero(uses), uses[uses > 0].astype(np.int64)


@dataclass
class TokenTotals:
    """What one tokenizer made of some documents."""

    counts: Counter[str] = field(default_factory=Counter)
    """Of `tokens`, `bytes_lost`, and the tokens with each of `TOKEN_TRAITS`."""
    ids: Ints = field(default_factory=_no_ints)
    """The distinct ids that occur, in ascending order."""
    uses: Ints = field(default_factory=_no_ints)
    """How often each of `ids` occurs."""
    lengths: Ints = field(default_factory=_no_ints)
    """The number of tokens of each document, up to `KEPT_LENGTHS` of them."""
    costliest: list[tuple[int, str]] = field(default_factory=list)
    """The documents with the most tokens: that number, and the start of the text."""
    documents_by_length: Counter[int] = field(default_factory=Counter)
    """How many documents have each number of tokens. It stays small: n distinct lengths take
    about n² / 2 tokens, so a billion tokens cannot have 45,000."""

    def add(self, other: "TokenTotals") -> None:
        """Add the totals of documents that follow these."""
        self.counts.update(other.counts)
        uses = np.concatenate([self.uses, other.uses])
        self.ids, self.uses = histogram(np.concatenate([self.ids, other.ids]), uses)
        room = KEPT_LENGTHS - len(self.lengths)
        self.lengths = np.concatenate([self.lengths, other.lengths[:room]])
        self.documents_by_length.update(other.documents_by_length)
        self.costliest = nlargest(KEPT_COSTLIEST, {*self.costliest, *other.costliest})


@dataclass
class GroupTotals:
    """The totals of one group of documents, such as a language."""

    text: Counter[str]
    """Counts of `documents`, `bytes`, `characters` and `words`. From the start of each batch only:
    `letters`, the `unspaced_letters` of scripts without spaces, and the `sample_lines` that are
    from tokviz's sample texts."""
    by_tokenizer: list[TokenTotals]

    def add(self, other: "GroupTotals") -> None:
        """Add the totals of documents that follow these."""
        self.text.update(other.text)
        for totals, more in zip(self.by_tokenizer, other.by_tokenizer, strict=True):
            totals.add(more)
