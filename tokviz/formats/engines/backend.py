"""The backend for an engine: a tokenizer of which tokviz sees nothing but the ids."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.model.definition import PreTokenized
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, index_pieces
from tokviz.model.text import Ints
from tokviz.offsets.from_ids import spans_from_ids

Encode = Callable[[list[str], bool], EncodedBatch]
"""From texts, and whether to add a template's tokens, to ids."""


def engine_info(format: str, vocabulary: Backend | None) -> TokenizerInfo:
    """Describe an engine by its vocabulary, less what only that tokenizer's own files say."""
    if vocabulary is None:
        return TokenizerInfo(format, "Unknown", 0)
    return replace(vocabulary.info, format=format, chat_templates={}, stop_ids=None, notices=[])


class Engine(Backend):
    """Gets the ids from `encode`, and their pieces and decoding from another tokenizer."""

    def __init__(
        self,
        info: TokenizerInfo,
        encode: Encode,
        vocabulary: Backend | None,
        added: Mapping[int, Piece] | None = None,
    ) -> None:
        """Take the pieces from `added` first, and then from the `vocabulary`."""
        self.info, self.vocabulary = info, vocabulary
        self._encode, self._added = encode, added or {}

    def piece(self, id: int) -> Piece | None:
        return self._added.get(id) or (self.vocabulary.piece(id) if self.vocabulary else None)

    def piece_or_placeholder(self, id: int) -> Piece:
        kind = PieceKind.UNKNOWN if self.vocabulary else PieceKind.NORMAL
        return self.piece(id) or Piece(id, f"<id {id}>", kind=kind)

    def find(self, spelling: str) -> int | None:
        added = (id for id, piece in self._added.items() if piece.spelling == spelling)
        return next(added, self.vocabulary.find(spelling) if self.vocabulary else None)

    def encode(self, text: str, specials: bool) -> Ints:
        return self.encode_batch([text], specials).ids

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        return self._encode(texts, specials)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        return self.borrowed_spans(text, self.encode(text, specials), specials)

    def borrowed_spans(self, text: str, ids: Ints, specials: bool) -> TokenSpans:
        """Take the vocabulary's spans if it gives the same ids, or else match pieces to text."""
        if self.vocabulary is None:
            return _spanning_the_text(text, ids, self.piece_or_placeholder)
        expected = self.vocabulary.encode_with_spans(text, specials)
        if np.array_equal(expected.ids, ids):
            return expected.with_pieces(lambda piece: self._added.get(piece.id, piece))
        spans = spans_from_ids(text, ids, self.piece_or_placeholder)
        # White space that the vocabulary's tokenizer discards by design is not dropped text.
        discarded = (expected.status == ByteStatus.SEPARATOR) & (spans.status == ByteStatus.DROPPED)
        return replace(spans, status=np.where(discarded, expected.status, spans.status))

    def pre_tokenize(self, text: str) -> PreTokenized | None:
        return None

    @cached_property
    def pieces(self) -> list[Piece]:
        borrowed = {piece.id: piece for piece in self.vocabulary.pieces} if self.vocabulary else {}
        return [piece for _, piece in sorted((borrowed | dict(self._added)).items())]

    def content_key(self, piece: Piece) -> bytes:
        return self.vocabulary.content_key(piece) if self.vocabulary else piece.spelling.encode()

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        if (vocabulary := self.vocabulary) is None:
            return ""
        has_piece = {id: vocabulary.piece(id) is not None for id in set(ids)}
        return "".join(
            vocabulary.decode([*run], keep_specials) if known else "\ufffd"
            for known, run in groupby(ids, has_piece.__getitem__)
        )


def _spanning_the_text(text: str, ids: Ints, lookup: Callable[[int], Piece]) -> TokenSpans:
    """Give every token the whole text as its span, since without pieces nothing more is known."""
    size = len(text.encode())
    status = np.full(size, ByteStatus.KEPT if len(ids) else ByteStatus.DROPPED, np.uint8)
    return TokenSpans(
        *index_pieces(ids, lookup), np.zeros_like(ids), np.full_like(ids, size), status
    )
