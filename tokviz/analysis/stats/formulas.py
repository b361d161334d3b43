"""The statistics, on plain arrays."""

import numpy as np
from numpy.typing import NDArray

from tokviz.model.text import Ints

ALPHA = 2.5
RESAMPLES = 1000


def gini(values: NDArray[np.float64]) -> float | None:
    """The mean difference between two values, over twice their mean."""
    if not values.any():
        return None
    ranks = 2 * np.arange(1, len(values) + 1) - len(values) - 1
    return float(ranks @ np.sort(values) / (len(values) * values.sum()))


def renyi_efficiency(uses: Ints, size: int) -> float | None:
    if size < 2 or not len(uses):
        return None
    shares = uses / uses.sum()
    return float(np.log((shares**ALPHA).sum()) / (1 - ALPHA) / np.log(size))


def resampled_totals(lengths: Ints) -> NDArray[np.float64]:
    """For columns of per-line counts, their totals in each resample of the lines."""
    random, lines = np.random.default_rng(0), len(lengths)
    draws = (
        np.bincount(random.integers(lines, size=lines), minlength=lines) for _ in range(RESAMPLES)
    )
    columns = lengths.astype(np.float64)
    return np.array([weights @ columns for weights in draws])


def interval(
    numerators: NDArray[np.float64], denominators: NDArray[np.float64]
) -> list[float] | None:
    """The middle 95% of their ratios."""
    if not denominators.all():
        return None
    bounds: list[float] = np.percentile(numerators / denominators, [2.5, 97.5]).tolist()
    return bounds
