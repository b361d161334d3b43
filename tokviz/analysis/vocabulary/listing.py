"""List the pieces of a vocabulary that have some text, ids or kind."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

from tokviz.analysis.vocabulary import patterns
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice, Option
from tokviz.runtime.wording import quoted

_ID_RANGE = re.compile(r"\s*([0-9]{1,17})\s*(?:[-–]\s*([0-9]{1,17})\s*)?")
"""A number with more digits could overflow a catalogue's 64-bit ids."""


@dataclass(frozen=True)
class PieceList:
    """The pieces that a search found, in the order of their ids."""

    tokenizer: str
    total: int
    """How many pieces the whole vocabulary has."""
    pieces: Sequence[Piece]
    notices: Sequence[Notice]

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz vocab --json`, but for its version."""
        pieces = [
            {
                "id": piece.id,
                "piece": piece.spelling,
                "text": piece_text(piece),
                "bytes": piece.bytes.hex(),
                "kind": piece.kind.value,
            }
            for piece in self.pieces
        ]
        return vars(self) | {"pieces": pieces}


def piece_text(piece: Piece) -> str:
    """Return the text that yields a piece, with U+FFFD for a part of a character."""
    return piece.surface.decode(errors="replace")


def id_range(text: str) -> range:
    """Read `A-B`, which includes both ends, or a single id.

    >>> list(id_range("7-9")), list(id_range("7"))
    ([7, 8, 9], [7])
    """
    match = _ID_RANGE.fullmatch(text)
    if not match:
        raise TokvizError(
            f"{quoted(text)} is not a range of ids. Write the first and the last, as in 100-120."
        )
    first, last = int(match[1]), int(match[2] or match[1])
    if last < first:
        raise TokvizError(f"The range {first}-{last} runs backwards. Write {last}-{first}.")
    return range(first, last + 1)


def list_pieces(
    handle: TokenizerHandle,
    query: str = "",
    regex: bool = False,
    ids: range | None = None,
    kind: PieceKind | None = None,
) -> PieceList:
    """Return the pieces that meet every condition that is given."""
    if handle.spec.is_engine and not handle.spec.vocabulary:
        raise TokvizError(f"{handle.name}: an engine gives only ids.", Option.VOCABULARY)
    job = partial(_list_pieces, handle, query, regex, ids, kind)
    return run_isolated(job, [handle], workers.LOADING_SIZE, slow=True)


def _list_pieces(
    handle: TokenizerHandle, query: str, regex: bool, ids: range | None, kind: PieceKind | None
) -> PieceList:
    every = handle.backend.pieces
    pieces = [p for p in every if (ids is None or p.id in ids) and kind in (None, p.kind)]
    if query:
        search = patterns.matching if regex else patterns.containing
        found = search(query, [*map(piece_text, pieces)], [piece.spelling for piece in pieces])
        pieces = [*compress(pieces, found)]
    return PieceList(handle.name, len(every), pieces, handle.info.notices)
