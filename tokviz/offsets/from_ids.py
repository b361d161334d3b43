"""Find the spans of tokens in a text, given nothing but their ids.

Join what the tokens spell, and treat that as a rewriting of the text. A tokenizer that lowercases
and drops spaces gives `hi` and `you` for "Hi you". The fewest edits from there to "hiyou" replace
the "H" and delete the space:

>>> edits_between("Hi you", "hiyou")
[(0, 1, 1), (2, 3, 0)]
>>> vocabulary = [Piece(0, "hi", b"hi"), Piece(1, "you", b"you")]
>>> spans = spans_from_ids("Hi you", np.array([0, 1]), vocabulary.__getitem__)
>>> spans.start.tolist(), spans.end.tolist()
([0, 3], [2, 6])
>>> [ByteStatus(status).name for status in spans.status]
['REWRITTEN', 'KEPT', 'DROPPED', 'KEPT', 'KEPT', 'KEPT']
"""

from collections.abc import Callable

import numpy as np

from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, end_to_end, index_pieces
from tokviz.model.text import Ints
from tokviz.offsets.alignment import Alignment, Edit

_SUBSTITUTE = "\x1a"
"""Stands for an unknown token, or a byte that is not UTF-8. As one byte, it shifts no span."""
_SUBSTITUTE_ESCAPED_BYTES = dict.fromkeys(range(0xDC80, 0xDD00), _SUBSTITUTE)
"""A `str.translate` table for the surrogates that "surrogateescape" gives."""
_EXPECTED_EDITS = 64
"""A hint that makes the search quick for similar texts. It is no limit."""


def spans_from_ids(text: str, ids: Ints, lookup: Callable[[int], Piece]) -> TokenSpans:
    """Return the spans of the tokens that `text` was encoded to. `lookup` gives an id's piece.

    They are exact where the tokens add up to the text, and elsewhere follow the fewest edits.
    Unknown tokens that stand side by side can share one span.
    """
    pieces, index = index_pieces(ids, lookup)
    data = text.encode()
    piece_texts = [_text_of(piece, data) for piece in pieces]
    token_texts = [piece_texts[row] for row in index.tolist()]
    if b"".join(token_texts) != data:
        _blank_template_tokens(token_texts, [pieces[row] for row in index.tolist()], data)

    lengths = np.array([len(token_text) for token_text in token_texts], np.int64)
    spans = end_to_end(pieces, index, lengths)
    is_unknown = spans.where(lambda piece: piece.kind is PieceKind.UNKNOWN)
    spans.status[np.repeat(is_unknown, lengths)] = ByteStatus.UNKNOWN

    joined = b"".join(token_texts).decode(errors="surrogateescape")
    joined = joined.translate(_SUBSTITUTE_ESCAPED_BYTES)
    if joined == text:
        return spans
    return Alignment.from_edits(text, joined, edits_between(text, joined)).project(spans)


def edits_between(source: str, result: str) -> list[Edit]:
    """Return the fewest edits that turn `source` into `result`.

    Edits that touch are merged, so that an unknown token covers all the text that it replaced.
    """
    from rapidfuzz.distance import Levenshtein  # Most runs never need it.

    edits: list[Edit] = []
    follows_an_edit = False
    for step in Levenshtein.opcodes(source, result, score_hint=_EXPECTED_EDITS):
        if step.tag != "equal":
            start, count = step.src_start, step.dest_end - step.dest_start
            if follows_an_edit:
                start, _, earlier_count = edits.pop()
                count += earlier_count
            edits.append((start, step.src_end, count))
        follows_an_edit = step.tag != "equal"
    return edits


def _text_of(piece: Piece, data: bytes) -> bytes:
    """Return what to look for in `data`. A special token that is not typed there is inserted."""
    if piece.kind is PieceKind.UNKNOWN:
        return _SUBSTITUTE.encode()
    if piece.kind is PieceKind.SPECIAL and piece.surface not in data:
        return b""
    return piece.surface


def _blank_template_tokens(token_texts: list[bytes], tokens: list[Piece], data: bytes) -> None:
    """Empty the texts of the special tokens that a template added, though they are also typed.

    Where there are more of one than `data` holds, the outermost are taken as the template's.
    """
    for special in {piece for piece in tokens if piece.kind is PieceKind.SPECIAL}:
        places = [number for number, piece in enumerate(tokens) if piece is special]
        places.sort(key=lambda number: min(number, len(tokens) - 1 - number))
        surplus = max(0, len(places) - data.count(special.surface))
        for number in places[:surplus]:
            token_texts[number] = b""
