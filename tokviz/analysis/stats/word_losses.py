"""Count a corpus's lost bytes word by word, where its texts can be cut into words.

Each distinct word is measured once, and two kinds need no token spans. A word of nothing but
unknown tokens is lost whole. And where WordPiece gives no unknown token, the word loses just the
characters that the normalizer deletes, if that takes one character at a time.
"""

import threading
import unicodedata
from itertools import compress

import numpy as np

from tokviz.analysis.stats.losses import LossMeter
from tokviz.formats.corpus_encoding.by_words import WordEncoder
from tokviz.formats.corpus_encoding.characters import CharacterTable
from tokviz.formats.corpus_encoding.cuts import NEVER_COMPOSING
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.text import Ints, Mask, code_points

_MOST_WORDS = 100_000
# A deleted character has the number of its bytes. Decomposing can reorder one that is `_UNSURE`.
_KEPT, _UNSURE = 5, 6


class WordLosses:
    def __init__(self, backend: Backend, encoder: WordEncoder, meter: LossMeter) -> None:
        self._backend, self._encoder, self._meter = backend, encoder, meter
        assert backend.definition
        steps = {step["type"] for step in backend.definition.steps_of(Stage.NORMALIZER)}
        self._only_deletes = backend.info.algorithm == "WordPiece" and steps <= NEVER_COMPOSING
        self._characters = CharacterTable(self._classify)
        self._lock = threading.Lock()
        self._lost: dict[str, int] = {}

    def lost_bytes(self, texts: PackedTexts, has_unknown: Mask, unknown_ids: Ints) -> int:
        """Return how many bytes the texts lose in all, given which have one of `unknown_ids`."""
        if not (at_risk := texts.where(has_unknown | self._meter.may_lose(texts))):
            return 0
        words, order, _ = self._encoder.cuts.words(at_risk)
        uses, words = (
            np.bincount(order)[np.fromiter(map(bool, words), bool)],
            [*filter(None, words)],
        )
        if not words:
            return 0
        encoded = self._encoder.after_a_cut(words)
        unknown, sizes = encoded.count_of(unknown_ids), np.array([len(word) for word in words])
        kinds = self._characters[code_points("".join(words))]
        starts = np.cumsum(sizes) - sizes
        is_sure = ~np.logical_or.reduceat(kinds == _UNSURE, starts)
        lost = np.add.reduceat(np.where(kinds < _KEPT, kinds, 0), starts, dtype=np.int64)
        is_whole = is_sure & (unknown > 0) & (unknown == encoded.lengths)
        for id in unknown_ids:  # Typed in a text, the unknown token's name loses nothing.
            name = self._backend.piece_or_placeholder(int(id)).spelling
            is_whole[is_whole] = [name not in word for word in compress(words, is_whole.tolist())]
        lost[is_whole] = [len(word.encode()) for word in compress(words, is_whole.tolist())]
        others = ~(is_whole | (is_sure & (unknown == 0) & self._only_deletes))
        lost[others] = self._measured([*compress(words, others.tolist())], unknown[others] > 0)
        return int(lost @ uses)

    def _measured(self, words: list[str], has_unknown: Mask) -> list[int]:
        with self._lock:
            if len(self._lost) > _MOST_WORDS:
                self._lost.clear()
            is_new = np.array([word not in self._lost for word in words], bool)
            if new := [*compress(words, is_new.tolist())]:
                lost = self._meter.lost_bytes(new, has_unknown[is_new]).tolist()
                self._lost.update(compress(zip(new, lost, strict=True), lost))
            return [self._lost.get(word, 0) for word in words]

    def _classify(self, characters: list[str]) -> list[int]:
        has_tokens = self._backend.encode_batch(characters, specials=False).lengths > 0
        inside = [f"a{character}a" for character in characters]
        lost = self._meter.lost_bytes(inside, np.zeros(len(inside), bool)).tolist()
        kinds = []
        for character, is_kept, size in zip(characters, has_tokens, lost, strict=True):
            decomposed = unicodedata.normalize("NFKD", character)
            if (
                character.isspace()
                or " " in decomposed
                or (is_kept and unicodedata.combining(decomposed[0]))
            ):
                kinds.append(_UNSURE)
            else:
                kinds.append(
                    _KEPT if is_kept else size if size == len(character.encode()) else _UNSURE
                )
        return kinds
