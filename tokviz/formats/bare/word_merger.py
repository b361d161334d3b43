"""Byte-level BPE on single words, for formats that split a text with code of their own."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.model.definition import Merge

_WORDS_AT_ONCE = 20_000


class WordMerger:
    """Runs a list of merges in the tokenizers library. `word_end` marks a word's last piece."""

    def __init__(
        self, path: Path, ids: Mapping[str, int], merges: Sequence[Merge], word_end: str = ""
    ) -> None:
        model = {"type": "BPE", "vocab": ids, "merges": merges}
        self.backend = HuggingFace(
            path,
            {
                "pre_tokenizer": steps.byte_level(),
                "model": model | {"end_of_word_suffix": word_end or None},
            },
        )

    def merge(self, words: Iterable[str]) -> dict[str, list[int]]:
        """Return the ids of each distinct word."""
        distinct = [*dict.fromkeys(words)]
        merged: dict[str, list[int]] = {}
        for start in range(0, len(distinct), _WORDS_AT_ONCE):
            batch = distinct[start : start + _WORDS_AT_ONCE]
            encoded = self.backend.encode_batch(batch, specials=False).split()
            merged.update(zip(batch, (ids.tolist() for ids in encoded), strict=True))
        return merged
