"""Find each token in the text that its ids decode to.

The pieces cannot simply be put end to end, because a decoder adds and strips spaces, and writes
U+FFFD for broken UTF-8. Here it strips the first space, and replaces a lone byte by the three of
U+FFFD:

>>> from tokviz.model.piece import fallback_piece
>>> pieces = [Piece(0, "▁a", b" a"), fallback_piece(1, "<0xE2>"), Piece(2, "b", b"b")]
>>> spans = spans_in_decoded("a\\ufffdb", pieces, np.array([0, 1, 2]))
>>> spans.start.tolist(), spans.end.tolist()
([0, 1, 4], [1, 4, 5])
>>> [ByteStatus(status).name for status in spans.status]
['KEPT', 'REWRITTEN', 'REWRITTEN', 'REWRITTEN', 'KEPT']

`▁a` is found without its space. `<0xE2>` is not found, so it waits, and gets the bytes up to the
next token that is.

A missing or wrong decoder writes spellings instead. Here `▁` is the marker, and not the space that
joins the tokens:

>>> spans = spans_in_decoded("b ▁", [Piece(2, "b", b"b"), Piece(3, "▁", b" ")], np.array([0, 1]))
>>> spans.start.tolist(), spans.end.tolist()
([0, 2], [1, 5])
"""

from collections.abc import Sequence

import numpy as np

from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, covered
from tokviz.model.text import Ints, white_space_bytes

_REPLACEMENT = "\ufffd".encode()
"""The most that a decoder makes of one byte."""


def spans_in_decoded(decoded: str, pieces: Sequence[Piece], index: Ints) -> TokenSpans:
    """Return the spans, in `decoded`, of the tokens `pieces[index[0]]`, `pieces[index[1]]`, ...

    Tokens that do not appear as they are share the stretch between those that do.
    """
    spans, unexplained = _search(decoded, pieces, index, as_spelled=False)
    if not unexplained:
        return spans
    spelled, still_unexplained = _search(decoded, pieces, index, as_spelled=True)
    return spelled if still_unexplained < unexplained else spans


def _search(
    decoded: str, pieces: Sequence[Piece], index: Ints, as_spelled: bool
) -> tuple[TokenSpans, int]:
    """Find the tokens from left to right. With `as_spelled`, a spelling wins over a piece's text.

    Also count the bytes in which no token was found, other than white space and U+FFFD.
    """
    text = decoded.encode()
    forms = [_decoded_forms(piece) for piece in pieces]
    partial = [piece.partial for piece in pieces]
    start, end = np.zeros((2, len(index)), np.int64)
    status = np.zeros(len(text), np.uint8)
    found = np.zeros(len(index), bool)
    cursor = 0
    waiting: list[int] = []  # The tokens since the last one that was found.
    slack = 0  # The most bytes that those can have decoded to.

    def give_to_waiting(stop: int) -> None:
        start[waiting], end[waiting] = cursor, stop
        status[cursor:stop] = ByteStatus.REWRITTEN
        waiting.clear()

    for number, row in enumerate(index.tolist()):
        reach = slack + (bool(waiting) or text[cursor : cursor + 1].isspace())  # An added space.
        spelled = as_spelled and _earliest(text, [pieces[row].spelling.encode()], cursor, reach)
        if spelled:
            match: tuple[int, int] | None = spelled
            if text[slice(*spelled)] not in forms[row]:
                status[slice(*spelled)] = ByteStatus.REWRITTEN
        elif not partial[row]:
            match = _earliest(text, forms[row], cursor, reach)
        else:  # Further on, part of a character would match inside any other, such as U+FFFD.
            match = None if waiting else _earliest(text, forms[row], cursor, 0)

        if match:
            if waiting:
                give_to_waiting(match[0])
            start[number], end[number] = match
            found[number] = True
            cursor, slack = match[1], 0
        elif pieces[row].kind is PieceKind.SPECIAL:  # The decoder skipped it.
            start[number] = end[number] = cursor
        else:
            waiting.append(number)
            slack += len(_REPLACEMENT) * max(len(pieces[row].bytes), len(pieces[row].spelling))
    if waiting:
        give_to_waiting(len(text))

    added_by_decoder = ~covered(start, end, len(text))
    if_added = np.where(white_space_bytes(decoded), ByteStatus.SEPARATOR, ByteStatus.REWRITTEN)
    status[added_by_decoder] = if_added[added_by_decoder]
    rest = np.frombuffer(text, np.uint8)[~covered(start[found], end[found], len(text))]
    unexplained = b"".join(rest.tobytes().replace(_REPLACEMENT, b"").split())
    return TokenSpans(pieces, index, start, end, status), len(unexplained)


def _decoded_forms(piece: Piece) -> list[bytes]:
    """Return what a decoder may write for a piece: its text, or that without a leading space."""
    surface = piece.surface or piece.spelling.encode()
    if surface.startswith(b" ") and len(surface) > 1:
        return [surface, surface[1:]]
    return [surface]


def _earliest(text: bytes, forms: list[bytes], cursor: int, reach: int) -> tuple[int, int] | None:
    """Return the span of the form that starts first, at most `reach` bytes after the cursor."""
    earliest = None
    for form in forms:
        at = text.find(form, cursor, cursor + reach + len(form))
        if at >= 0 and (earliest is None or at < earliest[0]):
            earliest = at, at + len(form)
    return earliest
