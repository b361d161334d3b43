"""Count the distinct words of a corpus, so that each is tokenized only once.

A word keeps the space before it, and any longer run of white space after it:

>>> list(split_words(["one two\\n  three"]))
['one', ' two\\n ', ' three']
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

import numpy as np

from tokviz.corpus.batch import Batch
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import TokenizerHandle

MOST_CHARACTERS = 4_000_000
"""Pieces are learned from the commonest distinct words, up to this length in all."""
_LONGEST_WORD = 2_000
_SAMPLED = 30_000
_WORD = re.compile(rf" ?[^ ]{{1,{_LONGEST_WORD}}}(?: +(?= )| +$)?| +(?= )| ")


def split_words(texts: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(map(_WORD.findall, texts))


def count_words(corpus: Corpus, handle: TokenizerHandle, keep_all: bool = False) -> Counter[str]:
    """Count the words. Unless `keep_all` is set, the rarest go once they pass `MOST_CHARACTERS`."""
    counts: Counter[str] = Counter()
    characters = 0
    for found in map_batches(_count, corpus.batches(), [handle]):
        characters += sum(len(word) for word in found if word not in counts)
        counts.update(found)
        if characters > 8 * MOST_CHARACTERS and not keep_all:
            counts = _commonest(counts, characters := 4 * MOST_CHARACTERS)
    return counts if keep_all or characters <= MOST_CHARACTERS else _commonest(counts)


def sample(counts: Counter[str]) -> Counter[str]:
    """Return evenly spaced occurrences of the words, enough for a share in whole percent."""
    ends = np.cumsum([*counts.values()]) // max(1, counts.total() // _SAMPLED)
    taken = np.diff(ends, prepend=0).tolist()
    return Counter({word: count for word, count in zip(counts, taken, strict=True) if count})


def _count(batch: Batch) -> Counter[str]:
    return Counter(split_words(batch.texts))


def _commonest(counts: Counter[str], characters: int = MOST_CHARACTERS) -> Counter[str]:
    """Among equally rare words a hash chooses, so that no part of the corpus is preferred."""
    words = sorted(counts, key=lambda word: (-counts[word], zlib.crc32(word.encode())))
    ends = accumulate(map(len, words))
    return Counter({w: counts[w] for w, end in zip(words, ends, strict=True) if end <= characters})
