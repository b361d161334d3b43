"""Choose the quickest way to a corpus's ids, and keep checking it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec

import numpy as np

from tokviz.formats.corpus_encoding.by_words import WordEncoder
from tokviz.formats.corpus_encoding.byte_fallback import byte_fallback_encoder
from tokviz.formats.corpus_encoding.byte_level import byte_level_encoder
from tokviz.formats.corpus_encoding.cuts import cuts_of
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import TEXT_SLOT, Stage
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.spans import reorder_runs
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError, native_errors

Encoder = Callable[[PackedTexts], EncodedBatch]

_BYTES_PER_PIECE = 20
"""A fast path takes about as long to set up as so much text takes natively, for each piece."""
_CHECKED_BYTES = 3000
"""Of each batch, about so much is encoded natively too."""


class CorpusEncoder:
    """Gives what `encode_batch` does. After one wrong id or failure, it uses only the library."""

    def __init__(self, backend: Backend, specials: bool, is_large: bool) -> None:
        self._backend, self._specials = backend, specials
        self._around = _template(backend, specials) if is_large else None
        self.fast = None if self._around is None else _fast_path(backend)

    def __call__(self, texts: Sequence[str]) -> EncodedBatch:
        if (fast := self.fast) and texts:
            with suppress(TokvizError), native_errors("The fast path"):
                if self._agrees(packed := PackedTexts.of(texts), encoded := fast(packed)):
                    return self._with_template(encoded)
            self.fast = None
        return self._backend.encode_batch([*texts], self._specials)

    def _agrees(self, texts: PackedTexts, encoded: EncodedBatch) -> bool:
        """Compare evenly spread texts. One text that is far longer than the sample is left out."""
        step = len(texts.data) // _CHECKED_BYTES + 1
        spread = range(min(step, len(texts)) // 2, len(texts), step)
        places = [place for place in spread if texts.sizes[place] <= 10 * _CHECKED_BYTES]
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


def _fast_path(backend: Backend) -> Encoder | None:
    with suppress(TokvizError), native_errors("gigatoken"):  # It knows only some regexes.
        if find_spec("gigatoken") and (
            found := byte_level_encoder(backend) or byte_fallback_encoder(backend)
        ):
            return found
    return WordEncoder(backend, cuts) if (cuts := cuts_of(backend)) else None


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
