"""Match a word's tokens to its bytes one by one, where they do not simply add up to the word.

A vocabulary has no "x". With an unknown token, that covers all up to the known token after it:

>>> a, b, unknown = Piece(1, "a", b"a"), Piece(2, "b", b"b"), Piece(0, "?", kind=PieceKind.UNKNOWN)
>>> spans, statuses = match_word(b"axxb", [a, unknown, b], byte_level=False)
>>> spans, [ByteStatus(status).name for status in statuses]
([(0, 1), (1, 3), (3, 4)], ['KEPT', 'UNKNOWN', 'UNKNOWN', 'KEPT'])

Without one, BPE drops the "x" before it merges, so a token can lie across the gap:

>>> spans, statuses = match_word(b"axb", [Piece(3, "ab", b"ab")], byte_level=False)
>>> spans, [ByteStatus(status).name for status in statuses]
([(0, 3)], ['KEPT', 'DROPPED', 'KEPT'])
"""

from collections.abc import Sequence
from itertools import takewhile

from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus

Span = tuple[int, int]

_UTF8_CONTINUATION = range(0x80, 0xC0)


def match_word(
    word: bytes, pieces: Sequence[Piece], byte_level: bool
) -> tuple[list[Span], bytearray]:
    """Return each piece's span in the word, and each byte's `ByteStatus`.

    A model's symbols, the units that it can lack, are bytes if `byte_level` and else characters.
    """
    matcher = _Matcher(word, byte_level)
    spans = []
    for number, piece in enumerate(pieces):
        if piece.kind is PieceKind.UNKNOWN:
            spans.append(matcher.match_unknown(pieces, number))
        else:
            spans.append(matcher.match_known(piece))
    return spans, matcher.status


class _Matcher:
    """A cursor that moves through a word. The bytes that no token takes stay dropped."""

    def __init__(self, word: bytes, byte_level: bool) -> None:
        self.word = word
        self.byte_level = byte_level
        self.cursor = 0
        self.status = bytearray([ByteStatus.DROPPED]) * len(word)
        self._marker_bytes = b""

    def match_known(self, piece: Piece) -> Span:
        """Return the span of the next token, which is not an unknown one."""
        surface, spelling = piece.surface, piece.spelling.encode()
        if self.word.startswith(surface, self.cursor):
            return self._take(self.cursor, len(surface), ByteStatus.KEPT)
        # Typed out, `<0x41>` or `##a` can match the piece, and then stands for something else.
        if not self.byte_level and self.word.startswith(spelling, self.cursor):
            return self._take(self.cursor, len(spelling), ByteStatus.REWRITTEN)
        # A vocabulary without `▁` spells a space in the marker's three bytes.
        at_space = self.word.startswith(b" ", self.cursor)
        spells_marker = at_space and piece.kind is PieceKind.BYTE_FALLBACK
        if spells_marker:
            return self._take_marker_byte(piece)
        if span := self._across_gaps(piece):
            return span
        # The token stands for the symbol here. The cursor stays, since the next token may too.
        start, end = self._take(self.cursor, self._symbol_length(), ByteStatus.REWRITTEN)
        self.cursor = start
        return start, end

    def match_unknown(self, pieces: Sequence[Piece], number: int) -> Span:
        """Return the span of the unknown `pieces[number]`: from here to the known ones after it."""
        later = (pieces[n] for n in range(number + 1, len(pieces)))  # A slice would be quadratic.
        known = list(takewhile(lambda piece: piece.kind is not PieceKind.UNKNOWN, later))
        following = b"".join(piece.surface for piece in known)
        earliest_end = self.cursor + self._symbol_length()
        is_last_unknown = number + 1 + len(known) == len(pieces)
        if is_last_unknown and self.word.endswith(following):
            end = len(self.word) - len(following)
        else:
            end = self.word.find(following, earliest_end)
        return self._take(self.cursor, max(end, earliest_end) - self.cursor, ByteStatus.UNKNOWN)

    def _take_marker_byte(self, piece: Piece) -> Span:
        """Give a byte of the marker the space at the cursor. Only its last byte moves past it."""
        start, end = self._take(self.cursor, 1, ByteStatus.REWRITTEN)
        self._marker_bytes += piece.bytes
        if self._marker_bytes.decode(errors="ignore"):
            self._marker_bytes = b""
        else:
            self.cursor = start
        return start, end

    def _across_gaps(self, piece: Piece) -> Span | None:
        """Match the piece's symbols in order, with anything between them. None if one is missing.

        Symbols that the vocabulary lacks vanish before merging, so a piece can straddle them.
        """
        if self.byte_level or piece.partial:
            symbols = [bytes([byte]) for byte in piece.surface]
        else:
            symbols = [character.encode() for character in piece.surface.decode()]
        places, cursor = [], self.cursor
        for symbol in symbols:
            place = self.word.find(symbol, cursor)
            if place < 0:
                return None
            places.append(place)
            cursor = place + len(symbol)
        for place, symbol in zip(places, symbols, strict=True):
            self._take(place, len(symbol), ByteStatus.KEPT)
        return places[0], cursor

    def _symbol_length(self) -> int:
        """Return the number of bytes in the symbol at the cursor: 0 at the end of the word."""
        end = min(self.cursor + 1, len(self.word))
        if not self.byte_level:
            while end < len(self.word) and self.word[end] in _UTF8_CONTINUATION:
                end += 1
        return end - self.cursor

    def _take(self, start: int, length: int, status: ByteStatus) -> Span:
        """Give these bytes a status, move the cursor past them, and return their span."""
        self.cursor = start + length
        self.status[start : self.cursor] = bytes([status]) * length
        return start, self.cursor
