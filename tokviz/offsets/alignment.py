"""A rewritten text, such as a normalizer's output, and the way back to its source."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tokviz.model.spans import ByteStatus, ByteStatuses, TokenSpans, covered
from tokviz.model.text import Ints, Mask, byte_offsets, code_points, white_space_bytes

Edit = tuple[int, int, int]
"""The source's characters from a start to an end became so many characters."""


@dataclass(frozen=True)
class Alignment:
    """Character `i` of `text` came from `source[low[i]:high[i]]`, which is empty if inserted."""

    source: str
    text: str
    low: Ints
    high: Ints

    @classmethod
    def identity(cls, source: str) -> "Alignment":
        low = np.arange(len(source))
        return cls(source, source, low, low + 1)

    @classmethod
    def from_edits(cls, source: str, text: str, edits: Sequence[Edit]) -> "Alignment":
        """Outside the edits, which are in order, each character became exactly one."""
        start, end, count = np.array([*edits, (len(source), len(source), 0)]).T
        previous_end = np.concatenate([[0], end[:-1]])
        # Stretches alternate: one for one, then an edit.
        sizes = np.column_stack([start - previous_end, count]).ravel()
        stretch = np.repeat(np.arange(len(sizes)), sizes)
        within = np.arange(len(stretch)) - (np.cumsum(sizes) - sizes)[stretch]
        edit, edited = stretch // 2, stretch % 2 == 1
        low = np.where(edited, start[edit], previous_end[edit] + within)
        return cls(source, text, low, np.where(edited, end[edit], low + 1))

    @classmethod
    def join(cls, parts: Iterable["Alignment"]) -> "Alignment":
        parts = list(parts)
        offsets = np.cumsum([0, *(len(part.source) for part in parts)])
        shift = np.repeat(offsets[:-1], [len(part.text) for part in parts])
        return cls(
            "".join(part.source for part in parts),
            "".join(part.text for part in parts),
            np.concatenate([part.low for part in parts]) + shift,
            np.concatenate([part.high for part in parts]) + shift,
        )

    def then(self, later: "Alignment") -> "Alignment":
        """This rewriting, followed by a rewriting of its text."""
        low = np.append(self.low, len(self.source))[later.low]
        high = np.where(later.low < later.high, np.insert(self.high, 0, 0)[later.high], low)
        return Alignment(self.source, later.text, low, np.maximum(low, high))

    def locate(self, positions: Ints) -> Ints:
        """For bytes of the source, the first byte of the text that comes from there or later."""
        if self.text == self.source:
            return positions
        characters = np.searchsorted(byte_offsets(self.source), positions)
        overlapping = np.searchsorted(np.maximum.accumulate(self.high), characters, "right")
        first: Ints = np.minimum(overlapping, np.searchsorted(self.low, characters))
        return byte_offsets(self.text)[first]

    def project(self, spans: TokenSpans) -> TokenSpans:
        """A layout over the text, as a layout over the source."""
        if self.text == self.source:
            return spans
        source_at, text_at = byte_offsets(self.source), byte_offsets(self.text)
        size, widths = int(source_at[-1]), np.diff(text_at)
        copied = np.repeat(self._copied(), widths)
        low = np.repeat(source_at[self.low], widths)
        high = np.repeat(source_at[self.high], widths)
        # Each byte of a copied character is its own source, so that tokens can share it out.
        low += copied * (np.arange(len(low)) - np.repeat(text_at[:-1], widths))
        high = np.where(copied, low + 1, high)

        # A span starts at the next byte that has a source, and ends at the last such byte.
        real = low < high
        starts = np.minimum.accumulate(np.append(np.where(real, low, size), size)[::-1])[::-1]
        ends = np.maximum.accumulate(np.insert(np.where(real, high, 0), 0, 0))
        start = starts[spans.start]
        end = np.where(spans.inserted, start, np.maximum(start, ends[spans.end]))

        changed = real & ~copied
        status = self._fate_of_changed(low[changed], high[changed], spans.status[changed], size)
        status[low[copied]] = spans.status[copied]
        return TokenSpans(spans.pieces, spans.index, start, end, status)

    def _copied(self) -> Mask:
        """Which characters of the text are one character of the source, unchanged and unshared."""
        original = code_points(self.source + "\0")[self.low]
        copied: Mask = (self.high - self.low == 1) & (original == code_points(self.text))
        shared = self.low[1:] < self.high[:-1]
        copied[1:] &= ~shared
        copied[:-1] &= ~shared
        return copied

    def _fate_of_changed(
        self, low: Ints, high: Ints, later: ByteStatuses, size: int
    ) -> ByteStatuses:
        """The source's fates, given what later became of the bytes that replaced it."""
        status = np.full(size, ByteStatus.DROPPED, np.uint8)
        later = np.where(later == ByteStatus.KEPT, np.uint8(ByteStatus.REWRITTEN), later)
        for value in np.unique(later):
            ranges = covered(low[later == value], high[later == value], size)
            if value == ByteStatus.SEPARATOR:
                ranges &= white_space_bytes(self.source)
            status[ranges] = value
        return status
