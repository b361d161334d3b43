"""The formulas of the statistics, on plain arrays.

Gini measures how unequal the costs of languages are. Of two languages that cost 1 and 3 tokens,
the four ordered pairs differ by 0, 2, 2 and 0. That is 1 on average, over twice the mean of 2:

>>> gini(np.array([1.0, 3.0]))
0.25

Rényi efficiency measures how evenly ids are used. Four ids that are used alike carry 2 bits. That
is all that a vocabulary of 4 can carry, and half of what one of 16 can:

>>> uses = np.array([5, 5, 5, 5])
>>> round(renyi_efficiency(uses, 4), 6), round(renyi_efficiency(uses, 16), 6)
(1.0, 0.5)

A ratio of two tokenizers' totals gets its interval from a paired bootstrap. Here one tokenizer
gives two lines 2 and 6 tokens, and the other 2 and 2. A resample has the first line twice (4 / 4),
both lines (8 / 4), or the second twice (12 / 4):

>>> totals = resampled_totals(np.array([[2, 2], [6, 2]]))
>>> ratio_interval(totals[:, 0], totals[:, 1])
[1.0, 3.0]
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tokviz.model.text import Ints

_RENYI_ALPHA = 2.5
_RESAMPLES = 1000
_MIDDLE_95_PERCENT = [2.5, 97.5]


def gini(values: NDArray[np.float64]) -> float | None:
    """Return the mean difference between two values, over twice their mean. None if all are 0."""
    if not values.any():
        return None
    count = len(values)
    # Over all pairs, a value is added for each one below it and subtracted for each one above.
    below = np.arange(count)
    above = count - 1 - below
    return float((below - above) @ np.sort(values) / (count * values.sum()))


def percentile(documents_by_length: Mapping[int, int], percent: int) -> int:
    """Return the least length that so many percent of the documents do not exceed.

    This is the percentile by nearest rank, so it is always some document's length.

    >>> [percentile({3: 9, 40: 1}, percent) for percent in (0, 50, 90, 95, 100)]
    [3, 3, 3, 40, 40]
    """
    lengths = sorted(documents_by_length)
    reached = np.cumsum([documents_by_length[length] for length in lengths])
    return lengths[int(np.searchsorted(100 * reached, percent * reached[-1]))]


def renyi_efficiency(uses: Ints, vocab_size: int) -> float | None:
    """Return the Rényi entropy of the ids' counts, over the most that `vocab_size` ids can have.

    None without tokens, or with fewer than two ids.
    """
    if vocab_size < 2 or not len(uses):
        return None
    shares = uses / uses.sum()
    entropy = np.log((shares**_RENYI_ALPHA).sum()) / (1 - _RENYI_ALPHA)
    return float(entropy / np.log(vocab_size))


def resampled_totals(lengths: Ints) -> NDArray[np.float64]:
    """Resample the rows with replacement many times, and return each resample's column totals.

    A row holds one line's token counts, so every column is resampled with the same lines. The seed
    is fixed, so that a run can be repeated.
    """
    random = np.random.default_rng(0)
    lines = len(lengths)
    columns = lengths.astype(np.float64)
    totals = []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(random.integers(lines, size=lines), minlength=lines)
        totals.append(times_drawn @ columns)
    return np.array(totals)


def ratio_interval(
    numerators: NDArray[np.float64], denominators: NDArray[np.float64]
) -> list[float] | None:
    """Return the bounds of the middle 95% of the ratios. None if a denominator is 0."""
    if not denominators.all():
        return None
    bounds: list[float] = np.percentile(numerators / denominators, _MIDDLE_95_PERCENT).tolist()
    return bounds
