"""Find the spans of a long text quickly, by working on each distinct word only once.

This tokenizer makes a token of each word with the space before it, and tells what it is given:

>>> from tokviz.model.piece import Piece
>>> from tokviz.model.spans import end_to_end
>>> def encode_with_spans(text):
...     print(repr(text))
...     words = re.findall(" ?[a-z]+", text)
...     pieces = [Piece(len(word), word, word.encode()) for word in words]
...     return end_to_end(pieces, np.arange(len(words)), np.array([len(word) for word in words]))
>>> spans = spans_by_distinct_words("a bb bb bb c", encode_with_spans)
'a bb c'

The span of " bb" is then copied to each place where that word stands:

>>> spans.start.tolist(), spans.end.tolist()
([0, 1, 4, 7, 10], [1, 4, 7, 10, 12])
"""

import re
from collections.abc import Callable

import numpy as np

from tokviz.model.spans import TokenSpans, reorder_runs

_BEFORE_A_SPACE = re.compile(r"(?<=\S)(?=[ \n])")
_LARGEST_DISTINCT_SHARE = 0.75
"""Distinct words that make up more of the text than this save too little."""


def spans_by_distinct_words(
    text: str, encode_with_spans: Callable[[str], TokenSpans]
) -> TokenSpans | None:
    """Guess the text's spans from those of its distinct words.

    The guess assumes that no word's tokens depend on the words beside it, so the caller must check
    that its ids are the native ones. Return None if too few words repeat, or if a token lies
    across two.
    """
    # The first and the last word stay where they are, since a tokenizer can treat the ends apart.
    first, *middle = _BEFORE_A_SPACE.split(text)
    last = middle.pop() if middle else ""
    numbers = {word: number for number, word in enumerate(dict.fromkeys(middle), 1)}
    distinct = [first, *numbers, last]
    if sum(map(len, distinct)) > _LARGEST_DISTINCT_SHARE * len(text):
        return None

    short = encode_with_spans("".join(distinct))
    word_sizes = np.array([len(word.encode()) for word in distinct], np.int64)
    word_ends = np.cumsum(word_sizes)
    word_starts = word_ends - word_sizes
    word_of_token = np.searchsorted(word_starts, short.start, "right") - 1
    if (short.end > word_ends[word_of_token]).any():
        return None

    # For each word of the text: its number in `distinct`, and how far its spans must move.
    order = np.array([0, *map(numbers.__getitem__, middle), len(distinct) - 1])
    moves = np.cumsum(word_sizes[order]) - word_ends[order]
    token_counts = np.bincount(word_of_token, minlength=len(distinct))
    tokens = reorder_runs(token_counts, order)
    shift = np.repeat(moves, token_counts[order])
    return TokenSpans(
        short.pieces,
        short.index[tokens],
        short.start[tokens] + shift,
        short.end[tokens] + shift,
        short.status[reorder_runs(word_sizes, order)],
    )
