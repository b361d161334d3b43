"""Tokenize counted words with the pipeline of a `tokenizer.json`."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
from tokenizers import Tokenizer

from tokviz.building.extending.merging import Tokens
from tokviz.formats.exporting import TokenizerJson
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.model.definition import Step

_WORDS_AT_ONCE = 10_000


def open_plain(content: TokenizerJson) -> Tokenizer:
    """Open it without the template, truncation, padding and dropout."""
    plain = content | dict.fromkeys(("post_processor", "truncation", "padding"))
    return Tokenizer.from_str(json.dumps(plain | {"model": content["model"] | {"dropout": None}}))


def open_pipeline(content: TokenizerJson, pre_tokenizer: Step | None) -> Tokenizer:
    """Open only its normalizer, with some pre-tokenizer."""
    model = {"type": "BPE", "vocab": {}, "merges": []}
    stages = {"normalizer": content.get("normalizer"), "pre_tokenizer": pre_tokenizer}
    return open_plain(stages | {"model": model})


def pre_tokens(native: Tokenizer, text: str) -> list[str]:
    """Return what the model gets of a text that holds no added token."""
    if native.normalizer:
        text = native.normalizer.normalize_str(text)
    if not native.pre_tokenizer:
        return [text] if text else []
    return [word for word, _ in native.pre_tokenizer.pre_tokenize_str(text)]


def as_in_a_text(native: Tokenizer, words: Counter[str]) -> Counter[str]:
    """Take the space off each word, if the pipeline writes one before every text by itself."""

    def spelled(text: str) -> str:
        return "".join(pre_tokens(native, text))

    if spelled("a a") != spelled("a") * 2:
        return words
    bare: Counter[str] = Counter()
    for word, count in words.items():
        bare[word.removeprefix(" ") or word] += count
    return bare


def missing_characters(native: Tokenizer, spelling: Spelling, words: Iterable[str]) -> list[str]:
    """List the pieces of one character, or byte, that the words may need and the model lacks."""
    text = "".join(words)
    characters = set(text) | set(unicodedata.normalize("NFKC", text))
    alphabet = {unit for c in characters for word in pre_tokens(native, c) for unit in word}
    pieces = {
        prefix + unit + suffix
        for unit in alphabet
        for prefix in ("", spelling.continuation)
        for suffix in ("", spelling.word_end)
    }
    return sorted(piece for piece in pieces if native.token_to_id(piece) is None)


def tokenize(native: Tokenizer, words: Mapping[str, int], unmergeable: Iterable[int]) -> Tokens:
    """Return the words' tokens. No merge can cross a pre-token's end or take an `unmergeable`."""
    ids, pre_token_numbers, lengths = [np.empty(0, np.int64)], [np.empty(0, np.int64)], list[int]()
    for batch in _batches(words):
        encodings = native.encode_batch(batch, add_special_tokens=False)
        ids.append(np.fromiter(chain.from_iterable(e.ids for e in encodings), np.int64))
        numbers = chain.from_iterable(e.word_ids for e in encodings)
        pre_token_numbers.append(np.fromiter(numbers, np.int64))
        lengths += map(len, encodings)
    all_ids = np.concatenate(ids)
    word_numbers = np.repeat(np.arange(len(words)), lengths)
    can_merge = ~np.isin(all_ids, list(unmergeable))
    joins_next = np.zeros(len(all_ids), np.bool_)
    joins_next[:-1] = can_merge[:-1] & can_merge[1:] & (np.diff(word_numbers) == 0)
    joins_next[:-1] &= np.diff(np.concatenate(pre_token_numbers)) == 0
    return Tokens(all_ids, np.fromiter(words.values(), np.int64)[word_numbers], joins_next)


def count_tokens(native: Tokenizer, words: Mapping[str, int]) -> int:
    encodings = chain.from_iterable(map(native.encode_batch_fast, _batches(words)))
    return sum(len(e) * count for e, count in zip(encodings, words.values(), strict=True))


def count_pre_tokens(native: Tokenizer, words: Mapping[str, int]) -> int:
    return sum(len(pre_tokens(native, word)) * count for word, count in words.items())


def _batches(words: Iterable[str]) -> Iterator[list[str]]:
    listed = list(words)
    return (listed[at : at + _WORDS_AT_ONCE] for at in range(0, len(listed), _WORDS_AT_ONCE))
