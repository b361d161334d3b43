"""Run a byte-level BPE in gigatoken.

It gets the merges and the regex alone. Added tokens and a Digits step are applied here, by marks. A
text goes to the native library if it has a mark, a character that the two might split differently,
or one with a byte that the vocabulary lacks.
"""

import json
import re
import unicodedata
from itertools import count, product
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from tokviz.formats.corpus_encoding.characters import CharacterTable
from tokviz.formats.corpus_encoding.gigatoken_library import (
    ADDED,
    CUT,
    END,
    MARKS,
    Gigatoken,
    bpe_model,
    with_native,
)
from tokviz.formats.patterns import DIGITS_THEN_GPT2, PATTERNS, known_pattern
from tokviz.formats.ranks.normal_form import NoNormalFormError, matched_tokens, split_pattern
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.definition import Definition, Stage, Step
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.text import Mask, character_starts, code_points

_BYTES = [spell_bytes(bytes([byte])) for byte in range(256)]
_PLAIN, _DIGIT, _NATIVE = 1, 2, 3

_NEIGHBOURS = "aA1!\t'"
"""One character of each kind that the known regexes tell apart."""
_PROBE = "a{0}a\aA{0}A\aa{0}A\a1{0}1\a!{0}!\a\t{0}\t\a'{0}a"


def byte_level_encoder(backend: Backend) -> "ByteLevelEncoder | None":
    """Return an encoder, if gigatoken can run this tokenizer."""
    definition = backend.definition
    if not (definition and definition.family == "huggingface"):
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
        return ByteLevelEncoder(backend, definition, pattern)
    except NoNormalFormError:
        return None


class ByteLevelEncoder:
    def __init__(self, backend: Backend, definition: Definition, pattern: str) -> None:
        self._backend = backend
        self._is_nfc = bool(definition.steps_of(Stage.NORMALIZER))
        self._splits_digits = pattern == DIGITS_THEN_GPT2
        self._added = {text.encode(): id for text, id in matched_tokens(definition).items()}
        added = b"".join(self._added).decode()
        if (self._is_nfc and not added.isascii()) or any(mark in added for mark in MARKS):
            raise NoNormalFormError("the normalizer or a mark could change an added token")
        self._added_pattern = re.compile(b"|".join(map(re.escape, self._added)) or b"(?!)")
        self._first_bytes = {token[0] for token in self._added}
        self._missing = {byte for byte, piece in enumerate(_BYTES) if piece not in definition.ids}

        steps = _pre_tokenizer(pattern)
        whole_words = definition.steps[Stage.MODEL][0]["ignore_merges"]
        lacking = (_BYTES[byte] for byte in self._missing)
        ids = {**definition.ids, **dict(zip(lacking, count(max(definition.ids.values()) + 1)))}
        model = bpe_model(ids, definition.merges, ignore_merges=whole_words)
        self._fast = Gigatoken(_tree(model, steps[self._splits_digits :]))
        # In this vocabulary, a neighbour merges with any byte unless a split lies between them.
        near = [spell_bytes(character.encode()) for character in _NEIGHBOURS]
        merges = [*dict.fromkeys([*product(near, _BYTES), *product(_BYTES, near)])]
        ids = {piece: id for id, piece in enumerate([*_BYTES, *map("".join, merges)])}
        self._probed = Gigatoken(_tree(bpe_model(ids, merges), steps[self._splits_digits :]))
        self._reference = Tokenizer.from_str(json.dumps(_tree(bpe_model(ids, merges), steps)))
        self._classes = CharacterTable(self._classify)

    def __call__(self, texts: PackedTexts) -> EncodedBatch:
        is_native = texts.having(self._classes[texts.points] == _NATIVE)
        if self._is_nfc and not unicodedata.is_normalized("NFC", texts.text):
            is_native |= [not unicodedata.is_normalized("NFC", text) for text in texts]
        return with_native(self._backend, texts, is_native, self._encode(texts.where(~is_native)))

    def _encode(self, texts: PackedTexts) -> EncodedBatch:
        data, added = texts.ended_by(END), []
        if any(byte in data for byte in self._first_bytes):
            added = [*map(self._added.__getitem__, self._added_pattern.findall(data))]
            data = self._added_pattern.sub(ADDED.encode(), data) if added else data
        if self._splits_digits:
            points = code_points(data.decode()) if added else texts.points
            data = _apart(data, self._classes[points] == _DIGIT)
        return self._fast.encode(data, added)

    def _classify(self, characters: list[str]) -> list[int]:
        """Have both libraries split each character from its neighbours, and compare."""
        digits = {
            c
            for c in ["1", *characters]
            if self._splits_digits and unicodedata.category(c)[0] == "N"
        }
        probes = [_PROBE.format("?" if c in MARKS else c) for c in characters]
        joined = END.join([*probes, ""])
        data = _apart(joined.encode(), np.isin(code_points(joined), [*map(ord, digits)]))
        ours = self._probed.encode(data).split()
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
        return is_unknown or character in MARKS or not self._missing.isdisjoint(character.encode())


def _apart(data: bytes, is_digit: Mask) -> bytes:
    """Put a `CUT` on both sides of each marked character. The last one is never marked."""
    digits = np.flatnonzero(is_digit)
    places = character_starts(data)[np.union1d(digits, digits + 1)]
    return np.insert(np.frombuffer(data, np.uint8), places, ord(CUT)).tobytes()


def _pre_tokenizer(pattern: str) -> list[Step]:
    """Return the steps for a known regex, as gigatoken knows them too."""
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    if pattern == DIGITS_THEN_GPT2:
        return [{"type": "Digits", "individual_digits": True}, byte_level | {"use_regex": True}]
    if known_pattern(pattern, in_tiktoken=False) == known_pattern(PATTERNS["gpt2"], False):
        return [byte_level | {"use_regex": True}]
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    return [split | {"invert": False}, byte_level | {"use_regex": False}]


def _tree(model: Step, steps: list[Step]) -> dict[str, Any]:
    pre_tokenizer = {"type": "Sequence", "pretokenizers": steps} if steps[1:] else steps[0]
    return {"pre_tokenizer": pre_tokenizer, "model": model}
