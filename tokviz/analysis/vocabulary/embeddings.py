"""What a model's embeddings say about its tokens.

The indicators are from Land and Bartolo, "Fishing for Magikarp" (2024). Weight decay shrinks an
input embedding that gets no gradient, and the output embeddings of tokens that never occur all
drift the same way.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from tokviz.analysis.lint.losses import NEVER_IN_UTF_8
from tokviz.analysis.lint.reach import unreached
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.loading.weights import Matrices, read_matrices, weight_files
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import Stamp, confined, stamp

_SIZE = 15 * limits.MB
_CANDIDATE_SHARE = 0.02
_NEIGHBOURS = 12
_PLACEHOLDER = re.compile(r"[\[<]\|?(unused|reserved|madeupword)\w*\|?[\]>]|madeupword\d+")


class Scored(NamedTuple):
    piece: Piece
    value: float


@dataclass(frozen=True)
class EmbeddingReport:
    matrix: str
    rows: int
    ids: int
    """One more than the highest."""
    tied: bool
    indicator: str
    candidates: Sequence[Scored]
    """The likeliest first."""
    median: float


def read_embeddings(handle: TokenizerHandle, weights: Path) -> EmbeddingReport:
    return run_isolated(partial(_read_embeddings, handle, weights), [handle], _SIZE, slow=True)


def nearest_neighbours(handle: TokenizerHandle, weights: Path, id: int) -> list[Scored]:
    """By the cosine similarity of the input embeddings."""
    return run_isolated(
        partial(_nearest_neighbours, handle, weights, id), [handle], _SIZE, slow=True
    )


def _read_embeddings(handle: TokenizerHandle, weights: Path) -> EmbeddingReport:
    name, matrix, tied = _matrices(handle, weights)
    pieces = handle.backend.pieces
    ids = pieces[-1].id + 1 if pieces else 0
    unused = [p.id for p in pieces if _never_occurs(p) and p.id < len(matrix)]
    unused = unused or [*range(ids, len(matrix))]
    if tied and unused:
        indicator = f"cosine distance from {len(unused):,} rows known to be unused"
        reference = matrix[unused].mean(0)
        values = 1 - matrix @ reference / (matrix.norm(dim=1) * reference.norm()).clamp(min=1e-12)
    elif tied:
        indicator = "distance from the mean row, as no row is known to be unused"
        values = (matrix - matrix.mean(0)).norm(dim=1)
    else:
        indicator, values = "the norm of the input embedding", matrix.norm(dim=1)
    excluded = {*unused, *(piece.id for piece in unreached(handle.backend.unlimited))}
    scores = values.tolist()
    ranked = sorted(
        (Scored(piece, scores[piece.id]) for piece in pieces if piece.id < len(scores)),
        key=lambda scored: scored.value,
    )
    candidates = [
        scored
        for scored in ranked[: max(round(_CANDIDATE_SHARE * len(ranked)), len(excluded) + 1)]
        if scored.piece.kind is PieceKind.NORMAL
        and not (scored.piece.byte_piece or scored.piece.partial or scored.piece.id in excluded)
    ]
    return EmbeddingReport(
        name, len(matrix), ids, tied, indicator, candidates, float(values.median())
    )


def _nearest_neighbours(handle: TokenizerHandle, weights: Path, id: int) -> list[Scored]:
    matrix = _matrices(handle, weights).input
    if id >= len(matrix):
        raise TokvizError(f"{weights}: the embeddings have no row {id}.")
    similarity = matrix @ matrix[id] / (matrix.norm(dim=1) * matrix[id].norm()).clamp(min=1e-12)
    values, rows = similarity.topk(min(_NEIGHBOURS + 1, len(matrix)))
    found = zip(map(handle.backend.piece, rows.tolist()), values.tolist(), strict=True)
    return [Scored(piece, value) for piece, value in found if piece and piece.id != id]


def _matrices(handle: TokenizerHandle, weights: Path) -> Matrices:
    with confined(handle.spec.roots):
        return _read(weights, tuple(map(stamp, weight_files(weights))))


@lru_cache(maxsize=1)
def _read(weights: Path, _: tuple[Stamp, ...]) -> Matrices:
    return read_matrices(weights)


def _never_occurs(piece: Piece) -> bool:
    if piece.byte_piece:
        return piece.bytes[0] in NEVER_IN_UTF_8
    return bool(_PLACEHOLDER.fullmatch(piece.spelling))
