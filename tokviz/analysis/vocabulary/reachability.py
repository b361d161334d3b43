"""Find the pieces of a vocabulary that no text seems to give."""

import numpy as np

from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError, native_errors

# What goes before and after a piece's text. Some pieces occur only inside a word or at one end of
# it, and need a neighbour that does not merge with them: a rare letter, or another script's.
CONTEXTS = [
    ("", ""),
    ("中", ""),
    ("q", ""),
    ("", "q"),
    ("a ", " a"),
    ("", "中"),
    ("zq", "zq"),
    ("\n", "\n"),
    ("0", ""),
    ("(", ")"),
    ("х", ""),
    ("ꙮ", ""),
    ("ʔ", ""),
    ("ψ", ""),
]


def unreached_pieces(backend: Backend) -> list[Piece]:
    """Return the ordinary pieces that their own text does not give, in any of a few contexts.

    That is no proof: another context might give one.
    """
    unreached = [piece for piece in backend.pieces if piece.kind is PieceKind.NORMAL]
    if types := backend.definition and backend.definition.token_types:
        unreached = [piece for piece in unreached if types.get(piece.spelling) != "unused"]
    own_texts = {piece.id: texts_containing(piece.bytes) for piece in unreached if piece.bytes}
    for before, after in CONTEXTS:
        texts = {before + t + after: None for p in unreached for t in own_texts.get(p.id, ())}
        seen = set(_encode_skipping_failures(backend, [*texts]).tolist())
        unreached = [piece for piece in unreached if piece.id not in seen]
    return unreached


def _encode_skipping_failures(backend: Backend, texts: list[str]) -> Ints:
    """Return the ids of the texts, end to end, without those that the tokenizer fails on.

    One such text fails its whole batch, so a failed batch is halved. `lint` reports the failure
    in another check.
    """
    try:
        with native_errors(""):
            return backend.encode_batch(texts, specials=False).ids
    except TokvizError:
        if len(texts) == 1:
            return np.empty(0, np.int64)
        middle = len(texts) // 2
        halves = texts[:middle], texts[middle:]
        return np.concatenate([_encode_skipping_failures(backend, half) for half in halves])
