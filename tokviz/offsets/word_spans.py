"""Place a word's tokens one by one, where they do not simply add up to the word."""

from collections.abc import Sequence
from itertools import takewhile

from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus

Span = tuple[int, int]


def match_word(
    word: bytes, pieces: Sequence[Piece], byte_level: bool
) -> tuple[list[Span], bytearray]:
    """Each piece's span in the word, and each byte's fate.

    A model's atoms, the units that it can lack, are bytes if `byte_level` and else characters.
    """
    walker = _Walker(word, byte_level)
    spans = [
        walker.unknown(pieces, number) if piece.kind is PieceKind.UNKNOWN else walker.known(piece)
        for number, piece in enumerate(pieces)
    ]
    return spans, walker.status


class _Walker:
    def __init__(self, word: bytes, byte_level: bool) -> None:
        self.word = word
        self.byte_level = byte_level
        self.cursor = 0
        self.status = bytearray([ByteStatus.DROPPED]) * len(word)

    def known(self, piece: Piece) -> Span:
        surface, spelling = piece.surface, piece.spelling.encode()
        if self.word.startswith(surface, self.cursor):
            return self._take(self.cursor, len(surface), ByteStatus.KEPT)
        # Typed out, `<0x41>` or `##a` can match the piece, and then stands for something else.
        if not self.byte_level and self.word.startswith(spelling, self.cursor):
            return self._take(self.cursor, len(spelling), ByteStatus.REWRITTEN)
        # A vocabulary without `▁` spells a space in the marker's three bytes.
        spells_marker = piece.kind is PieceKind.BYTE_FALLBACK and self.word.startswith(
            b" ", self.cursor
        )
        if not spells_marker and (span := self._across_gaps(piece)):
            return span
        span = self._take(self.cursor, self._atom_length(), ByteStatus.REWRITTEN)
        self.cursor = span[0]
        return span

    def unknown(self, pieces: Sequence[Piece], number: int) -> Span:
        """An unknown token reaches from here to the known ones that follow it."""
        later = (pieces[n] for n in range(number + 1, len(pieces)))
        known = list(takewhile(lambda piece: piece.kind is not PieceKind.UNKNOWN, later))
        following = b"".join(piece.surface for piece in known)
        shortest = self.cursor + self._atom_length()
        if number + 1 + len(known) == len(pieces) and self.word.endswith(following):
            end = len(self.word) - len(following)
        else:
            end = self.word.find(following, shortest)
        return self._take(self.cursor, max(end, shortest) - self.cursor, ByteStatus.UNKNOWN)

    def _across_gaps(self, piece: Piece) -> Span | None:
        """Atoms that the vocabulary lacks vanish before merging, so a piece can straddle them."""
        if self.byte_level or piece.partial:
            atoms = [bytes([byte]) for byte in piece.surface]
        else:
            atoms = [character.encode() for character in piece.surface.decode()]
        places, cursor = [], self.cursor
        for atom in atoms:
            place = self.word.find(atom, cursor)
            if place < 0:
                return None
            places.append(place)
            cursor = place + len(atom)
        for place, atom in zip(places, atoms, strict=True):
            self._take(place, len(atom), ByteStatus.KEPT)
        return places[0], cursor

    def _atom_length(self) -> int:
        end = min(self.cursor + 1, len(self.word))
        while not self.byte_level and end < len(self.word) and self.word[end] & 0xC0 == 0x80:
            end += 1
        return end - self.cursor

    def _take(self, start: int, length: int, status: ByteStatus) -> Span:
        self.cursor = start + length
        self.status[start : self.cursor] = bytes([status]) * length
        return start, self.cursor
