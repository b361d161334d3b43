"""Tell from stored ids how many bytes each has.

An id is far below 2^32, so in a wide integer the upper half is zero or nearly so:

>>> ids = np.arange(100, 200)
>>> [likely_width(ids.astype(dtype).tobytes()) for dtype in ("<u2", "<u4", "<i8")]
[2, 4, 8]
>>> likely_width(bytes(64)) is None
True
"""

import numpy as np

_LEAST_BYTES = 16
_LARGEST_UPPER_HALF = 3
"""Of a 32-bit id in a vocabulary of 262,144."""
_NEARLY_ALL, _MANY = 0.9, 0.6


def likely_width(data: bytes, vocabulary: int = 0) -> int | None:
    """Return 2, 4 or 8 for little-endian ids, or None if they would read as well at two widths."""
    if len(data) < _LEAST_BYTES:
        return None
    words = np.frombuffer(data, "<i4", len(data) // 8 * 2)
    lower, upper = (np.isin(words[half::2], (0, -1)).mean() for half in (0, 1))
    if upper >= _NEARLY_ALL and lower <= _MANY:
        return 8
    halves = np.frombuffer(data, "<u2", len(data) // 4 * 2)
    largest = max(_LARGEST_UPPER_HALF, vocabulary >> 16)
    lower, upper = ((halves[half::2] <= largest).mean() for half in (0, 1))
    if upper >= _NEARLY_ALL and lower <= _MANY:
        return 4
    return None if upper > _MANY else 2
