"""Run a byte-level BPE in gigatoken, which keeps each word's ids and is many times as fast.

gigatoken gets the merges and the regex alone. Added tokens and a Digits step are applied here, by
noncharacters that it matches as special tokens. A text goes to the native library if it has a
character that the two might split differently, or one with a byte that the vocabulary lacks.
"""

import json
import re
import threading
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from tokviz.formats.corpus_encoding.characters import CharacterTable
from tokviz.formats.patterns import DIGITS_THEN_GPT2, PATTERNS, known_pattern
from tokviz.formats.ranks.normal_form import NoNormalFormError, matched_tokens, split_pattern
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.definition import Definition, Merge, Stage, Step
from tokviz.model.text import Ints, code_points, inserting
from tokviz.runtime.errors import TokvizError, native_errors

_MARKS = _END, _ADDED, _CUT = "\U0010fffe", "\U0010ffff", "\U000ffffe"
"""The end of a text, the place of an added token, and a split that leaves no token."""
_BYTES = [spell_bytes(bytes([byte])) for byte in range(256)]
_BYTES_PER_CACHE = 48_000_000
"""gigatoken never forgets a word, so it is loaded anew after so much text."""
_PLAIN, _DIGIT, _NATIVE = 1, 2, 3

_NEIGHBOURS = "aA1!\t'"
"""One character of each kind that the known regexes tell apart."""
_PROBE = "a{0}a\0A{0}A\0a{0}A\0001{0}1\0!{0}!\0\t{0}\t\0'{0}a"


def byte_level_encoder(backend: Backend) -> "ByteLevelEncoder | None":
    """Return an encoder, if gigatoken is installed and can run this tokenizer."""
    definition = backend.definition
    if not (definition and definition.family == "huggingface" and find_spec("gigatoken")):
        return None
    (model,), steps = definition.steps[Stage.MODEL], definition.steps_of(Stage.PRE_TOKENIZER)
    pattern = split_pattern(steps) or ""
    affixes = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    if (
        model["type"] != "BPE"
        or affixes
        or not (pattern == DIGITS_THEN_GPT2 or known_pattern(pattern, in_tiktoken=False))
        or any(step.get("add_prefix_space") for step in steps)
        or definition.steps_of(Stage.NORMALIZER) not in ([], [{"type": "NFC"}])
    ):
        return None
    try:
        with native_errors("gigatoken"):  # It knows only some regexes.
            return ByteLevelEncoder(backend, definition, pattern)
    except (NoNormalFormError, TokvizError):
        return None


class ByteLevelEncoder:
    def __init__(self, backend: Backend, definition: Definition, pattern: str) -> None:
        self._backend = backend
        self._is_nfc = bool(definition.steps_of(Stage.NORMALIZER))
        self._splits_digits = pattern == DIGITS_THEN_GPT2
        self._added = matched_tokens(definition)
        if self._is_nfc and not all(map(str.isascii, self._added)):
            raise NoNormalFormError("the normalizer could change an added token")
        self._added_pattern = re.compile("|".join(map(re.escape, self._added)) or "(?!)")
        self._first_characters = {token[0] for token in self._added}
        self._missing = {byte for byte, piece in enumerate(_BYTES) if piece not in definition.ids}

        steps = _pre_tokenizer(pattern)
        whole_words = definition.steps[Stage.MODEL][0]["ignore_merges"]
        self._fast = _Gigatoken(definition.ids, definition.merges, whole_words, steps)
        # In this vocabulary, a neighbour merges with any byte unless a split lies between them.
        near = [spell_bytes(character.encode()) for character in _NEIGHBOURS]
        merges = [*dict.fromkeys([*product(near, _BYTES), *product(_BYTES, near)])]
        ids = {piece: id for id, piece in enumerate([*_BYTES, *map("".join, merges)])}
        self._probed = _Gigatoken(ids, merges, False, steps)
        self._reference = Tokenizer.from_str(_as_json(ids, merges, False, steps, {}))
        self._classes = CharacterTable(self._classify)

    def __call__(self, texts: list[str]) -> EncodedBatch:
        joined = _END.join([*texts, ""])
        points = code_points(joined)
        classes = self._classes[points]
        ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) - 1
        classes[ends] = _PLAIN
        unusual = np.flatnonzero(classes != _PLAIN)
        is_digit = classes[unusual] == _DIGIT
        native = {*np.searchsorted(ends, unusual[~is_digit]).tolist()}
        if self._is_nfc:
            native.update(
                n for n, text in enumerate(texts) if not unicodedata.is_normalized("NFC", text)
            )
        if native:
            joined = _END.join([*("" if n in native else text for n, text in enumerate(texts)), ""])
        encoded = self._encode(joined, None if native else unusual[is_digit])
        if not native:
            return encoded
        order, places = np.arange(len(texts)), sorted(native)
        order[places] = len(texts) + np.arange(len(places))
        others = self._backend.encode_batch([texts[place] for place in places], specials=False)
        return encoded.followed_by(others).taken(order)

    def _encode(self, joined: str, digits: Ints | None) -> EncodedBatch:
        """`digits` are the positions of those that stand apart, if the caller knows them."""
        added = []
        if any(character in joined for character in self._first_characters):
            added = [*map(self._added.__getitem__, self._added_pattern.findall(joined))]
            joined = self._added_pattern.sub(_ADDED, joined) if added else joined
        if self._splits_digits:
            points = code_points(joined)
            if digits is None or added:
                digits = np.flatnonzero(self._classes[points] == _DIGIT)
            joined = inserting(_CUT, points, np.concatenate([digits, digits + 1]))
        return self._fast.encode(joined, added)

    def _classify(self, characters: list[str]) -> list[int]:
        """Have both libraries split each character from its neighbours, and compare."""
        digits = {
            c for c in characters if self._splits_digits and unicodedata.category(c)[0] == "N"
        }
        probes = [_PROBE.format("?" if c in _MARKS else c) for c in characters]
        cut = [
            _apart(probe, {*["1"] * self._splits_digits, *digits & {character}})
            for probe, character in zip(probes, characters, strict=True)
        ]
        ours = self._probed.encode(_END.join([*cut, ""]), []).split()
        theirs = self._reference.encode_batch_fast(probes)
        return [
            _NATIVE
            if ids.tolist() != encoding.ids or self._is_native(character)
            else _DIGIT
            if character in digits
            else _PLAIN
            for character, ids, encoding in zip(characters, ours, theirs, strict=True)
        ]

    def _is_native(self, character: str) -> bool:
        # NFC is stable: what Python finds normal is so by any tables, if it knows the characters.
        is_unknown = self._is_nfc and unicodedata.category(character) == "Cn"
        return is_unknown or character in _MARKS or not self._missing.isdisjoint(character.encode())


