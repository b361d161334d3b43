"""Ids that no text gives."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.analysis.explain.bpe import merge
from tokviz.analysis.explain.explanation import model_of
from tokviz.analysis.lint.finding import Finding
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.wording import counted, listing

_CONTEXTS = [("", ""), ("中", ""), ("q", ""), ("", "q"), ("a ", " a"), ("", "中"), ("zq", "zq")]
_CONTEXTS += [("\n", "\n"), ("0", ""), ("(", ")"), ("х", ""), ("ꙮ", ""), ("ʔ", ""), ("ψ", "")]
_UNTRAINED = "Their embeddings stay untrained, and a model that emits one can derail."


def unreached(backend: Backend) -> list[Piece]:
    """The ordinary pieces that their own text does not give, in any of a few contexts."""
    left = [piece for piece in backend.pieces if piece.kind is PieceKind.NORMAL]
    for before, after in _CONTEXTS:
        texts = [
            before + text + after for p in left if p.bytes for text in texts_containing(p.bytes)
        ]
        seen = set(np.unique(_ids(backend, texts)).tolist())
        left = [piece for piece in left if piece.id not in seen]
    return left


def unreachable(backend: Backend, left: Sequence[Piece]) -> Iterator[Finding]:
    model = model_of(backend) if backend.definition else None
    proven = []
    if model and model.kind == "BPE" and not model.settings.get("ignore_merges"):
        # BPE gives a piece in some text only if it gives it for the piece's own.
        plain = [] if model.prefix or model.suffix else [p for p in left if len(p.spelling) > 1]
        proven = [piece for piece in plain if len(merge(model, piece.spelling).trees) > 1]
    if proven:
        yield Finding(
            "unreachable-token",
            "warning",
            f"No order of merges makes {_some(proven)}.",
            _UNTRAINED,
            "Restore the merges that make them, or leave the pieces out.",
            next(iter(texts_containing(proven[0].bytes)), None),
        )
    if rest := sorted(set(left) - set(proven)):
        yield Finding(
            "unreachable-token",
            "info",
            f"No text that was tried gives {_some(rest)}.",
            _UNTRAINED,
            "None, if they are placeholders or bytes that UTF-8 never uses.",
            next(
                (text for piece in rest if piece.bytes for text in texts_containing(piece.bytes)),
                None,
            ),
        )


def numbering(backend: Backend) -> Iterator[Finding]:
    ids = np.array([piece.id for piece in backend.pieces], np.int64)
    if len(ids) and len(gaps := np.setdiff1d(np.arange(ids.max()), ids)):
        yield Finding(
            "id-gap",
            "warning",
            f"The ids skip {counted(len(gaps), 'number')}: {listing([*map(str, gaps)])}.",
            f"An embedding matrix of {len(ids):,} rows, one per piece, is too small.",
            f"Size it for {ids.max() + 1:,} ids, or renumber the pieces.",
        )
    own = backend.definition.ids if backend.definition else {}
    uses = Counter(own.values())
    if shared := [f"{piece} ({id})" for piece, id in own.items() if uses[id] > 1]:
        yield Finding(
            "duplicate-id",
            "error",
            f"Several pieces have one id: {listing(shared, 4)}.",
            "The model cannot tell them apart, and only one of them can be decoded.",
            "Give each piece an id of its own.",
        )


def _ids(backend: Backend, texts: list[str]) -> np.ndarray:
    """Leaves out the texts that the tokenizer fails on, which another check reports."""
    try:
        with native_errors(""):
            return backend.encode_batch(texts, specials=False).ids
    except TokvizError:
        if len(texts) == 1:
            return np.empty(0, np.int64)
        half = len(texts) // 2
        return np.concatenate([_ids(backend, texts[:half]), _ids(backend, texts[half:])])


def _some(pieces: Sequence[Piece]) -> str:
    return (
        f"{counted(len(pieces), 'piece')}: {listing([p.spelling or '(empty)' for p in pieces], 5)}"
    )
