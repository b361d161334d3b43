"""Run a tokenizer on many texts, and give outputs that can be compared with another's by `==`."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise

import numpy as np

from tokviz.formats.corpus_encoding.encoder import corpus_encoder
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError, native_errors

FAILED_ID = 2**32 - 1
"""The one id of a text that the tokenizer fails on."""

_PARTS_AFTER_A_FAILURE = 16
_MOST_SINGLE_LOOKUPS = 50_000
"""For more ids than this, listing the whole vocabulary is quicker than asking for each piece."""
_SPARE_IDS = 1000
_NO_CODE = -1


class Aspect(Enum):
    """What is compared. None of the three sees a mere renumbering: see `Codebook`."""

    PIECES = auto()
    """The pieces, before a template, truncation and padding can bury every other difference."""
    FINAL_IDS = auto()
    """The tokens as users get them, after the template, truncation and padding."""
    DECODED_TEXT = auto()
    """The text that the pieces decode to."""


class Codebook:
    """Gives a piece one number, its code, whichever tokenizer has it and under whichever id.

    Outputs hold codes in place of ids. Otherwise one shifted id would make every text differ, and
    bury all other causes.
    """

    def __init__(self, by_spelling: bool) -> None:
        """Pieces are matched by their spelling, or else by the text that they stand for."""
        self._by_spelling = by_spelling
        self._codes: dict[Hashable, int] = {}

    def codes(self, backend: Backend, pieces: Sequence[Piece]) -> list[int]:
        names = (p.spelling if self._by_spelling else backend.content_key(p) for p in pieces)
        return [self._codes.setdefault(name, len(self._codes)) for name in names]


@dataclass(frozen=True, eq=False)
class TokenizerRunner:
    """One side of a comparison: the old tokenizer, the new one, or a patched one."""

    backend: Backend
    origin: str
    """Names the tokenizer in errors."""
    codebook: Codebook
    decodes_both_ways: bool
    """Whether the decoding that skips special tokens is compared too."""
    tolerates_failures: bool
    """Whether a text that the tokenizer fails on gets `FAILED_ID`, and raises nothing."""
    _code_tables: dict[Backend, Ints] = field(default_factory=dict)

    def outputs(self, texts: list[str], aspect: Aspect) -> Sequence[Hashable]:
        """Return a value for each text, equal between two runners if they agree in this aspect."""
        encoded = self.encode(texts, aspect)
        if aspect is Aspect.DECODED_TEXT:
            return [self._decode(ids.tolist()) for ids in encoded.split()]
        return as_rows(self.codes(encoded.ids, aspect), encoded.lengths)

    def encode(self, texts: list[str], aspect: Aspect) -> EncodedBatch:
        """Return the native ids. A failing batch is split up until the failing texts are alone."""
        try:
            return self.encode_or_raise(texts, aspect)
        except TokvizError:
            if not self.tolerates_failures:
                raise
        if len(texts) == 1:
            return EncodedBatch.of([[FAILED_ID]])
        size = max(len(texts) // _PARTS_AFTER_A_FAILURE, 1)
        parts = [self.encode(texts[at : at + size], aspect) for at in range(0, len(texts), size)]
        ids = np.concatenate([part.ids for part in parts])
        lengths = np.concatenate([part.lengths for part in parts])
        return EncodedBatch(ids, lengths)

    def encode_corpus(self, texts: Sequence[str], corpus_bytes: int) -> EncodedBatch:
        """Return the final ids of a batch from a corpus of this size, by a fast path if any."""
        with suppress(TokvizError), native_errors(self.origin):  # `encode` deals with a failure.
            if (encoder := corpus_encoder(self.backend, corpus_bytes, specials=True)).fast:
                return encoder(texts)
        return self.encode([*texts], Aspect.FINAL_IDS)

    def encode_or_raise(self, texts: list[str], aspect: Aspect) -> EncodedBatch:
        failure = f"{self.origin}: the tokenizer failed on a text"
        with native_errors(failure, "Correct that in it."):
            specials = aspect is Aspect.FINAL_IDS
            return self._backend_for(aspect).encode_batch(texts, specials=specials)

    def pieces(self, text: str, aspect: Aspect = Aspect.PIECES) -> list[Piece]:
        backend = self._backend_for(aspect)
        return [backend.piece_or_placeholder(id) for id in self.encode([text], aspect).ids.tolist()]

    def codes(self, ids: Ints, aspect: Aspect) -> Ints:
        """Translate ids to the codebook's codes, through a table that fills as ids are met."""
        backend = self._backend_for(aspect)
        table_size = 2 * backend.info.vocab_size + _SPARE_IDS
        if ids.max(initial=0) >= table_size:  # An engine can give any id.
            distinct, index = np.unique(ids, return_inverse=True)
            return np.array(self._look_up_codes(backend, distinct), np.int32)[index]
        if backend not in self._code_tables:
            self._code_tables[backend] = np.full(table_size, _NO_CODE, np.int32)
        table = self._code_tables[backend]
        unseen = np.unique(ids[table[ids] == _NO_CODE])
        table[unseen] = self._look_up_codes(backend, unseen)
        return table[ids]

    def _backend_for(self, aspect: Aspect) -> Backend:
        return self.backend if aspect is Aspect.FINAL_IDS else self.backend.unlimited

    def _look_up_codes(self, backend: Backend, ids: Ints) -> list[int]:
        listed = {}
        if len(ids) > _MOST_SINGLE_LOOKUPS:
            listed = {piece.id: piece for piece in backend.pieces}
        pieces = [listed.get(id) or backend.piece_or_placeholder(id) for id in ids.tolist()]
        return self.codebook.codes(backend, pieces)

    def _decode(self, ids: list[int]) -> Hashable:
        """Return the text. Where skipping special tokens gives another, return both as a tuple."""
        if ids == [FAILED_ID]:
            return FAILED_ID
        with native_errors(f"{self.origin}: the tokenizer failed to decode", "Correct that in it."):
            kept = self.backend.unlimited.decode(ids, keep_specials=True)
            if self.decodes_both_ways and not self._special_ids.isdisjoint(ids):
                skipped = self.backend.unlimited.decode(ids, keep_specials=False)
                if skipped != kept:
                    return kept, skipped
        return kept

    @cached_property
    def _special_ids(self) -> set[int]:
        specials = self.backend.unlimited.info.specials
        return {piece.id for piece in specials if piece.kind is not PieceKind.NORMAL}


def as_rows(values: Ints, lengths: Ints) -> list[bytes]:
    """Cut a batch's numbers into one `bytes` for each text, which is quick to compare."""
    numbers = values.astype(np.uint32)
    data = numbers.tobytes()
    ends = (numbers.itemsize * np.cumsum(lengths)).tolist()
    return [data[start:end] for start, end in pairwise([0, *ends])]


def unequal_indices(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[int]:
    return [index for index, (x, y) in enumerate(zip(a, b, strict=True)) if x != y]
