"""Which bytes of a text each token covers, and what became of each byte.

The text "abab!" as the tokens `ab`, `ab` and `!`. Each distinct piece is stored once:

>>> pieces = [Piece(7, "ab", b"ab"), Piece(9, "!", b"!")]
>>> spans = end_to_end(pieces, index=np.array([0, 0, 1]), lengths=np.array([2, 2, 1]))
>>> spans.ids.tolist(), spans.start.tolist(), spans.end.tolist()
([7, 7, 9], [0, 2, 4], [2, 4, 5])

Truncated to two tokens, and with a BOS, whose span is empty:

>>> spans = spans.keep(0, 2).surround([Piece(1, "<s>")], [])
>>> spans.ids.tolist(), spans.start.tolist(), spans.end.tolist()
([1, 7, 7], [0, 0, 2], [0, 2, 4])
>>> [ByteStatus(status).name for status in spans.status]
['KEPT', 'KEPT', 'KEPT', 'KEPT', 'TRUNCATED']
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokviz.model.piece import Piece, PieceKind
from tokviz.model.text import Ints, Mask

ByteStatuses = NDArray[np.uint8]

_COUNTERS_PER_KEY = 4
"""While a table of counts is no larger than this, counting keys is quicker than sorting them."""


class ByteStatus(IntEnum):
    """What became of a byte of the text. Where several apply to a character, the highest counts."""

    KEPT = 0
    """A token holds it as it is."""
    SEPARATOR = 1
    """White space that a pre-tokenizer discards by design, as it splits words."""
    DROPPED = 2
    """It vanished, and no token stands for it."""
    TRUNCATED = 3
    """A limit on the length cut it off."""
    REWRITTEN = 4
    """A token holds something else in its place, as after lowercasing."""
    UNKNOWN = 5
    """An unknown token stands for it."""


@dataclass(frozen=True)
class TokenSpans:
    """The tokens of one text with their spans, and a status for each byte of the text.

    These are columns, not an object per token, since a text can have millions. What holds:
    - A span is a half-open range of the text's UTF-8 bytes, before any normalization.
    - Starts never decrease. Spans overlap only on bytes that were not kept, as when a ligature
      becomes two tokens.
    - An inserted token, such as a template's, has an empty span.
    - Every byte has a status, and a kept byte lies in a token's span, so nothing can go missing.
    """

    pieces: Sequence[Piece]
    """The pieces that the tokens use."""
    index: Ints
    """For each token, its row in `pieces`."""
    start: Ints
    end: Ints
    status: ByteStatuses
    """For each byte of the text, its `ByteStatus`."""

    def __len__(self) -> int:
        return len(self.index)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the pieces as plain tuples, which takes a fraction of the time."""
        return vars(self) | {"pieces": [*map(tuple, self.pieces)]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, pieces=[*map(tuple.__new__, repeat(Piece), state["pieces"])])

    @property
    def ids(self) -> Ints:
        """The id of each token."""
        return np.array([piece.id for piece in self.pieces], np.int64)[self.index]

    @property
    def inserted(self) -> Mask:
        """For each token, whether it covers no text."""
        inserted: Mask = self.start == self.end
        return inserted

    @property
    def from_template(self) -> Mask:
        """For each token, whether a template, padding or an option put it there."""
        return self.inserted & self.where(lambda piece: piece.kind is PieceKind.SPECIAL)

    def where(self, test: Callable[[Piece], bool]) -> Mask:
        """Return, for each token, whether its piece passes the test."""
        return np.array([test(piece) for piece in self.pieces], bool)[self.index]

    def keep(self, first: int, stop: int) -> "TokenSpans":
        """Return only the tokens `first:stop`, with the text of the others marked truncated."""
        status = self.status.copy()
        from_text = np.flatnonzero(~self.inserted)
        before, kept, after = np.split(from_text, np.searchsorted(from_text, [first, stop]))
        if len(before):
            edge = self.start[kept[0]] if len(kept) else len(status)
            status[: max(edge, self.end[before[-1]])] = ByteStatus.TRUNCATED
        if len(after):
            edge = self.end[kept[-1]] if len(kept) else 0
            status[min(edge, self.start[after[0]]) :] = ByteStatus.TRUNCATED
        part = slice(first, stop)
        return TokenSpans(self.pieces, self.index[part], self.start[part], self.end[part], status)

    def surround(self, before: Sequence[Piece], after: Sequence[Piece]) -> "TokenSpans":
        """Return these tokens with inserted ones, such as a template's, on both sides."""
        if not before and not after:
            return self
        cut_short = len(self) and len(self.status) and self.status[-1] == ByteStatus.TRUNCATED
        text_end = int(self.end.max()) if cut_short else len(self.status)
        new_rows = {piece: row for row, piece in enumerate({*before, *after}, len(self.pieces))}

        def extended(column: Ints, head: Sequence[int], tail: Sequence[int]) -> Ints:
            return np.concatenate([np.array(head, np.int64), column, np.array(tail, np.int64)])

        at_start, at_end = [0] * len(before), [text_end] * len(after)
        return TokenSpans(
            [*self.pieces, *new_rows],
            extended(self.index, [new_rows[p] for p in before], [new_rows[p] for p in after]),
            extended(self.start, at_start, at_end),
            extended(self.end, at_start, at_end),
            self.status,
        )

    def with_pieces(self, change: Callable[[Piece], Piece]) -> "TokenSpans":
        """Return the same spans, with each piece replaced by `change(piece)`."""
        return replace(self, pieces=[change(piece) for piece in self.pieces])


