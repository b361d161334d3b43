"""Byte-level BPE on single words, for formats that split a text with code of their own."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.model.backend import EncodedBatch
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.definition import Merge, PreToken

_WORDS_AT_ONCE = 20_000


class WordMerger:
    """Runs a list of merges in the tokenizers library. `word_end` marks a word's last piece.

    A word that is one of the `specials` is that token.
    """

    def __init__(
        self,
        path: Path,
        ids: Mapping[str, int],
        merges: Sequence[Merge],
        specials: Mapping[str, int],
        word_end: str | None = None,
    ) -> None:
        model = {"type": "BPE", "vocab": ids, "merges": merges, "end_of_word_suffix": word_end}
        self.backend = HuggingFace(path, {"pre_tokenizer": steps.byte_level(), "model": model})
        self._specials = specials

    def merge(self, words: Iterable[str]) -> dict[str, list[int]]:
        """Return the ids of each distinct word."""
        distinct = [*dict.fromkeys(words)]
        merged: dict[str, list[int]] = {}
        for start in range(0, len(distinct), _WORDS_AT_ONCE):
            batch = distinct[start : start + _WORDS_AT_ONCE]
            encoded = self.backend.encode_batch(batch, specials=False).split()
            merged.update(zip(batch, (ids.tolist() for ids in encoded), strict=True))
        return merged | {name: [id] for name, id in self._specials.items()}

    def encode_batch(self, texts: list[list[str]]) -> EncodedBatch:
        """Return the ids of texts that are split into words."""
        ids = self.merge(chain.from_iterable(texts))
        return EncodedBatch.of([[id for word in words for id in ids[word]] for words in texts])

    def pre_tokens(self, words: list[str]) -> list[PreToken]:
        ids = self.merge(words)
        return [
            PreToken(word.encode(), word in self._specials, spell_bytes(word.encode()), ids[word])
            for word in words
        ]
