"""What a tokenizer makes of many texts, in a form that can be compared with another's."""

from collections.abc import Hashable, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise

import numpy as np

from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError, native_errors

FAILED = 2**32 - 1

_MANY = 50_000


class Lens(Enum):
    BARE = auto()
    """The pieces, before a template, truncation and padding can bury every other difference."""
    FULL = auto()
    DECODED = auto()


class Codebook:
    """Numbers the pieces of several tokenizers alike, so that renumbering is no difference."""

    def __init__(self, by_spelling: bool) -> None:
        self.by_spelling = by_spelling
        self._codes: dict[Hashable, int] = {}

    def codes(self, backend: Backend, pieces: Sequence[Piece]) -> list[int]:
        keys = (
            (p.spelling for p in pieces) if self.by_spelling else map(backend.content_key, pieces)
        )
        return [self._codes.setdefault(key, len(self._codes)) for key in keys]


class View:
    def __init__(
        self, backend: Backend, origin: str, codebook: Codebook, skips: bool, lenient: bool
    ) -> None:
        """`skips` also compares the decoding that leaves special tokens out. If `lenient`, a text
        that the tokenizer fails on has the one id `FAILED`."""
        self._lenient = lenient
        self.backend, self.origin = backend, origin
        self._codebook, self._skips = codebook, skips
        self._tables: dict[Backend, Ints] = {}

    @property
    def bare(self) -> Backend:
        return self.backend.unlimited

    def encode(self, texts: list[str], lens: Lens) -> EncodedBatch:
        try:
            return self.encode_or_raise(texts, lens)
        except TokvizError:
            if not self._lenient:
                raise
        if len(texts) == 1:
            return EncodedBatch.of([[FAILED]])
        size = max(len(texts) // 16, 1)
        parts = [self.encode(texts[at : at + size], lens) for at in range(0, len(texts), size)]
        return EncodedBatch(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def encode_or_raise(self, texts: list[str], lens: Lens) -> EncodedBatch:
        with native_errors(f"{self.origin}: the tokenizer failed on a text", "Correct that in it."):
            if lens is Lens.FULL:
                return self.backend.encode_batch(texts, specials=True)
            return self.bare.encode_batch(texts, specials=False)

    def see(self, texts: list[str], lens: Lens) -> Sequence[Hashable]:
        encoded = self.encode(texts, lens)
        if lens is Lens.DECODED:
            return [self._decode(ids.tolist()) for ids in encoded.split()]
        return as_rows(self.codes(encoded.ids, lens), encoded.lengths)

    def pieces(self, text: str, lens: Lens = Lens.BARE) -> list[Piece]:
        backend = self.backend if lens is Lens.FULL else self.bare
        return [*map(backend.piece_or_placeholder, self.encode([text], lens).ids.tolist())]

    def codes(self, ids: Ints, lens: Lens) -> Ints:
        backend = self.backend if lens is Lens.FULL else self.bare
        size = 2 * backend.info.vocab_size + 1000
        if ids.max(initial=0) >= size:  # An engine can give any id.
            distinct, index = np.unique(ids, return_inverse=True)
            return np.array(self._look_up(backend, distinct), np.int32)[index]
        if backend not in self._tables:
            self._tables[backend] = np.full(size, -1, np.int32)
        table = self._tables[backend]
        unseen = np.unique(ids[table[ids] < 0])
        table[unseen] = self._look_up(backend, unseen)
        return table[ids]

    def _look_up(self, backend: Backend, ids: Ints) -> list[int]:
        ready = {piece.id: piece for piece in backend.pieces} if len(ids) > _MANY else {}
        pieces = [ready.get(id) or backend.piece_or_placeholder(id) for id in ids.tolist()]
        return self._codebook.codes(backend, pieces)

    def _decode(self, ids: list[int]) -> Hashable:
        if ids == [FAILED]:
            return FAILED
        with native_errors(f"{self.origin}: the tokenizer failed to decode", "Correct that in it."):
            kept = self.bare.decode(ids, keep_specials=True)
            if self._skips and not self._special_ids.isdisjoint(ids):
                skipped = self.bare.decode(ids, keep_specials=False)
                return kept if skipped == kept else (kept, skipped)
        return kept

    @cached_property
    def _special_ids(self) -> set[int]:
        return {piece.id for piece in self.bare.info.specials if piece.kind is not PieceKind.NORMAL}


def as_rows(values: Ints, lengths: Ints) -> list[bytes]:
    data = values.astype(np.uint32).tobytes()
    return [data[a:b] for a, b in pairwise([0, *(4 * np.cumsum(lengths)).tolist()])]


def unequal(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[int]:
    return [number for number, (x, y) in enumerate(zip(a, b, strict=True)) if x != y]
