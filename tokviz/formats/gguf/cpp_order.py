"""Two orders that llama.cpp leaves to the C++ library, as GNU's libstdc++ gives them.

Its sort is not stable, so of many added tokens of one length, any can be matched first:

>>> sort_order([5] * 3), sort_order([5] * 17)[:6]
([0, 1, 2], [8, 16, 15, 14, 13, 12])
"""

from collections.abc import Sequence

import numpy as np

_LEFT_TO_INSERTION_SORT = 16
_BUCKET_COUNTS = [13, 29, 59, 127, 257, 541, 1109, 2357, 5087, 10273, 20753, 42043, 85229]
_BUCKET_COUNTS += [172933, 351061, 712697, 1447153, 2938679]
_SEED, _FACTOR, _WORD = 0xC70F6907, 0xC6A4A7935BD1E995, 2**64 - 1


def sort_order(keys: Sequence[int]) -> list[int]:
    """Return the indices as `std::sort` orders them: by quicksort, then by an insertion sort."""
    order = list(range(len(keys)))

    def less(a: int, b: int) -> bool:
        return keys[order[a]] < keys[order[b]]

    pending = [(0, len(keys), 2 * (len(keys).bit_length() - 1))]
    while pending:
        first, last, depth = pending.pop()
        if last - first <= _LEFT_TO_INSERTION_SORT or not depth:
            continue
        a, b, c = first + 1, (first + last) // 2, last - 1
        if less(a, b):
            median = b if less(b, c) else c if less(a, c) else a
        else:
            median = a if less(a, c) else c if less(b, c) else b
        order[first], order[median] = order[median], order[first]
        low, high = first + 1, last - 1
        while True:
            while less(low, first):
                low += 1
            while less(first, high):
                high -= 1
            if low >= high:
                break
            order[low], order[high] = order[high], order[low]
            low, high = low + 1, high - 1
        pending += [(first, low, depth - 1), (low, last, depth - 1)]
    return sorted(order, key=keys.__getitem__)


def hash_map_order(strings: Sequence[bytes]) -> list[int]:
    """Return the indices in the order of a `std::unordered_map` that got these keys one by one.

    A key goes to the front of its bucket, and a bucket that was empty to the front of all. A full
    map puts its keys into more buckets, in the order that they have by then.
    """
    hashes = np.array([_murmur(string) for string in strings], np.uint64)
    order = np.empty(0, np.int64)
    for count in _BUCKET_COUNTS:
        order = np.append(order, np.arange(len(order), min(count, len(strings))))
        buckets = hashes[order] % np.uint64(count)
        _, opened, bucket = np.unique(buckets, return_index=True, return_inverse=True)
        order = order[np.argsort(opened[bucket], kind="stable")[::-1]]
        if len(order) == len(strings):
            break
    indices: list[int] = order.tolist()
    return indices


def _murmur(data: bytes) -> int:
    """Return `std::hash` of a string, on a 64-bit machine."""
    state = _SEED ^ (len(data) * _FACTOR & _WORD)
    for at in range(0, len(data), 8):
        word = int.from_bytes(data[at : at + 8], "little")
        if at + 8 <= len(data):
            word = word * _FACTOR & _WORD
            word = (word ^ word >> 47) * _FACTOR & _WORD
        state = (state ^ word) * _FACTOR & _WORD
    state = (state ^ state >> 47) * _FACTOR & _WORD
    return state ^ state >> 47
