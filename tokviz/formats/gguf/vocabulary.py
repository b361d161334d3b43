"""A GGUF file's token table, checked, and with the names and types that llama.cpp gives tokens."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tokviz.formats.gguf import token_types
from tokviz.formats.gguf.header import PREFIX, Header, readable
from tokviz.formats.gguf.roles import role_ids
from tokviz.formats.gguf.token_types import MATCHED_WHOLE, TYPE_NAMES
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.formats.sentencepiece.proto import PieceType
from tokviz.model.definition import Definition
from tokviz.model.piece import FALLBACK_SPELLING, Piece, PieceKind, fallback_piece
from tokviz.runtime import limits

MARKER = "\u2581"
NO_TEXT = "<no text reaches "
"""Starts the spelling of a piece that only keeps an id occupied. No model gets a space."""

NOT_UTF_8 = re.compile("[\ud800-\udfff]")
_NORMAL = PieceType.NORMAL.value  # Quicker than the member, in a loop over a vocabulary.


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
    stored_types: list[int]
    types: list[int]
    """After llama.cpp has retyped the customary spellings."""
    scores: list[float]
    ids: Mapping[str, int]
    """The tokens that a text can reach. Of equal ones, that is the last."""
    added: list[Added]
    roles: Mapping[str, int] = field(default_factory=dict)
    stops: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, definition: Definition) -> "Vocabulary":
        """Return the vocabulary of an altered definition. An added token that it lacks is last."""
        ids = {token: id for token, id in definition.ids.items() if not token.startswith(NO_TEXT)}
        size = max(definition.ids.values(), default=-1) + 1
        ids |= {t: id for id, t in enumerate([t for t in definition.added if t not in ids], size)}
        tokens = [""] * (max(ids.values(), default=-1) + 1)
        for token, id in ids.items():
            tokens[id] = token
        numbers = {name: kind for kind, name in TYPE_NAMES.items()}
        stored = [_NORMAL] * len(tokens)
        for token, name in (definition.token_types or {}).items():
            if token in ids:
                stored[ids[token]] = numbers.get(name, 0)
        types = [_NORMAL if kind in MATCHED_WHOLE else kind for kind in stored]
        added = [
            Added(ids[token], token, flags["special"], flags["lstrip"], flags["rstrip"])
            for token, flags in definition.added.items()
        ]
        for entry in added:
            is_unknown = stored[entry.id] == PieceType.UNKNOWN
            special = PieceType.UNKNOWN if is_unknown else PieceType.CONTROL
            types[entry.id] = special if entry.special else PieceType.USER_DEFINED
        scores = [definition.scores.get(token, 0.0) for token in tokens]
        return cls(tokens, stored, types, scores, ids, sorted(added, key=lambda entry: entry.id))

    def piece(self, id: int, spelling: Spelling) -> Piece:
        """Return the piece of an id in the vocabulary."""
        token, kind = self.tokens[id], self.types[id]
        if kind == _NORMAL and token in self.ids:
            return spelling.piece(id, token)
        shown, raw = readable(token), token.encode(errors="surrogateescape")
        if kind in (PieceType.UNKNOWN, PieceType.CONTROL):
            return Piece(id, shown, kind=PieceKind.SPECIAL)
        if kind == PieceType.USER_DEFINED:
            return Piece(id, shown, raw, PieceKind.ADDED)
        return spelling.piece(id, token) if shown == token else Piece(id, shown, raw)

    def decode(
        self, ids: list[int], spelling: Spelling, keep_specials: bool, prefixed: bool
    ) -> str:
        """Join the pieces, less the space that goes before a `prefixed` text."""
        texts = {id: self._text_of(id, spelling, keep_specials) for id in set(ids)}
        text = b"".join([texts[id] for id in ids]).decode(errors="replace")
        first = next((id for id in ids if texts[id]), None)
        typed = first is not None and self.types[first] in MATCHED_WHOLE
        return text.removeprefix(" ") if prefixed and not typed else text

    def _text_of(self, id: int, spelling: Spelling, keep_specials: bool) -> bytes:
        """Return what llama.cpp writes for a token, which goes by its type."""
        token, kind = self.tokens[id], self.types[id]
        is_byte = FALLBACK_SPELLING.fullmatch(token)
        if kind == PieceType.BYTE and is_byte:
            return fallback_piece(id, token).bytes
        if kind == _NORMAL and not is_byte:
            return self.piece(id, spelling).bytes
        is_shown = kind in (_NORMAL, PieceType.USER_DEFINED) or (
            keep_specials and kind in MATCHED_WHOLE
        )
        return token.encode(errors="surrogateescape") if is_shown else b""

    @cached_property
    def bare_bytes(self) -> dict[int, int]:
        """The id of each token that is a single byte from 0x80 on, and so no UTF-8 text."""
        if len(self.ids) == len(self.tokens):
            return {}
        singles = ((ord(token), id) for id, token in enumerate(self.tokens) if len(token) == 1)
        return {code - 0xDC00: id for code, id in singles if 0xDC80 <= code <= 0xDCFF}

    @property
    def type_names(self) -> dict[str, str]:
        """The stored type of each token that is not a normal one, as `Definition` has them."""
        unusual = np.flatnonzero(np.array(self.stored_types) != _NORMAL).tolist()
        return {
            self.tokens[id]: token_types.type_name(self.stored_types[id])
            for id in unusual
            if self.ids.get(self.tokens[id]) == id
        }


def read_vocabulary(header: Header, model: str) -> Vocabulary:
    tokens = header.strings(f"{PREFIX}tokens")
    if not tokens:
        raise header.damaged(f"{PREFIX}tokens is missing or empty")
    if (longest := max(map(len, tokens))) > limits.PIECE_CHARACTERS:
        raise header.damaged(
            f"a token has {longest:,} characters, past the limit of {limits.PIECE_CHARACTERS:,}"
        )
    joined, size = "".join(tokens), len(tokens)
    if "\0" in joined or "" in tokens:  # llama.cpp reads a token as a C string.
        tokens = [token.partition("\0")[0] or f"[EMPTY_{id}]" for id, token in enumerate(tokens)]
    ids = dict(zip(tokens, range(size), strict=True))
    if NOT_UTF_8.search(joined):
        ids = {token: id for token, id in ids.items() if not NOT_UTF_8.search(token)}

    stored = _column(header, "token_type", size, PieceType.NORMAL, whole=True).tolist()
    roles = role_ids(header, size, model)
    customary = token_types.customary_roles(tokens, ids, roles)
    retyped, stops = token_types.retype(ids, roles, customary)
    types = list(stored)
    for id, kind in retyped.items():
        types[id] = kind

    scores = _column(header, "scores", size, 0, whole=False)
    if scores.dtype.itemsize == 4:  # llama.cpp takes the bits for a float's, whatever their type.
        scores = scores.view(f"{scores.dtype.byteorder}f4")
    with np.errstate(all="ignore"):  # Casting a NaN or too large a number warns.
        scores = np.nan_to_num(scores.astype(np.float32))

    strips = token_types.stripping(header)
    added = [
        Added(id, tokens[id], types[id] != PieceType.USER_DEFINED, *strips(tokens[id]))
        for id in np.flatnonzero(np.isin(types, MATCHED_WHOLE)).tolist()
        if ids.get(tokens[id]) == id
    ]
    return Vocabulary(tokens, stored, types, scores.tolist(), ids, added, roles | customary, stops)


def _column(header: Header, name: str, size: int, default: int, whole: bool) -> np.ndarray:
    column = header.numbers(PREFIX + name, whole)
    if column is None:
        return np.full(size, default)
    if len(column) < size:
        raise header.damaged(f"{PREFIX}{name} has {len(column):,} entries for {size:,} tokens")
    return column[:size]
