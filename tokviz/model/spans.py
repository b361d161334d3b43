"""Tokens laid over a text, and what became of each of its bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from tokviz.model.piece import Piece
from tokviz.model.text import Ints, Mask

ByteStatuses = NDArray[np.uint8]


class ByteStatus(IntEnum):
    """What became of a byte. Where a character meets several fates, the highest is reported."""

    KEPT = 0
    SEPARATOR = 1
    DROPPED = 2
    TRUNCATED = 3
    REWRITTEN = 4
    UNKNOWN = 5


@dataclass(frozen=True)
class TokenSpans:
    """Columns, not an object per token: a text can have millions.

    Every byte has a fate, and a kept byte lies in a token's span, so nothing can go missing.
    """

    pieces: Sequence[Piece]
    index: Ints
    """Each token's entry in `pieces`."""
    start: Ints
    end: Ints
    """Half-open spans of UTF-8 bytes. An inserted token's is empty."""
    status: ByteStatuses

    def __len__(self) -> int:
        return len(self.index)

    @property
    def ids(self) -> Ints:
        return np.array([piece.id for piece in self.pieces], np.int64)[self.index]

    @property
    def inserted(self) -> Mask:
        inserted: Mask = self.start == self.end
        return inserted

    def where(self, test: Callable[[Piece], bool]) -> Mask:
        """For each token, whether its piece passes the test."""
        return np.array([test(piece) for piece in self.pieces], bool)[self.index]

    def keep(self, first: int, stop: int) -> "TokenSpans":
        """Only tokens `first` to `stop`, with the text of the others truncated."""
        status = self.status.copy()
        real = np.flatnonzero(~self.inserted)
        before, kept, after = np.split(real, np.searchsorted(real, [first, stop]))
        if len(before):
            edge = self.start[kept[0]] if len(kept) else len(status)
            status[: max(edge, self.end[before[-1]])] = ByteStatus.TRUNCATED
        if len(after):
            edge = self.end[kept[-1]] if len(kept) else 0
            status[min(edge, self.start[after[0]]) :] = ByteStatus.TRUNCATED
        part = slice(first, stop)
        return TokenSpans(self.pieces, self.index[part], self.start[part], self.end[part], status)

    def surround(self, before: Sequence[Piece], after: Sequence[Piece]) -> "TokenSpans":
        """With inserted tokens, such as a template's, on both sides."""
        if not before and not after:
            return self
        cut_short = len(self) and len(self.status) and self.status[-1] == ByteStatus.TRUNCATED
        last = self.end.max() if cut_short else len(self.status)
        rows = {piece: row for row, piece in enumerate({*before, *after}, len(self.pieces))}

        def around(column: Ints, head: Sequence[int], tail: Sequence[int]) -> Ints:
            return np.concatenate([np.array(head, np.int64), column, np.array(tail, np.int64)])

        head, tail = [0] * len(before), [int(last)] * len(after)
        return TokenSpans(
            [*self.pieces, *rows],
            around(self.index, [rows[p] for p in before], [rows[p] for p in after]),
            around(self.start, head, tail),
            around(self.end, head, tail),
            self.status,
        )

    def with_pieces(self, change: Callable[[Piece], Piece]) -> "TokenSpans":
        return replace(self, pieces=[change(piece) for piece in self.pieces])


def index_pieces(keys: Ints, lookup: Callable[[int], Piece]) -> tuple[list[Piece], Ints]:
    """A layout's `pieces` and `index`, with one lookup per distinct key."""
    if len(keys) and keys.min() >= 0 and keys.max() < 4 * len(keys):  # Quicker than sorting.
        used = np.bincount(keys) > 0
        distinct, index = np.flatnonzero(used), (np.cumsum(used) - 1)[keys]
    else:
        distinct, index = np.unique(keys, return_inverse=True)
    return [lookup(key) for key in distinct.tolist()], index


def end_to_end(pieces: Sequence[Piece], index: Ints, lengths: Ints) -> TokenSpans:
    """Tokens that cover their text without a gap."""
    end = np.cumsum(lengths, dtype=np.int64)
    return TokenSpans(pieces, index, end - lengths, end, np.zeros(int(lengths.sum()), np.uint8))


def join_spans(
    parts: Sequence[tuple[int, TokenSpans]], size: int, between: ByteStatus
) -> TokenSpans:
    """Layouts of parts of one text, each with its byte offset, as a layout of all `size` bytes."""
    rows: dict[Piece, int] = {}
    status = np.full(size, between, np.uint8)
    columns = [np.empty((3, 0), np.int64)]
    for offset, part in parts:
        renumbered = np.array([rows.setdefault(p, len(rows)) for p in part.pieces], np.int64)
        columns.append(np.array([renumbered[part.index], part.start + offset, part.end + offset]))
        status[offset : offset + len(part.status)] = part.status
    index, start, end = np.concatenate(columns, axis=1)
    return TokenSpans(list(rows), index, start, end, status)


def covered(start: Ints, end: Ints, size: int) -> Mask:
    """Which of `size` positions lie in any of the spans."""
    depth = np.bincount(start, minlength=size + 1) - np.bincount(end, minlength=size + 1)
    return np.cumsum(depth[:size]) > 0


def reorder_runs(lengths: Ints, order: Ints) -> Ints:
    """Runs of these lengths lie end to end. The places in them, with the runs taken in `order`."""
    starts, taken = np.cumsum(lengths) - lengths, lengths[order]
    places: Ints = np.repeat(starts[order] - (np.cumsum(taken) - taken), taken)
    places += np.arange(len(places))
    return places
