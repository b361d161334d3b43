"""Look up the text that yields a piece, its surface, and find pieces that overlap."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

from tokviz.model.backend import Backend
from tokviz.model.piece import Piece

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_CHARACTER_STARTS = [
    *[b"\xc3", b"\xd0", b"\xc2", b"\xe4", b"\xe0", b"\xe4\xb8", b"\xe2\x80", b"\xe0\xa4"],
    *[b"\xf0", b"\xf0\x9f", b"\xf0\xa0", b"\xf0\x9f\x98", b"\xf1"],
]
"""What can stand before a UTF-8 continuation byte."""
_CHARACTER_ENDS = [bytes([byte]) * n for n in (1, 2, 3) for byte in (0xA1, 0x80, 0x90, 0xBF)]
"""What can stand after an unfinished character."""
_PARTIAL_PIECES_KEPT = 4096


class OverlapIndex(NamedTuple):
    """Surfaces sorted by their starts and by their ends, to find overlaps by bisection."""

    forward: list[bytes]
    backward: list[bytes]
    """Each surface reversed."""

    @classmethod
    def of(cls, surfaces: Iterable[bytes]) -> "OverlapIndex":
        forward = sorted(surfaces)
        return cls(forward, sorted([surface[::-1] for surface in forward]))

    def overlaps(self, data: bytes, most: int) -> Iterator[bytes]:
        """Yield `data` extended by each surface that starts with its end, or ends with its start.

        For each length of overlap and each end, `most` surfaces are taken at most.
        """
        for outside in range(len(data)):
            overlap = len(data) - outside
            for surface in _starting_with(data[outside:], self.forward, most):
                yield data[:outside] + surface
            for reversed_surface in _starting_with(data[:overlap][::-1], self.backward, most):
                yield reversed_surface[::-1] + data[overlap:]


class PieceSurfaces:
    """The surfaces of the pieces of one or more tokenizers, each list made when first needed."""

    def __init__(self, backends: Sequence[Backend]) -> None:
        self._backends = backends

    def of_spellings(self, spellings: Iterable[str]) -> list[bytes]:
        """Return each piece's surface in the first tokenizer that has it: b" the" for `Ġthe`."""
        found = []
        for spelling in spellings:
            for backend in self._backends:
                id = backend.find(spelling)
                piece = None if id is None else backend.piece(id)
                if piece is not None:
                    found.append(piece.surface or spelling.encode())
                    break
        return found

    @cached_property
    def pieces(self) -> list[Piece]:
        """The pieces of the first tokenizer, and then those that only another has."""
        first, *others = self._backends
        pieces = list(first.pieces)
        for other in others:
            own, theirs = first.definition, other.definition
            is_listed_alike = (
                own and theirs and [*own.ids, *own.added] == [*theirs.ids, *theirs.added]
            )
            if is_listed_alike:
                continue  # Listing its pieces is slow, and would add none.
            spellings = {piece.spelling for piece in first.pieces}
            if not (theirs and spellings.issuperset([*theirs.ids, *theirs.added])):
                pieces += [piece for piece in other.pieces if piece.spelling not in spellings]
        return pieces

    @cached_property
    def all(self) -> list[bytes]:
        """Every surface once, but for the empty one."""
        return [*dict.fromkeys(filter(None, [piece.surface for piece in self.pieces]))]

    @cached_property
    def texts(self) -> list[str]:
        """A valid text for each surface that can be part of one."""
        return [text for data in self.all for text in texts_containing(data)[:1]]

    @cached_property
    def overlap_index(self) -> OverlapIndex:
        return OverlapIndex.of(self.all)


def texts_containing(data: bytes) -> list[str]:
    """Return valid texts that contain these bytes: several, if they start or end mid-character."""
    try:
        return [data.decode()]
    except UnicodeDecodeError:
        return [*_completed(data)]


@lru_cache(maxsize=_PARTIAL_PIECES_KEPT)
def _completed(data: bytes) -> tuple[str, ...]:
    """Return the texts that complete the characters at both ends of some bytes."""
    rest = data.lstrip(_CONTINUATION_BYTES)
    head = data.removesuffix(rest)
    starts, ends = _CHARACTER_STARTS if head else [b""], [b"", *_CHARACTER_ENDS]
    if rest:  # A character starts there, so what fits at one end does not depend on the other.
        starts = [start for start in starts if _is_text(start + head)]
        ends = [end for end in ends if starts and _is_text(rest + end)]
    candidates = (start + data + end for start, end in product(starts, ends))
    return tuple(candidate.decode() for candidate in candidates if _is_text(candidate))


def _is_text(data: bytes) -> bool:
    return "\ufffd" not in data.decode(errors="replace")


def _starting_with(prefix: bytes, ordered: list[bytes], most: int) -> list[bytes]:
    """Return an even sample of the entries with this prefix."""
    first = bisect_left(ordered, prefix)
    last = bisect_left(ordered, prefix + b"\xff", first)
    stride = (last - first) // most + 1
    return ordered[first:last:stride]
