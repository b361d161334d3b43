"""A GGUF file's token table, checked, and with the types that llama.cpp gives its tokens."""

import re
from dataclasses import dataclass

import numpy as np

from tokviz.formats.gguf.header import Header, readable
from tokviz.formats.gguf.token_types import correct_types, stripping
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.formats.sentencepiece.proto import PieceType
from tokviz.model.piece import FALLBACK_SPELLING, Piece, PieceKind, fallback_piece
from tokviz.runtime import limits

PREFIX = "tokenizer.ggml."
MARKER = "\u2581"

# llama.cpp reads a token as a C string, so it never matches one with a NUL.
_UNMATCHABLE = re.compile("[\0\ud800-\udfff]")
_MATCHED_WHOLE = [PieceType.UNKNOWN, PieceType.CONTROL, PieceType.USER_DEFINED]


@dataclass(frozen=True)
class Added:
    """A token that is cut out of the text before the model sees it."""

    id: int
    content: str
    special: bool
    lstrip: bool
    rstrip: bool


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    types: list[int]
    scores: list[float]
    ids: dict[str, int]
    """The tokens that a text can reach. Of equal ones, that is the last."""
    added: list[Added]

    def piece(self, id: int, spelling: Spelling) -> Piece | None:
        if not 0 <= id < len(self.tokens):
            return None
        token, kind = self.tokens[id], self.types[id]
        shown, raw = readable(token), token.encode(errors="surrogateescape")
        if kind == PieceType.UNKNOWN:
            return Piece(id, shown, kind=PieceKind.UNKNOWN)
        if kind == PieceType.CONTROL:
            return Piece(id, shown, kind=PieceKind.SPECIAL)
        if kind == PieceType.USER_DEFINED:
            return Piece(id, shown, raw, PieceKind.ADDED)
        if spelling.byte_fallback and FALLBACK_SPELLING.fullmatch(token):
            return fallback_piece(id, token)
        return spelling.piece(id, token) if shown == token else Piece(id, shown, raw)

    def decode(
        self, ids: list[int], spelling: Spelling, keep_specials: bool, prefixed: bool
    ) -> str:
        """Join the pieces, less the space that goes before a `prefixed` text."""
        texts = {}
        for piece in filter(None, (self.piece(id, spelling) for id in set(ids))):
            if piece.kind in (PieceKind.SPECIAL, PieceKind.UNKNOWN):
                texts[piece.id] = piece.spelling.encode() if keep_specials else b""
            else:
                texts[piece.id] = piece.bytes
        text = b"".join([texts[id] for id in ids]).decode(errors="replace")
        first = next((id for id in ids if texts[id]), None)
        typed = first is not None and self.types[first] in _MATCHED_WHOLE
        return text.removeprefix(" ") if prefixed and not typed else text

    @property
    def has_all_bytes(self) -> bool:
        ids = [self.ids.get(f"<0x{byte:02X}>") for byte in range(256)]
        return all(id is not None and self.types[id] not in _MATCHED_WHOLE for id in ids)


def read_vocabulary(header: Header) -> Vocabulary:
    tokens = header.strings(f"{PREFIX}tokens")
    if not tokens:
        raise header.damaged(f"{PREFIX}tokens is missing or empty")
    if (longest := max(map(len, tokens))) > limits.PIECE_CHARACTERS:
        raise header.damaged(
            f"a token has {longest:,} characters, past the limit of {limits.PIECE_CHARACTERS:,}"
        )
    ids = dict(zip(tokens, range(len(tokens)), strict=True))
    ids.pop("", None)
    if _UNMATCHABLE.search("".join(tokens)):
        ids = {token: id for token, id in ids.items() if not _UNMATCHABLE.search(token)}

    types = _column(header, "token_type", len(tokens), PieceType.NORMAL, whole=True).tolist()
    correct_types(header, ids, types)
    with np.errstate(all="ignore"):  # Casting a NaN or too large a number warns.
        scores = _column(header, "scores", len(tokens), 0, whole=False).astype(np.float32)
    if not np.isfinite(scores).all():
        scores = np.nan_to_num(scores)

    strips = stripping(header)
    added = [
        Added(id, tokens[id], types[id] != PieceType.USER_DEFINED, *strips(tokens[id]))
        for id in np.flatnonzero(np.isin(types, _MATCHED_WHOLE)).tolist()
        if ids.get(tokens[id]) == id
    ]
    return Vocabulary(tokens, types, scores.tolist(), ids, added)


def _column(header: Header, name: str, size: int, default: int, whole: bool) -> np.ndarray:
    column = header.numbers(PREFIX + name, whole)
    if column is None:
        return np.full(size, default)
    if len(column) < size:
        raise header.damaged(f"{PREFIX}{name} has {len(column):,} entries for {size:,} tokens")
    return column[:size]
