"""A table with a number for each code point, which is worked out when a text first has it."""

import sys
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from tokviz.model.text import Ints


class CharacterTable:
    """
    >>> table = CharacterTable(lambda characters: [1 + c.isupper() for c in characters])
    >>> table[np.array([*map(ord, "aBa")])].tolist()
    [1, 2, 1]
    """

    def __init__(self, classify: Callable[[list[str]], Sequence[int] | Ints]) -> None:
        """`classify` gives each character a number from 1 to 255."""
        self._classify = classify
        self._values = np.zeros(sys.maxunicode + 1, np.uint8)

    def __getitem__(self, points: Ints) -> NDArray[np.uint8]:
        values: NDArray[np.uint8] = self._values.take(points)
        if not values.all():
            new = np.flatnonzero(np.bincount(points[values == 0]))
            self._values[new] = self._classify([*map(chr, new.tolist())])
            values = self._values.take(points)
        return values
