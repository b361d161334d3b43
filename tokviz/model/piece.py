"""An entry of a vocabulary."""

import builtins
import re
from collections.abc import Iterable
from enum import StrEnum
from itertools import repeat
from typing import NamedTuple

FALLBACK_SPELLING = re.compile("<0x[0-9A-F]{2}>")


class PieceKind(StrEnum):
    """What a piece is for. The values appear in the JSON output."""

    NORMAL = "normal"
    BYTE_FALLBACK = "byte_fallback"
    """One byte of a character that the vocabulary lacks, such as `<0xE2>`."""
    SPECIAL = "special"
    """A control token, such as `<s>`, which stands for no text."""
    ADDED = "added"
    """Ordinary text that is matched whole, before the model runs."""
    UNKNOWN = "unknown"
    """What the model gives for text that it cannot spell."""


_SPECIAL = PieceKind.SPECIAL  # An enum's attribute is slow to look up.


class Piece(NamedTuple):
    """An entry of a vocabulary. A token is one use of a piece in a text."""

    id: int
    spelling: str
    """As the vocabulary stores it: `Ġthe`, `##ing`, `<0xE2>`."""
    bytes: builtins.bytes = b""
    """The text that it stands for; empty for special and unknown pieces."""
    kind: PieceKind = PieceKind.NORMAL
    byte_piece: bool = False
    """Whether it is a fallback piece, or a one-byte piece of a byte-level vocabulary."""

    @property
    def partial(self) -> bool:
        """Whether the bytes are not whole UTF-8 characters."""
        return self.bytes.decode(errors="ignore").encode() != self.bytes

    @property
    def surface(self) -> builtins.bytes:
        """The text that yields this piece. A special one is typed as it is spelled."""
        return self.spelling.encode() if self.kind is _SPECIAL else self.bytes

    def as_special(self) -> "Piece":
        """Return this piece in the role of a special token, as when a template adds it."""
        return self._replace(bytes=b"", kind=PieceKind.SPECIAL, byte_piece=False)


def normal_pieces(
    ids: Iterable[int], spellings: Iterable[str], datas: Iterable[bytes]
) -> list[Piece]:
    """Make a normal piece of each row of these columns, with no Python call for any."""
    rows = zip(ids, spellings, datas, repeat(PieceKind.NORMAL), repeat(False))
    return [*map(tuple.__new__, repeat(Piece), rows)]


def fallback_piece(id: int, spelling: str) -> Piece:
    """Return the byte-fallback piece that a spelling such as `<0xE2>` names."""
    byte = bytes.fromhex(spelling[3:5])
    return Piece(id, spelling, byte, PieceKind.BYTE_FALLBACK, byte_piece=True)
