"""What llama.cpp's converter does to a vocabulary on purpose, and what is therefore no change.

It fills the model's spare rows with pieces such as `[PAD151665]`, respells some added tokens, and
gives each token a type by its flags and its looks.
"""

import copy
import re
from collections.abc import Iterator

from tokviz.formats.gguf.reconstruction import Reconstruction
from tokviz.formats.gguf.sentencepiece import GgufSentencePiece
from tokviz.formats.gguf.token_types import type_name
from tokviz.formats.gguf.vocabulary import MARKER
from tokviz.formats.sentencepiece.proto import PieceType
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece, PieceKind

_PADDING = re.compile(rf"{MARKER}?\[PAD[0-9]+\]|<dummy[0-9]+>")
_MADE_CONTROL = re.compile(r"<\|.*\|>|<\uff5c.*\uff5c>|<unused.*>|<(pad|mask|2mass)>|\[@BOS@\]")
"""Added tokens that become control tokens, even if they are not special."""
_KEPT_VISIBLE = re.compile(r'<\|(channel|tool_call|tool_response|"\|)>|<(channel|tool_\w+)\|>')
"""Gemma 4's special tokens that become user-defined, so that a server can parse its answers."""
_KIND_NAMES = {PieceKind.BYTE_FALLBACK: "byte", PieceKind.UNKNOWN: "special"}


def is_typed_control(spelling: str) -> bool:
    """Tell whether the converter makes an added token a control token, special or not."""
    return bool(_MADE_CONTROL.fullmatch(spelling))


def beside_original(gguf: Reconstruction, original: Backend) -> Reconstruction:
    """Return a copy whose `pieces` lack the padding, and match the original's by `content_key`."""

    def is_padding(piece: Piece) -> bool:
        is_unused = gguf.vocabulary.stored_types[piece.id] == PieceType.UNUSED
        return bool(is_unused or _PADDING.fullmatch(piece.spelling)) and not original.piece(
            piece.id
        )

    matched = copy.copy(gguf)
    matched.pieces = [piece for piece in gguf.pieces if not is_padding(piece)]
    same = _same_tokens(gguf, original)
    matched.original_keys = {piece.id: original.content_key(piece) for piece in same}
    return matched


def wrong_types(gguf: Reconstruction, original: Backend) -> Iterator[tuple[str, str, str]]:
    """Yield each token of a type that no converter gives it, with its kind and with that type."""
    for piece in _same_tokens(gguf, original):
        stored = gguf.vocabulary.stored_types[piece.id]
        fitting = fitting_types(
            piece.spelling,
            piece.kind,
            is_added=bool(original.definition and piece.spelling in original.definition.added),
            from_sentencepiece=original.info.format == "sentencepiece",
            to_sentencepiece=isinstance(gguf, GgufSentencePiece),
        )
        if stored not in fitting:
            yield piece.spelling, kind_name(piece.kind), type_name(stored)


def kind_name(kind: PieceKind) -> str:
    """Return the word for a piece's kind, to stand beside a GGUF file's type."""
    return _KIND_NAMES.get(kind, str(kind))


def padding_id(token: str) -> int | None:
    """Return the id that a padding piece has in its spelling, or None for any other token."""
    return int(re.sub("[^0-9]", "", token)) if _PADDING.fullmatch(token) else None


def is_same_spelling(original: str, stored: str, is_word_piece: bool) -> bool:
    """Tell whether the converter can have made `stored` of an added token."""
    ours, theirs = (text.replace(MARKER, " ") for text in (original, stored))
    return theirs in (ours, " " * is_word_piece + ours)


def _same_tokens(gguf: Reconstruction, original: Backend) -> Iterator[Piece]:
    """Yield the original's pieces that the file has at the same id, but for plain text in both."""
    vocabulary, is_word_piece = gguf.vocabulary, gguf.info.algorithm == "WordPiece"
    normal = PieceType.NORMAL.value
    for piece in original.pieces:
        if (id := piece.id) >= len(vocabulary.tokens):
            continue
        is_plain = vocabulary.types[id] == vocabulary.stored_types[id] == normal
        is_bracketed = is_word_piece and piece.spelling[:1] + piece.spelling[-1:] == "[]"
        if is_plain and piece.kind is PieceKind.NORMAL and not is_bracketed:
            continue
        has_same_text = gguf.content_key(gguf.piece_or_placeholder(id)) == original.content_key(
            piece
        )
        if has_same_text or is_same_spelling(piece.spelling, vocabulary.tokens[id], is_word_piece):
            yield piece


def fitting_types(
    spelling: str, kind: PieceKind, is_added: bool, from_sentencepiece: bool, to_sentencepiece: bool
) -> list[PieceType]:
    """Return the types that a faithful conversion can give one of the original's pieces."""
    match kind:
        case PieceKind.SPECIAL:
            is_visible = bool(_KEPT_VISIBLE.fullmatch(spelling))
            return [PieceType.CONTROL, PieceType.UNKNOWN, *[PieceType.USER_DEFINED] * is_visible]
        case PieceKind.UNKNOWN:
            return [PieceType.CONTROL, PieceType.UNKNOWN, *[PieceType.NORMAL] * (not is_added)]
        case PieceKind.ADDED if is_typed_control(spelling):
            return [PieceType.USER_DEFINED, PieceType.CONTROL]
        case PieceKind.ADDED:  # A SentencePiece model's own become normal.
            return [PieceType.USER_DEFINED, *[PieceType.NORMAL] * from_sentencepiece]
        case PieceKind.BYTE_FALLBACK:
            return [PieceType.BYTE]
    return [PieceType.NORMAL, *[PieceType.UNUSED] * to_sentencepiece]
