"""An entry of a vocabulary."""

import builtins
from enum import StrEnum
from typing import NamedTuple


class PieceKind(StrEnum):
    NORMAL = "normal"
    BYTE_FALLBACK = "byte_fallback"
    SPECIAL = "special"
    ADDED = "added"
    UNKNOWN = "unknown"


class Piece(NamedTuple):
    id: int
    spelling: str
    """As the vocabulary stores it: `Ġthe`, `##ing`, `<0xE2>`."""
    bytes: builtins.bytes = b""
    """The text that it stands for; empty for special and unknown pieces."""
    kind: PieceKind = PieceKind.NORMAL
    byte_piece: bool = False

    @property
    def partial(self) -> bool:
        """Whether the bytes are not whole UTF-8 characters."""
        return self.bytes.decode(errors="ignore").encode() != self.bytes

    @property
    def surface(self) -> builtins.bytes:
        """The text that yields this piece. A special one is typed as it is spelled."""
        return self.spelling.encode() if self.kind is PieceKind.SPECIAL else self.bytes

    def as_special(self) -> "Piece":
        return self._replace(bytes=b"", kind=PieceKind.SPECIAL, byte_piece=False)


def fallback_piece(id: int, spelling: str) -> Piece:
    """The piece that a spelling such as `<0xE2>` names."""
    return Piece(
        id, spelling, bytes.fromhex(spelling[3:5]), PieceKind.BYTE_FALLBACK, byte_piece=True
    )