class _Gigatoken:
    """Encodes texts that are joined by `_END`."""

    def __init__(
        self, ids: Mapping[str, int], merges: Sequence[Merge], whole_words: bool, steps: list[Step]
    ) -> None:
        spare = max(ids.values()) + 1
        lacking = [piece for piece in _BYTES if piece not in ids]
        ids = {**ids, **{piece: id for id, piece in enumerate(lacking, spare)}}
        self._first_mark = spare + len(lacking)
        marks = {mark: id for id, mark in enumerate(_MARKS, self._first_mark)}
        steps = [step for step in steps if step["type"] != "Digits"]
        self._lock = threading.Lock()
        self._json = _as_json(ids, merges, whole_words, steps, marks)
        self._load()

    def _load(self) -> None:
        from gigatoken.gigatoken_rs import load_hf_json  # Most runs never need it.

        self._library: Any = None  # The old cache goes first.
        self._library, self._bytes_seen = load_hf_json(self._json), 0

    def encode(self, joined: str, added: list[int]) -> EncodedBatch:
        """`added` has the id for each `_ADDED`."""
        with self._lock:
            if self._bytes_seen > _BYTES_PER_CACHE:
                self._load()
            self._bytes_seen += len(data := joined.encode())
            ids = self._library.encode(data)
        places = np.flatnonzero(ids >= self._first_mark)
        marks = ids[places] - self._first_mark
        ids[places[marks == _MARKS.index(_ADDED)]] = added
        is_gone = marks != _MARKS.index(_ADDED)
        kept = np.ones(len(ids), bool)
        kept[places[is_gone]] = False
        ends = (places - np.cumsum(is_gone) + 1)[marks == _MARKS.index(_END)]
        return EncodedBatch(ids[kept].astype(np.int64), np.diff(ends, prepend=0))


def _apart(text: str, digits: Iterable[str]) -> str:
    """Put a `_CUT` on both sides of each of these digits."""
    for digit in digits:
        text = text.replace(digit, f"{_CUT}{digit}{_CUT}")
    return text


def _pre_tokenizer(pattern: str) -> list[Step]:
    """Return the steps for a known regex, as gigatoken knows them too."""
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    if pattern == DIGITS_THEN_GPT2:
        return [{"type": "Digits", "individual_digits": True}, byte_level | {"use_regex": True}]
    if known_pattern(pattern, in_tiktoken=False) == known_pattern(PATTERNS["gpt2"], False):
        return [byte_level | {"use_regex": True}]
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    return [split | {"invert": False}, byte_level | {"use_regex": False}]


def _as_json(
    ids: Mapping[str, int],
    merges: Sequence[Merge],
    whole_words: bool,
    steps: list[Step],
    specials: Mapping[str, int],
) -> str:
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tree = {
        "added_tokens": [
            {"id": id, "content": c, "special": True} | flags for c, id in specials.items()
        ],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps} if steps[1:] else steps[0],
        "model": {"type": "BPE", "vocab": ids, "merges": merges, "ignore_merges": whole_words},
    }
    return json.dumps(tree)
