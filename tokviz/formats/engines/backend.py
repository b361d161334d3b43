"""An engine gives the ids, and another tokenizer's vocabulary spells them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from tokviz.model.backend import Backend, Card, Encoded
from tokviz.model.definition import Stages
from tokviz.model.piece import Kind, Piece
from tokviz.model.spans import Fate, Layout, tabulate
from tokviz.model.text import Ints
from tokviz.offsets.from_ids import place

Encode = Callable[[list[str], bool], Encoded]
"""From texts, and whether to add a template's tokens, to ids."""


class Engine(Backend):
    def __init__(
        self,
        card: Card,
        encode: Encode,
        vocabulary: Backend | None,
        added: Mapping[int, Piece] | None = None,
    ) -> None:
        """`added` holds the engine's own pieces, where the vocabulary may have none or others."""
        self.card, self.vocabulary = card, vocabulary
        self._encode, self._added = encode, added or {}

    def piece(self, id: int) -> Piece | None:
        return self._added.get(id) or (self.vocabulary.piece(id) if self.vocabulary else None)

    def known_piece(self, id: int) -> Piece:
        kind = Kind.UNKNOWN if self.vocabulary else Kind.NORMAL
        return self.piece(id) or Piece(id, f"<id {id}>", kind=kind)

    def find(self, spelling: str) -> int | None:
        own = (id for id, piece in self._added.items() if piece.spelling == spelling)
        return next(own, self.vocabulary.find(spelling) if self.vocabulary else None)

    def encode(self, text: str, specials: bool) -> Ints:
        return self.encode_batch([text], specials).ids

    def encode_batch(self, texts: list[str], specials: bool) -> Encoded:
        return self._encode(texts, specials)

    def lay_out(self, text: str, specials: bool) -> Layout:
        ids = self.encode(text, specials)
        if self.vocabulary is None:
            return _over_all(text, ids, self.known_piece)
        own = self.vocabulary.lay_out(text, specials)
        if np.array_equal(own.ids, ids):
            return own
        layout = place(text, ids, self.known_piece)
        by_design = (own.fate == Fate.SEPARATOR) & (layout.fate == Fate.DROPPED)
        return replace(layout, fate=np.where(by_design, own.fate, layout.fate))

    def stages(self, text: str) -> Stages | None:
        return None

    @cached_property
    def pieces(self) -> list[Piece]:
        own = {piece.id: piece for piece in self.vocabulary.pieces} if self.vocabulary else {}
        return [piece for _, piece in sorted((own | dict(self._added)).items())]

    def meaning(self, piece: Piece) -> bytes:
        return self.vocabulary.meaning(piece) if self.vocabulary else piece.spelling.encode()

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        if (vocabulary := self.vocabulary) is None:
            return ""
        spelled = {id: vocabulary.piece(id) is not None for id in set(ids)}
        return "".join(
            vocabulary.decode([*run], keep_specials) if known else "\ufffd"
            for known, run in groupby(ids, spelled.__getitem__)
        )


def _over_all(text: str, ids: Ints, lookup: Callable[[int], Piece]) -> Layout:
    """With no vocabulary, any token may stand for any part of the text."""
    size = len(text.encode())
    fate = np.full(size, Fate.KEPT if len(ids) else Fate.DROPPED, np.uint8)
    return Layout(*tabulate(ids, lookup), np.zeros_like(ids), np.full_like(ids, size), fate)
