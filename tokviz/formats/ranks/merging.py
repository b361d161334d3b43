"""The list of merges that a table of ranks amounts to.

BPE by rank joins the neighbours whose result has the lowest rank, whichever two they are. Yet each
piece is only ever made from one pair. While two neighbours form, no merge crosses their outer
edges, so they form just as they would with no text around them. That pair is thus the last one that
is left when the piece's own bytes are merged.

>>> ranks = {b"a": 0, b"b": 1, b"c": 2, b"bc": 3, b"ab": 4, b"abc": 5, b"cca": 6}
>>> merges_of(ranks)
[(b'b', b'c'), (b'a', b'b'), (b'a', b'bc')]

`ab` + `c` never meet, and nothing makes `cca`: tiktoken gives that only for a whole pre-token.
"""

from collections.abc import Callable, Mapping
from itertools import repeat
from operator import add

_NO_RANK = 2**63
_BYTES = [bytes([byte]) for byte in range(256)]


def merges_of(ranks: Mapping[bytes, int]) -> list[tuple[bytes, bytes]]:
    """Return the pair that makes each piece, where one does, in the order of the ranks."""
    pieces = sorted(ranks, key=ranks.__getitem__)
    ends = (_merged_to_two(piece, ranks.get) for piece in pieces)
    return [(parts[0], parts[1]) for parts in ends if len(parts) == 2]


def _merged_to_two(piece: bytes, rank_of: Callable[[bytes, int], int]) -> list[bytes]:
    """Merge a piece's bytes by rank, until two parts are left or no neighbours have a rank."""
    parts = [_BYTES[byte] for byte in piece]
    ranks = [*map(rank_of, map(add, parts, parts[1:]), repeat(_NO_RANK))]
    while len(ranks) > 1 and (lowest := min(ranks)) != _NO_RANK:
        at = ranks.index(lowest)
        parts[at] += parts.pop(at + 1)
        del ranks[at]
        if at:
            ranks[at - 1] = rank_of(parts[at - 1] + parts[at], _NO_RANK)
        if at < len(ranks):
            ranks[at] = rank_of(parts[at] + parts[at + 1], _NO_RANK)
    return parts
