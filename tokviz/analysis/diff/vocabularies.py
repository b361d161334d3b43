"""Match the pieces of two vocabularies, to see what they share and whose ids moved."""

from dataclasses import dataclass
from itertools import filterfalse

from tokviz.model.backend import Backend
from tokviz.model.piece import Piece, PieceKind

_RELATED_SHARE = 0.8
_FEWEST_UNRELATED = 200
_DUPLICATE_MARK = b"\xfd"
"""Never occurs in UTF-8."""


@dataclass(frozen=True)
class Vocabularies:
    """How two vocabularies differ."""

    old_size: int
    new_size: int
    shared: int
    """How many pieces both have under one name."""
    removed: list[Piece]
    added: list[Piece]
    renumbered: list[tuple[Piece, Piece]]
    """Each piece whose id changed, as the old and as the new vocabulary has it."""

    @classmethod
    def of(cls, old: Backend, new: Backend, by_spelling: bool) -> "Vocabularies":
        """Match pieces by spelling, or else, as across formats, by the text that they stand for."""
        before, after = _pieces_by_name(old, by_spelling), _pieces_by_name(new, by_spelling)
        only_after = [*filterfalse(before.__contains__, after)]
        only_before = [*filterfalse(after.__contains__, before)]
        shared = len(after) - len(only_after)
        # A token that is special on one side only stands for other text there, but is not missing.
        unmatched = {before[name].spelling: name for name in only_before}
        for name in only_after:
            if old_name := unmatched.pop(after[name].spelling, None):
                if before[old_name].kind is after[name].kind is PieceKind.NORMAL:
                    continue  # As `the`, which starts a word in WordPiece and goes on one in BPE.
                after[old_name] = after.pop(name)
        in_new = map(after.get, before, before.values())
        return cls(
            old_size=len(before),
            new_size=len(after),
            shared=shared,
            removed=[before[name] for name in only_before if name not in after],
            added=[after[name] for name in only_after if name in after],
            renumbered=[
                (a, b) for a, b in zip(before.values(), in_new, strict=True) if a.id != b.id
            ],
        )

    @property
    def unrelated(self) -> bool:
        return are_unrelated(self.shared, min(self.old_size, self.new_size))

    def entries(self) -> list[tuple[Piece | None, Piece | None]]:
        """List each piece that differs as both sides have it, with None where one lacks it."""
        removed = [(piece, None) for piece in self.removed]
        return [*removed, *((None, piece) for piece in self.added), *self.renumbered]


def are_unrelated(shared: int, smaller_size: int) -> bool:
    """Tell whether too much of the smaller vocabulary is unshared, both as a share and a count."""
    return shared < _RELATED_SHARE * smaller_size and smaller_size - shared >= _FEWEST_UNRELATED


def piece_names(backend: Backend, by_spelling: bool) -> list[bytes]:
    """Return the name by which each of `backend.pieces` is matched with another vocabulary's.

    That is its spelling, or else its `content_key`. A second piece of one name is told apart by its
    spelling.
    """
    return [*_pieces_by_name(backend, by_spelling)]


def _pieces_by_name(backend: Backend, by_spelling: bool) -> dict[bytes, Piece]:
    pieces, key = backend.pieces, backend.content_key
    names = [piece.spelling.encode() for piece in pieces] if by_spelling else map(key, pieces)
    named: dict[bytes, Piece] = {}
    for name, piece in zip(names, pieces, strict=True):
        while named.setdefault(name, piece) is not piece:
            name += _DUPLICATE_MARK + piece.spelling.encode()
    return named
