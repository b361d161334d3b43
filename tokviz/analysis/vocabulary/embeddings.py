"""Find under-trained tokens, and a token's nearest neighbours, in a model's embeddings.

The indicators are from Land and Bartolo, "Fishing for Magikarp" (2024). Weight decay shrinks an
input embedding that gets no gradient, and the output embeddings of tokens that never occur all
drift the same way. Taking unused special tokens as such a reference is tokviz's own addition.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tokviz.analysis.vocabulary.matching import check_weights
from tokviz.analysis.vocabulary.reachability import unreached_pieces
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.loading.weights import Matrices, read_matrices, weight_files
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import Stamp, confined, stamp

if TYPE_CHECKING:
    from torch import Tensor

NO_REFERENCE = (
    "No under-trained tokens are listed. The embeddings are tied, and no rows were found that are "
    "known to be unused, to compare the others with."
)

_JOB_SIZE = 15 * limits.MB
"""A job gets the time that a worker has for so much text."""
_CANDIDATE_SHARE = 0.02
"""The share of the vocabulary, from the indicator's low end, in which candidates are sought."""
_NEIGHBOURS = 12
_MIN_NORM = 1e-12
"""Keeps a row of zeros from dividing by zero."""
_LEAST_COHERENCE = 0.8
"""Rows are a reference only if their median cosine similarity to their mean is this high."""
_TWIN_SIMILARITY, _LEAST_TWINS, _MOST_SPECIALS = 0.98, 3, 4000
"""Special tokens count as unused if so many of their rows are this alike."""
_NEVER_IN_UTF_8 = {0xC0, 0xC1, *range(0xF5, 0x100)}
_PLACEHOLDER = re.compile(r"[\[<]\|?(unused|reserved|madeupword)\w*\|?[\]>]|madeupword\d+")


class Scored(NamedTuple):
    """A piece, with its value of the indicator or its similarity to another piece."""

    piece: Piece
    value: float


@dataclass(frozen=True)
class EmbeddingReport:
    """The shape of a model's input embeddings, and the tokens that may be under-trained."""

    matrix: str
    """The tensor's name."""
    rows: int
    ids: int
    """One more than the tokenizer's highest id."""
    tied: bool
    """Whether the output embeddings are the same matrix."""
    indicator: str | None
    """What the candidates' values measure, in words. A low value suggests little training.

    None if there is no sound one, and so no candidate.
    """
    candidates: Sequence[Scored]
    """The likeliest first."""
    median: float
    """Of the indicator over all rows, to judge the candidates' values by."""


def read_embeddings(handle: TokenizerHandle, weights: Path) -> EmbeddingReport:
    """Read a model's embeddings in a worker, and rank the tokens that may be under-trained."""
    return run_isolated(partial(_read_embeddings, handle, weights), [handle], _JOB_SIZE, slow=True)


def nearest_neighbours(handle: TokenizerHandle, weights: Path, id: int) -> list[Scored]:
    """Return the pieces whose input embeddings have the highest cosine similarity to this id's."""
    job = partial(_nearest_neighbours, handle, weights, id)
    return run_isolated(job, [handle], _JOB_SIZE, slow=True)


def _read_embeddings(handle: TokenizerHandle, weights: Path) -> EmbeddingReport:
    name, matrix, tied = _matrices(handle, weights)
    pieces = handle.backend.pieces
    rows = len(matrix)
    id_count = pieces[-1].id + 1 if pieces else 0
    embedded = [piece for piece in pieces if piece.id < rows]
    unused_rows = [piece.id for piece in embedded if _never_occurs(piece)]
    if not tied:
        indicator, values = "the norm of the input embedding", matrix.norm(dim=1)
    else:
        references = _references(handle, matrix, unused_rows, id_count)
        sound = ((what, ids) for what, ids in references if _is_coherent(matrix, ids))
        what, reference = next(sound, ("", []))
        if not reference:
            return EmbeddingReport(name, rows, id_count, tied, None, [], 0)
        indicator = f"cosine distance from {len(reference):,} {what}"
        values = 1 - _cosine_similarity(matrix, matrix[reference].mean(0))
        unused_rows += reference
    unreached = unreached_pieces(handle.backend.unlimited)
    excluded = {*unused_rows, *(piece.id for piece in unreached)}
    candidates = _candidates(embedded, values.tolist(), excluded)
    median = float(values.median())
    return EmbeddingReport(name, rows, id_count, tied, indicator, candidates, median)


