"""Choose the quickest way to a corpus's ids, and keep checking it."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np

from tokviz.formats.corpus_encoding.by_words import WordEncoder
from tokviz.formats.corpus_encoding.byte_level import byte_level_encoder
from tokviz.formats.corpus_encoding.cuts import cuts_of
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import TEXT_SLOT, Stage
from tokviz.model.spans import reorder_runs
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError, native_errors

Encoder = Callable[[list[str]], EncodedBatch]

_BYTES_PER_PIECE = 20
"""A fast path takes about as long to set up as so much text takes natively, for each piece."""
_CHECKED_CHARACTERS = 2000
"""Of each batch, about so much is encoded natively too."""


class CorpusEncoder:
    """Gives what `encode_batch` does. After one wrong id or failure, it uses only the library."""

    def __init__(self, backend: Backend, specials: bool, is_large: bool) -> None:
        self._backend, self._specials = backend, specials
        self._around = _template(backend, specials) if is_large else None
        self.fast: Encoder | None = None
        if self._around is not None:
            cuts = None if (fast := byte_level_encoder(backend)) else cuts_of(backend)
            self.fast = fast or (WordEncoder(backend, cuts) if cuts else None)

    def __call__(self, texts: list[str]) -> EncodedBatch:
        if (fast := self.fast) and texts:
            with suppress(TokvizError), native_errors("The fast path"):
                if self._agrees(texts, encoded := fast(texts)):
                    return self._with_template(encoded)
            self.fast = None
        return self._backend.encode_batch(texts, self._specials)

    def _agrees(self, texts: list[str], encoded: EncodedBatch) -> bool:
        """Compare evenly spread texts. One text that is far longer than the sample is left out."""
        step = sum(map(len, texts)) // _CHECKED_CHARACTERS + 1
        spread = range(min(step, len(texts)) // 2, len(texts), step)
        places = [place for place in spread if len(texts[place]) <= 10 * _CHECKED_CHARACTERS]
        native = self._backend.encode_batch([texts[place] for place in places], specials=False)
        ours = encoded.taken(np.array(places, np.int64))
        return len(encoded.lengths) == len(texts) and all(map(np.array_equal, native, ours))

    def _with_template(self, encoded: EncodedBatch) -> EncodedBatch:
        assert self._around
        before, after = self._around
        if not len(before) + len(after):
            return encoded
        count = len(encoded.lengths)
        order = np.stack([np.zeros(count, int), np.arange(count) + 2, np.ones(count, int)], axis=1)
        lengths = np.concatenate([[len(before), len(after)], encoded.lengths])
        ids = np.concatenate([before, after, encoded.ids])[reorder_runs(lengths, order.ravel())]
        return EncodedBatch(ids, encoded.lengths + len(before) + len(after))


def corpus_encoder(backend: Backend, corpus_bytes: int, specials: bool = False) -> CorpusEncoder:
    """Return this process's encoder for a corpus of this size."""
    return _kept(backend, specials, corpus_bytes >= _BYTES_PER_PIECE * backend.info.vocab_size)


_kept = lru_cache(maxsize=6)(CorpusEncoder)


def forget_encoders() -> None:
    """Free their caches, and let go of their tokenizers."""
    _kept.cache_clear()
    cuts_of.cache_clear()


def _template(backend: Backend, specials: bool) -> tuple[Ints, Ints] | None:
    """Return the ids before and after every text, or None if more than that may happen to it."""
    definition = backend.definition
    if definition is None or definition.opaque or backend.info.limits_length:
        return None
    match definition.steps_of(Stage.POST_PROCESSOR) if specials else []:
        case []:
            place = 0
        case [{"type": "Template", "tokens": tokens}] if tokens.count(TEXT_SLOT) == 1:
            place = tokens.index(TEXT_SLOT)
        case _:
            return None
    before, after = np.split(backend.encode("", specials), [place])
    whole = np.concatenate([before, backend.encode("a b", specials=False), after])
    return (before, after) if np.array_equal(whole, backend.encode("a b", specials)) else None
