"""Two vocabularies side by side: what they share, and how the numbers moved."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from tokviz.model.backend import Backend
from tokviz.model.piece import Piece
from tokviz.runtime.wording import counted, listing

_RELATED_SHARE = 0.8
_FEWEST_UNRELATED = 200


class Entry(NamedTuple):
    old: Piece | None
    new: Piece | None


@dataclass(frozen=True)
class Vocabularies:
    """Across formats, pieces are matched by what they mean, not by how they are spelled."""

    old_size: int
    new_size: int
    removed: list[Piece]
    added: list[Piece]
    renumbered: list[tuple[Piece, Piece]]

    @classmethod
    def of(cls, old: Backend, new: Backend, by_spelling: bool) -> "Vocabularies":
        before, after = (_keyed(backend, by_spelling) for backend in (old, new))
        return cls(
            len(before),
            len(after),
            [piece for key, piece in before.items() if key not in after],
            [piece for key, piece in after.items() if key not in before],
            [(p, after[key]) for key, p in before.items() if after.get(key, p).id != p.id],
        )

    @property
    def shared(self) -> int:
        return self.old_size - len(self.removed)

    @property
    def unrelated(self) -> bool:
        return are_unrelated(self.shared, min(self.old_size, self.new_size))

    def entries(self) -> list[Entry]:
        return [
            *(Entry(piece, None) for piece in self.removed),
            *(Entry(None, piece) for piece in self.added),
            *(Entry(*pair) for pair in self.renumbered),
        ]

    def describe_numbers(self) -> str:
        moves = [(old.spelling, old.id, new.id) for old, new in self.renumbered]
        one_by_one = [f"{piece} from {old} to {new}" for piece, old, new in moves[:5]]
        ((shift, count),) = Counter(new - old for _, old, new in moves).most_common(1)
        if len(moves) <= 4 or count < 0.9 * len(moves):
            which = listing(one_by_one, 4) if len(moves) <= 4 else f"{', '.join(one_by_one[:3])}, …"
            return f"Same pieces, other ids: {counted(len(moves), 'piece')} moved, {which}."
        shifted = [old for _, old, new in moves if new - old == shift]
        others = f", and {len(moves) - count:,} more moved otherwise" * (count < len(moves))
        return (
            f"Same pieces, ids {shift:+} from {min(shifted)} on "
            f"({counted(count, 'piece')}, up to the old id {max(shifted)}){others}."
        )


def are_unrelated(shared: int, smaller_size: int) -> bool:
    return shared < _RELATED_SHARE * smaller_size and smaller_size - shared >= _FEWEST_UNRELATED


def _keyed(backend: Backend, by_spelling: bool) -> dict[bytes, Piece]:
    pieces: dict[bytes, Piece] = {}
    for piece in backend.pieces:
        key = piece.spelling.encode() if by_spelling else backend.content_key(piece)
        pieces[key + b"\xfd" + piece.spelling.encode() if key in pieces else key] = piece
    return pieces
