"""Lay out a long text by its distinct words alone."""

import re
from collections.abc import Callable

import numpy as np

from tokviz.model.spans import TokenSpans, reorder_runs

_BEFORE_A_SPACE = re.compile(r"(?<=\S)(?=[ \n])")


def spans_by_distinct_words(
    text: str, encode_with_spans: Callable[[str], TokenSpans]
) -> TokenSpans | None:
    """A guess, right if its ids are the native ones: no word may depend on its neighbours.
    None if too few words repeat, or if a token lies across two."""
    first, *rest = _BEFORE_A_SPACE.split(text)
    last = rest.pop() if rest else ""
    numbers = {word: number for number, word in enumerate(dict.fromkeys(rest), 1)}
    distinct = [first, *numbers, last]  # The two ends stay where they are.
    if 4 * sum(map(len, distinct)) > 3 * len(text):
        return None
    once = encode_with_spans("".join(distinct))
    sizes = np.array([len(word.encode()) for word in distinct], np.int64)
    edges = np.cumsum(sizes) - sizes
    home = np.searchsorted(edges, once.start, "right") - 1
    if (once.end > (edges + sizes)[home]).any():
        return None
    order = np.array([0, *map(numbers.__getitem__, rest), len(distinct) - 1])
    counts = np.bincount(home, minlength=len(distinct))
    tokens = reorder_runs(counts, order)
    shift = np.repeat(np.cumsum(sizes[order]) - sizes[order] - edges[order], counts[order])
    start, end = once.start[tokens] + shift, once.end[tokens] + shift
    return TokenSpans(
        once.pieces, once.index[tokens], start, end, once.status[reorder_runs(sizes, order)]
    )
