"""Place tokens on a text, given nothing but their ids."""

from collections.abc import Callable

import numpy as np

from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, end_to_end, index_pieces
from tokviz.model.text import Ints
from tokviz.offsets.alignment import Alignment, Edit

_ONE_BYTE = dict.fromkeys(range(0xDC80, 0xDD00), "\x1a")


def spans_from_ids(text: str, ids: Ints, lookup: Callable[[int], Piece]) -> TokenSpans:
    """Exact where the tokens add up to the text. Elsewhere, by the fewest edits between the two."""
    pieces, index = index_pieces(ids, lookup)
    data = text.encode()
    surfaces = [_surface(piece, data) for piece in pieces]
    spelled = [surfaces[row] for row in index.tolist()]
    if b"".join(spelled) != data:
        _omit_template(spelled, [pieces[row] for row in index.tolist()], data)
    lengths = np.array([len(surface) for surface in spelled], np.int64)
    spans = end_to_end(pieces, index, lengths)
    spans.status[np.repeat(spans.where(lambda p: p.kind is PieceKind.UNKNOWN), lengths)] = (
        ByteStatus.UNKNOWN
    )
    joined = b"".join(spelled).decode(errors="surrogateescape").translate(_ONE_BYTE)
    if joined == text:
        return spans
    return Alignment.from_edits(text, joined, edits_between(text, joined)).project(spans)


def _surface(piece: Piece, data: bytes) -> bytes:
    if piece.kind is PieceKind.UNKNOWN:
        return b"\x1a"
    return b"" if piece.kind is PieceKind.SPECIAL and piece.surface not in data else piece.surface


def _omit_template(spelled: list[bytes], pieces: list[Piece], data: bytes) -> None:
    """Of a special token that is also typed, the outermost surplus comes from a template."""
    for piece in {piece for piece in pieces if piece.kind is PieceKind.SPECIAL}:
        places = [number for number, other in enumerate(pieces) if other is piece]
        places.sort(key=lambda number: min(number, len(pieces) - 1 - number))
        for number in places[: max(0, len(places) - data.count(piece.surface))]:
            spelled[number] = b""


def edits_between(text: str, joined: str) -> list[Edit]:
    """Touching edits are one, so that an unknown token covers all the text that it replaced."""
    from rapidfuzz.distance import Levenshtein  # Most runs never need it.

    edits: list[Edit] = []
    touching = False
    for step in Levenshtein.opcodes(text, joined, score_hint=64):
        if step.tag != "equal":
            start, _, count = edits.pop() if touching else (step.src_start, 0, 0)
            edits.append((start, step.src_end, count + step.dest_end - step.dest_start))
        touching = step.tag != "equal"
    return edits
