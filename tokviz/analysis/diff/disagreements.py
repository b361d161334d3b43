"""Find the stretches of one text on which several tokenizations of it disagree.

A stretch reaches from one cut that all sides make to the next. For `in| 2024| it` against
`in| 20|24| it`, the stretches are "in", " 2024" and " it", and the sides disagree on the second.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tokviz.model.spans import ByteStatus, TokenSpans, covered
from tokviz.model.text import Ints, Mask
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.wording import counted

_NO_TOKEN = -1
_FEWEST_OTHER_IDS = 3
"""Fewer tokens with another id can be the whole of a short text, and prove nothing."""


@dataclass(frozen=True)
class Comparison:
    """The byte spans that are tokenized differently. No token of any side crosses their edges."""

    start: Ints
    end: Ints
    summary: str
    unrelated: bool = False
    """Whether some two sides have different vocabularies, as far as this text shows."""


def compare(results: Sequence[Tokenization]) -> Comparison:
    """Find where any two sides cut the text elsewhere, or lose other bytes.

    Sides that share most of their ids are versions of one vocabulary, and also disagree where an
    id differs.
    """
    if len(results) < 2:
        nothing = np.empty(0, np.int64)
        return Comparison(nothing, nothing, "")
    all_spans = [result.spans for result in results]
    size = len(all_spans[0].status)

    byte_differs = np.zeros(size, bool)
    unrelated = False
    for a, b in combinations(map(_TokensByByte.of, all_spans), 2):
        byte_differs |= a.cuts_or_loses_unlike(b)
        both_start = (a.ids != _NO_TOKEN) & (b.ids != _NO_TOKEN)
        other_id = both_start & (a.ids != b.ids)
        other_ids = np.count_nonzero(other_id)
        if 2 * other_ids < np.count_nonzero(both_start):
            byte_differs |= other_id
        elif other_ids >= _FEWEST_OTHER_IDS:
            unrelated = True

    inside_a_token = np.zeros(size + 1, bool)
    for spans in all_spans:
        inside_a_token |= covered(np.minimum(spans.start + 1, spans.end), spans.end, size + 1)
    shared_cuts = np.flatnonzero(~inside_a_token)

    differing_bytes_before = np.concatenate([[0], np.cumsum(byte_differs)])
    stretch_differs = np.diff(differing_bytes_before[shared_cuts]) > 0
    start, end = shared_cuts[:-1][stretch_differs], shared_cuts[1:][stretch_differs]

    if len(start):
        summary = counted(len(start), "disagreement")
    elif all(np.array_equal(all_spans[0].ids, spans.ids) for spans in all_spans[1:]):
        summary = "Same ids"
    else:
        summary = "Same cuts, different ids"
    return Comparison(start, end, summary, unrelated)


class _TokensByByte(NamedTuple):
    """One tokenization, as columns with an entry for each byte of the text."""

    status: np.ndarray
    tokens_starting: Ints
    ids: Ints
    """The id of a token that starts at the byte, or `_NO_TOKEN`."""
    is_separator: Mask
    at_separator: Mask
    """Whether a cut before this byte touches a separator, which is a discarded space."""

    @classmethod
    def of(cls, spans: TokenSpans) -> "_TokensByByte":
        size = len(spans.status)
        start = spans.start[~spans.inserted]
        tokens_starting = np.bincount(start, minlength=size).astype(np.int32)
        ids = np.full(size, _NO_TOKEN, np.int64)
        ids[start] = spans.ids[~spans.inserted]
        is_separator = spans.status == ByteStatus.SEPARATOR
        at_separator = is_separator.copy()
        at_separator[1:] |= is_separator[:-1]
        return cls(spans.status, tokens_starting, ids, is_separator, at_separator)

    def cuts_or_loses_unlike(self, other: "_TokensByByte") -> Mask:
        # A side that discards a space has no say in which word the space belongs to.
        other_cut = self.tokens_starting != other.tokens_starting
        differs: Mask = other_cut & ~(self.at_separator | other.at_separator)
        differs |= (self.status != other.status) & ~(self.is_separator | other.is_separator)
        return differs
