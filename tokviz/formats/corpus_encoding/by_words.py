"""Encode each distinct word of a corpus once, with the native library, and keep its ids."""

import threading
from itertools import compress, count, repeat

import numpy as np

from tokviz.formats.corpus_encoding.cuts import Cuts
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.piece import PieceKind
from tokviz.model.text import Ints

_MOST_WORDS = 200_000
_MOST_CHARACTERS = 4_000_000
"""The cache is emptied when it holds more than either."""
_WORDS_PER_TEXT = 500


class WordEncoder:
    def __init__(self, backend: Backend, cuts: Cuts) -> None:
        self._backend, self.cuts = backend, cuts
        self._lock = threading.Lock()
        self._separator = self._find_separator()
        self._forget()

    def __call__(self, texts: PackedTexts) -> EncodedBatch:
        distinct, order, counts = self.cuts.words(texts)
        firsts = np.cumsum(counts) - counts
        # A text's first word can get other ids than it does after a space.
        starts, start_order = np.unique(order[firsts], return_inverse=True)
        is_later = np.bincount(np.delete(order, firsts), minlength=len(distinct)) > 0
        later = self.after_a_cut([*compress(distinct, is_later.tolist())])
        places = (np.cumsum(is_later) - 1)[order]
        places[firsts] = len(later.lengths) + start_order
        first = self._backend.encode_batch([distinct[n] for n in starts.tolist()], specials=False)
        ids, lengths = later.followed_by(first).taken(places)
        return EncodedBatch(ids, np.add.reduceat(lengths, firsts))

    def after_a_cut(self, words: list[str]) -> EncodedBatch:
        """Return the ids that these distinct words have within a text."""
        with self._lock:
            order = self._numbers_of(words)
            return self._encoded.taken(order)

    def _forget(self) -> None:
        self._numbers: dict[str, int] = {}
        self._encoded, self._characters = EncodedBatch.of([]), 0

    def _numbers_of(self, words: list[str]) -> Ints:
        """Return each word's place in the cache, to which the new ones are added."""
        if len(self._numbers) > _MOST_WORDS or self._characters > _MOST_CHARACTERS:
            self._forget()
        numbers = np.fromiter(map(self._numbers.get, words, repeat(-1)), np.int64, len(words))
        new, known = [*compress(words, (numbers < 0).tolist())], len(self._numbers)
        numbers[numbers < 0] = np.arange(known, known + len(new))
        self._encoded = self._encoded.followed_by(self._encode(new))
        self._numbers.update(zip(new, count(known)))
        self._characters += sum(map(len, new))
        return numbers

    def _encode(self, words: list[str]) -> EncodedBatch:
        """Encode words that follow a cut. A special token between them saves a call for each."""
        if self._separator and (joined := self._encode_joined(words, *self._separator)):
            return joined
        return self._backend.encode_batch([self.cuts.space + word for word in words], False)

    def _encode_joined(self, words: list[str], spelling: str, id: int) -> EncodedBatch | None:
        between, starts = spelling + self.cuts.space, range(0, len(words), _WORDS_PER_TEXT)
        texts = [between + between.join(words[at : at + _WORDS_PER_TEXT]) for at in starts]
        ids = self._backend.encode_batch(texts, specials=False).ids
        places = np.flatnonzero(ids == id)
        if len(places) != len(words):  # A word holds that token.
            return None
        return EncodedBatch(np.delete(ids, places), np.diff(places, append=len(ids)) - 1)

    def _find_separator(self) -> tuple[str, int] | None:
        """Find a special token after which a word gets the ids that it gets after a cut."""
        definition, words = self._backend.definition, ["The", "quick", "(12)", "é"]
        assert definition
        expected = self._backend.encode_batch([self.cuts.space + word for word in words], False)
        for piece in self._backend.info.specials[:8]:
            flags = definition.added.get(piece.spelling, {})
            is_plain = not any(
                flags.get(f) for f in ("lstrip", "rstrip", "single_word", "normalized")
            )
            if piece.kind is PieceKind.SPECIAL and flags and is_plain:
                found = self._encode_joined(words, piece.spelling, piece.id)
                if found and all(map(np.array_equal, found, expected)):
                    return piece.spelling, piece.id
        return None
