"""Where several tokenizations of one text disagree."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tokviz.model.spans import ByteStatus, TokenSpans, covered
from tokviz.model.text import Ints, Mask
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.wording import counted


@dataclass(frozen=True)
class Comparison:
    start: Ints
    end: Ints
    """The byte spans that are tokenized differently. No token of any side crosses their edges."""
    summary: str


def compare(results: Sequence[Tokenization]) -> Comparison:
    """Two sides disagree where they cut elsewhere or lose other bytes. Sides that share most of
    their ids are versions of one vocabulary, and also disagree where an id differs."""
    nothing = np.empty(0, np.int64)
    if len(results) < 2:
        return Comparison(nothing, nothing, "")
    all_spans = [result.spans for result in results]
    size = len(all_spans[0].status)
    differs, crossed = np.zeros(size, bool), np.zeros(size + 1, bool)
    for a, b in combinations(map(_Side, all_spans), 2):
        differs |= a.differs_from(b)
    for spans in all_spans:
        crossed |= covered(np.minimum(spans.start + 1, spans.end), spans.end, size + 1)
    edges = np.flatnonzero(~crossed)
    regions = np.diff(np.concatenate([[0], np.cumsum(differs)])[edges]) > 0
    start, end = edges[:-1][regions], edges[1:][regions]

    if len(start):
        summary = counted(len(start), "disagreement")
    elif all(np.array_equal(all_spans[0].ids, spans.ids) for spans in all_spans[1:]):
        summary = "Same ids"
    else:
        summary = "Same cuts, different ids"
    return Comparison(start, end, summary)


class _Side:
    """One tokenization, byte by byte."""

    def __init__(self, spans: TokenSpans) -> None:
        start = spans.start[~spans.inserted]
        self.status = spans.status
        self.starts = np.bincount(start, minlength=len(spans.status)).astype(np.int32)
        self.ids = np.full(len(spans.status), -1, np.int64)
        self.ids[start] = spans.ids[~spans.inserted]
        # A side that discards a space has no say in which neighbour the space belongs to.
        self.separator: Mask = spans.status == ByteStatus.SEPARATOR
        self.abstains = self.separator.copy()
        self.abstains[1:] |= self.separator[:-1]

    def differs_from(self, other: "_Side") -> Mask:
        differs: Mask = (self.starts != other.starts) & ~(self.abstains | other.abstains)
        differs |= (self.status != other.status) & ~(self.separator | other.separator)
        both = (self.ids >= 0) & (other.ids >= 0)
        renumbered = both & (self.ids != other.ids)
        if 2 * np.count_nonzero(renumbered) < np.count_nonzero(both):
            differs |= renumbered
        return differs
