"""Find each token in the text that its ids decode to."""

from collections.abc import Sequence

import numpy as np

from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, covered
from tokviz.model.text import Ints, white_space_bytes


def spans_in_decoded(decoded: str, pieces: Sequence[Piece], index: Ints) -> TokenSpans:
    """Find each token in the decoded text.

    A decoder adds and strips spaces, and writes U+FFFD for broken UTF-8. Tokens that do not appear
    as they are share the stretch between those that do.
    """
    text = decoded.encode()
    forms = [_forms(piece) for piece in pieces]
    partial = [piece.partial for piece in pieces]
    start, end = np.zeros((2, len(index)), np.int64)
    status = np.zeros(len(text), np.uint8)
    cursor = slack = 0
    waiting: list[int] = []

    def share_out(stop: int) -> None:
        start[waiting], end[waiting] = cursor, stop
        status[cursor:stop] = ByteStatus.REWRITTEN
        waiting.clear()

    for number, row in enumerate(index.tolist()):
        reach = 0 if partial[row] and not waiting else slack + 1
        found = (text.find(form, cursor, cursor + reach + len(form)) for form in forms[row])
        hits = [(at, form) for at, form in zip(found, forms[row], strict=True) if at >= 0]
        if hits and not (partial[row] and waiting):
            at, form = min(hits, key=lambda hit: hit[0])
            if waiting:
                share_out(at)
            start[number], end[number] = at, at + len(form)
            cursor, slack = at + len(form), 0
        elif pieces[row].kind is PieceKind.SPECIAL:  # The decoder skipped it.
            start[number] = end[number] = cursor
        else:
            waiting.append(number)
            slack += 3 * max(len(pieces[row].bytes), len(pieces[row].spelling))
    if waiting:
        share_out(len(text))
    added = ~covered(start, end, len(text))
    status[added] = np.where(
        white_space_bytes(decoded), ByteStatus.SEPARATOR, ByteStatus.REWRITTEN
    )[added]
    return TokenSpans(pieces, index, start, end, status)


def _forms(piece: Piece) -> list[bytes]:
    surface = piece.surface or piece.spelling.encode()
    if surface.startswith(b" "):
        return [surface, surface[1:]] if surface[1:] else [surface]
    return [surface]
