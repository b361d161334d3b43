"""Record where each character of a rewritten text came from, and carry spans back to there.

A normalizer turns "ﬁx" into "fix". Source characters 0 to 1, the ligature, became 2 characters:

>>> alignment = Alignment.from_edits("ﬁx", "fix", [(0, 1, 2)])
>>> alignment.low.tolist(), alignment.high.tolist()
([0, 0, 1], [1, 1, 2])

The model cuts "fix" into "f" and "ix". In the source the ligature is bytes 0 to 3, so both tokens
cover it, and it counts as rewritten:

>>> from tokviz.model.piece import Piece
>>> from tokviz.model.spans import end_to_end
>>> pieces = [Piece(0, "f", b"f"), Piece(1, "ix", b"ix")]
>>> spans = alignment.project(end_to_end(pieces, np.array([0, 1]), np.array([1, 2])))
>>> spans.start.tolist(), spans.end.tolist()
([0, 0], [3, 4])
>>> [ByteStatus(status).name for status in spans.status]
['REWRITTEN', 'REWRITTEN', 'REWRITTEN', 'KEPT']
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tokviz.model.spans import ByteStatus, ByteStatuses, TokenSpans, covered
from tokviz.model.text import Ints, Mask, byte_offsets, code_points, white_space_bytes

Edit = tuple[int, int, int]
"""`(start, end, count)`: the characters `source[start:end]` became `count` characters."""


@dataclass(frozen=True)
class Alignment:
    """A source, the text that it was rewritten to, and the origin of each character of that.

    Character `i` of `text` came from `source[low[i]:high[i]]`, which is empty if it was inserted.
    """

    source: str
    text: str
    low: Ints
    high: Ints

    @classmethod
    def identity(cls, source: str) -> "Alignment":
        """Return the alignment of a text that is left as it is."""
        low = np.arange(len(source))
        return cls(source, source, low, low + 1)

    @classmethod
    def from_edits(cls, source: str, text: str, edits: Sequence[Edit]) -> "Alignment":
        """Build an alignment from edits in order. Outside them, each character became one."""
        empty_last_edit = (len(source), len(source), 0)
        start, end, count = np.array([*edits, empty_last_edit]).T
        previous_end = np.concatenate([[0], end[:-1]])
        # The text is a row of stretches: one for one up to an edit, then that edit's result.
        sizes = np.column_stack([start - previous_end, count]).ravel()
        # For each character of the text: its stretch, and its place within that.
        stretch = np.repeat(np.arange(len(sizes)), sizes)
        within = np.arange(len(stretch)) - (np.cumsum(sizes) - sizes)[stretch]
        edit, is_edited = stretch // 2, stretch % 2 == 1
        low = np.where(is_edited, start[edit], previous_end[edit] + within)
        high = np.where(is_edited, end[edit], low + 1)
        return cls(source, text, low, high)

    @classmethod
    def join(cls, parts: Iterable["Alignment"]) -> "Alignment":
        """Return the alignment of a text whose consecutive parts were rewritten separately."""
        parts = list(parts)
        offsets = np.cumsum([0, *(len(part.source) for part in parts)])
        shift = np.repeat(offsets[:-1], [len(part.text) for part in parts])
        return cls(
            "".join(part.source for part in parts),
            "".join(part.text for part in parts),
            np.concatenate([part.low for part in parts]) + shift,
            np.concatenate([part.high for part in parts]) + shift,
        )

    @property
    def _is_unchanged(self) -> bool:
        """Equal texts are not enough: a leading space can be dropped, and another inserted."""
        return self.text == self.source and bool((self.low < self.high).all())

    def then(self, later: "Alignment") -> "Alignment":
        """Compose this alignment with a later one, whose source is this one's text."""
        low = np.append(self.low, len(self.source))[later.low]
        high_of_last = np.insert(self.high, 0, 0)[later.high]
        high = np.where(later.low < later.high, high_of_last, low)
        return Alignment(self.source, later.text, low, np.maximum(low, high))

    def locate(self, positions: Ints) -> Ints:
        """Map each byte position in the source to the first byte of the text from there on."""
        if self._is_unchanged:
            return positions
        characters = np.searchsorted(byte_offsets(self.source), positions)
        overlapping = np.searchsorted(np.maximum.accumulate(self.high), characters, "right")
        first: Ints = np.minimum(overlapping, np.searchsorted(self.low, characters))
        return byte_offsets(self.text)[first]

    def project(self, spans: TokenSpans) -> TokenSpans:
        """Turn spans and byte statuses over the text into ones over the source."""
        if self._is_unchanged:
            return spans
        source_at, text_at = byte_offsets(self.source), byte_offsets(self.text)
        size, widths = int(source_at[-1]), np.diff(text_at)

        # Go from characters to bytes: byte `i` of the text came from bytes `low[i]:high[i]`.
        copied = np.repeat(self._copied(), widths)
        low = np.repeat(source_at[self.low], widths)
        high = np.repeat(source_at[self.high], widths)
        # A copied character maps byte for byte, so that tokens can divide it among them.
        place_in_character = np.arange(len(low)) - np.repeat(text_at[:-1], widths)
        np.add(low, place_in_character, out=low, where=copied)
        high = np.where(copied, low + 1, high)

        # A span starts at the next byte that has a source, and ends at the last such byte.
        has_source = low < high
        lows = np.append(np.where(has_source, low, size), size)
        highs = np.insert(np.where(has_source, high, 0), 0, 0)
        next_low = np.minimum.accumulate(lows[::-1])[::-1]
        last_high = np.maximum.accumulate(highs)
        start = next_low[spans.start]
        end = np.where(spans.inserted, start, np.maximum(start, last_high[spans.end]))

        changed = has_source & ~copied
        status = self._status_of_changed(low[changed], high[changed], spans.status[changed], size)
        status[low[copied]] = spans.status[copied]
        return TokenSpans(spans.pieces, spans.index, start, end, status)

    def _copied(self) -> Mask:
        """Mark each character of the text that is one of the source, unchanged and unshared."""
        original = code_points(self.source + "\0")[self.low]  # An insertion can be at the end.
        copied: Mask = (self.high - self.low == 1) & (original == code_points(self.text))
        shares_with_next = self.low[1:] < self.high[:-1]
        copied[1:] &= ~shares_with_next
        copied[:-1] &= ~shares_with_next
        return copied

    def _status_of_changed(
        self, low: Ints, high: Ints, later: ByteStatuses, size: int
    ) -> ByteStatuses:
        """Return a status for each of the source's `size` bytes, as if none had been copied.

        Each range `low:high` was replaced by a byte whose status is in `later`. The range takes
        that status, or `REWRITTEN` for `KEPT`. A byte that nothing replaced was dropped.
        """
        status = np.full(size, ByteStatus.DROPPED, np.uint8)
        later = np.where(later == ByteStatus.KEPT, np.uint8(ByteStatus.REWRITTEN), later)
        for value in np.unique(later):  # In rising order, so the highest status wins.
            ranges = covered(low[later == value], high[later == value], size)
            if value == ByteStatus.SEPARATOR:
                ranges &= white_space_bytes(self.source)
            status[ranges] = value
        return status