def _references(
    handle: TokenizerHandle, matrix: "Tensor", never_occurring: list[int], id_count: int
) -> Iterator[tuple[str, list[int]]]:
    """Yield the sets of rows that training should not have used, the surest first."""
    yield "rows known to be unused", never_occurring
    yield "rows known to be unused", list(range(id_count, len(matrix)))  # Past the vocabulary.
    info = handle.info
    in_use = "".join([*info.chat_templates.values(), *info.named_tokens.values()])
    specials = [p.id for p in info.specials if p.id < len(matrix) and p.spelling not in in_use]
    specials = specials[:_MOST_SPECIALS]
    if specials:
        # Tokens that occur get rows of their own. Those that never do end up nearly the same.
        rows = matrix[specials]
        rows = rows / rows.norm(dim=1, keepdim=True).clamp(min=_MIN_NORM)
        alike = rows @ rows.T >= _TWIN_SIMILARITY
        most = alike[alike.sum(1).argmax()].tolist()
        twins = [id for id, is_alike in zip(specials, most, strict=True) if is_alike]
        yield "unused special tokens", twins if len(twins) >= _LEAST_TWINS else []


def _is_coherent(matrix: "Tensor", ids: list[int]) -> bool:
    """Tell whether rows drifted one way. Rows of zeros did not, nor those added after training."""
    rows = matrix[ids]
    return bool(ids) and bool(_cosine_similarity(rows, rows.mean(0)).median() >= _LEAST_COHERENCE)


def _candidates(pieces: list[Piece], values: list[float], excluded: set[int]) -> list[Scored]:
    """Return the pieces of ordinary, whole text among those with the lowest values.

    The `excluded` ids cannot occur in training, so a low value is no news for them. They can fill
    the low end, which is therefore always longer than their number.
    """
    ranked = sorted(pieces, key=lambda piece: values[piece.id])
    count = max(round(_CANDIDATE_SHARE * len(ranked)), len(excluded) + 1)
    return [
        Scored(piece, values[piece.id])
        for piece in ranked[:count]
        if piece.kind is PieceKind.NORMAL
        and not (piece.byte_piece or piece.partial or piece.id in excluded)
    ]


def _nearest_neighbours(handle: TokenizerHandle, weights: Path, id: int) -> list[Scored]:
    matrix = _matrices(handle, weights).input
    if id >= len(matrix):
        raise TokvizError(f"{weights}: the embeddings have no row {id}.")
    count = min(_NEIGHBOURS + 1, len(matrix))  # The nearest is the row itself.
    similarities, rows = _cosine_similarity(matrix, matrix[id]).topk(count)
    found = zip(map(handle.backend.piece, rows.tolist()), similarities.tolist(), strict=True)
    return [Scored(piece, similarity) for piece, similarity in found if piece and piece.id != id]


def _cosine_similarity(matrix: "Tensor", vector: "Tensor") -> "Tensor":
    norms: Tensor = matrix.norm(dim=1) * vector.norm()
    return matrix @ vector / norms.clamp(min=_MIN_NORM)


def _matrices(handle: TokenizerHandle, weights: Path) -> Matrices:
    with confined(handle.spec.roots):
        matrices = _read_cached(weights, tuple(map(stamp, weight_files(weights))))
    check_weights(handle, weights, len(matrices.input))
    return matrices


@lru_cache(maxsize=1)
def _read_cached(weights: Path, file_stamps: tuple[Stamp, ...]) -> Matrices:
    """Keep the last model's matrices, until its `file_stamps` change."""
    return read_matrices(weights)


def _never_occurs(piece: Piece) -> bool:
    """Return whether the piece is a byte that UTF-8 never uses, or a reserved placeholder."""
    if piece.byte_piece:
        return piece.bytes[0] in _NEVER_IN_UTF_8
    return bool(_PLACEHOLDER.fullmatch(piece.spelling))
