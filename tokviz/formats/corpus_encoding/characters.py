"""A table with a number for each code point, which is worked out when a text first has it."""

import sys
from collections.abc import Callable, Sequence
from weakref import WeakMethod

import numpy as np
from numpy.typing import NDArray

from tokviz.model.text import Ints


class CharacterTable:
    """
    >>> class Cases:
    ...     def classify(self, characters):
    ...         return [1 + character.isupper() for character in characters]
    >>> table = CharacterTable((cases := Cases()).classify)
    >>> table[np.array([*map(ord, "aBa")])].tolist()
    [1, 2, 1]
    """

    def __init__(self, classify: Callable[[list[str]], Sequence[int] | Ints]) -> None:
        """`classify` is a method of the table's owner. It gives a number from 1 to 255 to each."""
        self._classify = WeakMethod(classify)  # Without a cycle, the owner's caches go at once.
        self._values = np.zeros(sys.maxunicode + 1, np.uint8)

    def __getitem__(self, points: Ints) -> NDArray[np.uint8]:
        values: NDArray[np.uint8] = self._values.take(points)
        if not values.all():
            new = np.flatnonzero(np.bincount(points[values == 0]))
            classify = self._classify()
            assert classify
            self._values[new] = classify([*map(chr, new.tolist())])
            values = self._values.take(points)
        return values