def index_pieces(keys: Ints, lookup: Callable[[int], Piece]) -> tuple[list[Piece], Ints]:
    """Return the `pieces` and `index` of a `TokenSpans`, with one lookup for each distinct key.

    `keys` has a number for each token, usually its id.
    """
    dense = len(keys) and keys.min() >= 0 and keys.max() < _COUNTERS_PER_KEY * len(keys)
    if dense:
        used = np.bincount(keys) > 0
        distinct = np.flatnonzero(used)
        index = (np.cumsum(used) - 1)[keys]
    else:
        distinct, index = np.unique(keys, return_inverse=True)
    return [lookup(key) for key in distinct.tolist()], index


def index_pieces_with_added(
    ids: Ints, is_added: Mask, lookup: Callable[[int, bool], Piece]
) -> tuple[list[Piece], Ints]:
    """Do as `index_pieces`, where an id's piece depends on whether it was matched as added."""
    return index_pieces(ids * 2 + is_added, lambda key: lookup(key // 2, key % 2 == 1))


def end_to_end(pieces: Sequence[Piece], index: Ints, lengths: Ints) -> TokenSpans:
    """Return the spans of tokens that cover their text without a gap, `lengths` bytes each."""
    end = np.cumsum(lengths, dtype=np.int64)
    all_kept = np.zeros(int(lengths.sum()), np.uint8)
    return TokenSpans(pieces, index, end - lengths, end, all_kept)


def spans_in_words(
    pieces: Sequence[Piece], index: Ints, lengths: Ints, counts: Ints, offsets: Ints, size: int
) -> TokenSpans:
    """Lay each word's `counts` tokens end to end from its offset. Any other byte was dropped."""
    start = np.cumsum(lengths) - lengths
    start += np.repeat(offsets - start[np.cumsum(counts) - counts], counts)
    status = np.full(size, ByteStatus.DROPPED, np.uint8)
    status[covered(start, start + lengths, size)] = ByteStatus.KEPT
    return TokenSpans(pieces, index, start, start + lengths, status)


def join_spans(
    parts: Sequence[tuple[int, TokenSpans]], size: int, between: ByteStatus
) -> TokenSpans:
    """Join the spans of a text's parts, each with its byte offset, into those of all `size` bytes.

    The bytes outside every part get the status `between`.
    """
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
    """Return, for each of `size` positions, whether it lies in any of the spans."""
    opened = np.bincount(start, minlength=size + 1) - np.bincount(end, minlength=size + 1)
    return np.cumsum(opened[:size]) > 0


def reorder_runs(lengths: Ints, order: Ints) -> Ints:
    """Return the positions that pick runs out of an array, in `order`, which can repeat a run.

    The runs lie end to end in the array, and have these lengths. Of "ab" and "c", to get "cabc":

    >>> reorder_runs(np.array([2, 1]), np.array([1, 0, 1])).tolist()
    [2, 0, 1, 2]
    """
    new_lengths = lengths[order]
    old_starts = (np.cumsum(lengths) - lengths)[order]
    new_starts = np.cumsum(new_lengths) - new_lengths
    positions: Ints = np.repeat(old_starts - new_starts, new_lengths)
    positions += np.arange(len(positions))
    return positions
