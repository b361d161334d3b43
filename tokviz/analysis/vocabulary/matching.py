"""Refuse a model's weights that cannot be those of a tokenizer."""

from pathlib import Path

from tokviz.formats.detect import CUSTOMARY_NAMES, tokenizer_files
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.backend import Backend
from tokviz.model.piece import PieceKind
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined

_SPARE_SHARE, _SPARE_ROWS = 0.1, 1024
"""Padding a matrix for speed adds fewer rows than these two together."""
_LEAST_AGREEMENT = 0.5


def check_weights(handle: TokenizerHandle, weights: Path, rows: int) -> None:
    """Raise if the tokenizer beside the weights has other ids, or if the sizes are far apart.

    A few rows too few are a finding and no refusal: tokens were added, and the model not resized.
    """
    pieces = handle.backend.pieces
    own = _tokenizer_beside(handle, weights)
    lead = f"{weights}: these weights cannot be those of {handle.name}"
    remedy = "Name the model that was trained with it."
    if own is not None and (share := _same_ids(handle.backend, own)) < _LEAST_AGREEMENT:
        raise TokvizError(
            f"{lead}: only {share:.0%} of the ids mean the same in the tokenizer beside them. "
            + remedy
        )
    ids = pieces[-1].id + 1 if pieces else 0
    ordinary = sum(piece.kind not in (PieceKind.ADDED, PieceKind.SPECIAL) for piece in pieces)
    slack = _SPARE_SHARE * ids + _SPARE_ROWS
    if rows > ids + slack or (own is None and rows < ordinary - slack):
        raise TokvizError(f"{lead}: they have {rows:,} rows, and it has {ids:,} ids. {remedy}")


def _tokenizer_beside(handle: TokenizerHandle, weights: Path) -> Backend | None:
    folder = weights if weights.is_dir() else weights.parent
    try:
        with confined(handle.spec.roots):
            files = tokenizer_files(folder)
        if files and files[0].name in CUSTOMARY_NAMES:
            return open_spec(TokenizerSpec(folder, roots=handle.spec.roots)).backend
    except TokvizError:  # Then it tells nothing about the weights.
        pass
    return None


def _same_ids(first: Backend, second: Backend) -> float:
    """Return the share of the ids that both have, which stand for the same piece in both."""
    same = [
        first.content_key(piece) == second.content_key(other)
        for piece in first.pieces
        if (other := second.piece(piece.id))
    ]
    return sum(same) / len(same) if same else 0
