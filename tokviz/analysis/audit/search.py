"""Search the ids of many documents at once, in bounded memory however long a document is."""

import mmap
import sys
from collections.abc import Callable, Iterator

import numpy as np

from tokviz.model.text import Ints, Mask

WINDOW = 10_000_000
"""The most ids that are held at once. It is more than a part of a shard usually has."""
_PROBE, _SPARSE = 100_000, 300
"""A mask is sparse if, of its first `_PROBE` entries, at most one in `_SPARSE` is set."""


def windows(values: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each window of an array, after the position at which it starts."""
    for first in range(0, len(values), WINDOW):
        if first:
            _release(values)
        yield first, values[first : first + WINDOW]


def seek(ids: Ints, begin: Ints, end: Ints, step: int, is_wanted: Callable[[Ints], Mask]) -> Ints:
    """Walk from each `begin` towards its `end`, and return the first wanted position, or `end`.

    Most walks stop at once. The others look further ahead in each round, so rounds are few.

    >>> ids = np.array([7, 0, 0, 0, 0])
    >>> seek(ids, np.array([2, 4]), np.array([-1, 2]), -1, lambda at: ids[at] > 0).tolist()
    [0, 2]
    """
    at, walking, width = begin.copy(), np.flatnonzero(begin != end), 4
    walking = walking[~is_wanted(at[walking])]
    while len(walking):
        left = (end[walking] - at[walking])[:, None] * step
        ahead = at[walking, None] + step * np.minimum(np.arange(width), left - 1)
        stops = is_wanted(ahead) | (np.arange(width) >= left)
        has_stopped = stops.any(axis=1)
        at[walking] += step * np.where(has_stopped, stops.argmax(axis=1), width)
        walking = walking[~has_stopped & (left[:, 0] > width)]
        if width > WINDOW // 100:
            _release(ids)
        width = max(1, min(3 * width, WINDOW // 10 // max(len(walking), 1)))
    return at


def sparse_nonzero(mask: Mask) -> Ints:
    """Do as `np.flatnonzero` does. Testing eight entries at once halves its time if few are set."""
    if np.count_nonzero(mask[:_PROBE]) * _SPARSE > _PROBE:
        return np.flatnonzero(mask)
    whole = len(mask) // 8 * 8
    words = np.flatnonzero(mask[:whole].view(np.uint64) != 0)
    word, place = mask[:whole].reshape(-1, 8)[words].nonzero()
    return np.append(8 * words[word] + place, whole + np.flatnonzero(mask[whole:]))


def _release(values: object) -> None:
    """Give back the pages of a mapped file that were read. They load again when they are used."""
    while isinstance(values, np.ndarray):
        values = values.base
    if isinstance(values, mmap.mmap) and sys.platform != "win32":
        values.madvise(mmap.MADV_DONTNEED)
