"""Run a BPE with byte fallback, such as Llama 2's, Mistral's or Gemma's, in gigatoken.

It must do no more to a text than spell spaces as ▁ and put one first. Whatever gigatoken might
treat differently is looked for, and sends its text to the native library: an added token, a literal
▁ and, in a SentencePiece model, a piece whose score another has too.

SentencePiece merges by score. Where no two scores are equal, a list of merges does the same, for
the reason that `formats/ranks/merging.py` gives.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from tokviz.formats.corpus_encoding.cuts import joins_words
from tokviz.formats.corpus_encoding.gigatoken_library import (
    END,
    FOUND,
    MARKS,
    Gigatoken,
    bpe_model,
    with_native,
)
from tokviz.formats.sentencepiece.definitions import merges_making
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import Definition, Merge, Stage, Step
from tokviz.model.packed_texts import PackedTexts

_MARKER = "▁"
_BYTES = {f"<0x{byte:02X}>" for byte in range(256)}
_PREPEND = {"type": "Prepend", "prepend": _MARKER}
_REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": _MARKER}
_NO_SPLIT = {
    "type": "Split",
    "pattern": {"String": " "},
    "behavior": "MergedWithPrevious",
    "invert": False,
}
"""Gemma's pre-tokenizer. It never splits, since the normalizer has replaced every space."""
_PLAIN_SENTENCEPIECE = {
    "type": "SentencePiece",
    "precompiled_charsmap": "",
    "remove_extra_whitespaces": False,
    "escape_whitespaces": True,
    "treat_whitespace_as_suffix": False,
}

_Prefix = Literal["always", "unless a space is", "never"]
"""When a ▁ is put first in a text."""


def byte_fallback_encoder(backend: Backend) -> "ByteFallbackEncoder | None":
    """Return an encoder, if gigatoken can run this tokenizer."""
    definition = backend.definition
    if not (definition and definition.family in ("huggingface", "sentencepiece")):
        return None
    (model,), prefix = definition.steps[Stage.MODEL], _prefix(definition)
    unusual = ("continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")
    if (
        not (model["type"] == "BPE" and model.get("byte_fallback"))
        or prefix is None
        or any(map(model.get, unusual))
        or not definition.ids.keys() >= {*_BYTES, _MARKER}
        or joins_words(definition)
    ):
        return None
    by_score = definition.model_rules.merges_by_score
    merges, unsure = _by_score(definition) if by_score else (definition.merges, [])
    signs = {*map(_sign_of, [*definition.added, *unsure])}
    if not (all(signs) and all(_BYTES.isdisjoint((*merge, "".join(merge))) for merge in merges)):
        return None
    return ByteFallbackEncoder(backend, definition.ids, merges, prefix, signs)


class ByteFallbackEncoder:
    def __init__(
        self,
        backend: Backend,
        ids: Mapping[str, int],
        merges: Sequence[Merge],
        prefix: _Prefix,
        signs: Iterable[str],
    ) -> None:
        """A text that holds one of the `signs` goes to the native library."""
        self._backend, self._prefix = backend, prefix
        tree = {"normalizer": _REPLACE, "model": bpe_model(ids, merges, byte_fallback=True)}
        unmarked = (sign for sign in signs if not any(map(sign.count, MARKS)))
        self._fast = Gigatoken(tree, sorted({_MARKER, *unmarked}))

    def __call__(self, texts: PackedTexts) -> EncodedBatch:
        marks = np.flatnonzero(np.frombuffer(texts.data, np.uint8) <= ord(max(MARKS)))
        is_native = np.bincount(np.searchsorted(texts.ends, marks), minlength=len(texts)) > 0
        encoded = self._fast.encode(self._with_prefixes(texts.where(~is_native)))
        if (is_unsure := encoded.count_of([FOUND]) > 0).any():
            is_native[~is_native] = is_unsure
            encoded = encoded.where(~is_unsure)
        return with_native(self._backend, texts, is_native, encoded)

    def _with_prefixes(self, texts: PackedTexts) -> bytes:
        data = np.frombuffer(texts.ended_by(END), np.uint8)
        starts = (texts.ends - texts.sizes)[(texts.sizes > 0) & (self._prefix != "never")]
        if self._prefix == "unless a space is":
            starts = starts[data[starts] != ord(" ")]
        return np.insert(data, starts, ord(" ")).tobytes()


def _prefix(definition: Definition) -> _Prefix | None:
    """Return None if the steps do more than spell spaces and put one first."""
    steps: list[Step] = [
        *definition.steps_of(Stage.NORMALIZER),
        *definition.steps_of(Stage.PRE_TOKENIZER),
    ]
    match steps:
        case [step] if step.items() >= _PLAIN_SENTENCEPIECE.items():
            return "always" if step["add_dummy_prefix"] else "never"
        case [{"type": "Metaspace", "replacement": "▁", "split": False} as step]:
            return "never" if step["prepend_scheme"] == "never" else "unless a space is"
    if steps in ([_PREPEND, _REPLACE], [_REPLACE], [_REPLACE, _NO_SPLIT]):
        return "always" if _PREPEND in steps else "never"
    return None


def _by_score(definition: Definition) -> tuple[list[Merge], list[str]]:
    """Return a SentencePiece model's merges, and the spellings for which they may not hold."""
    (model,) = definition.steps[Stage.MODEL]
    others = {model["unk_token"], *model["unused"]}
    reserved = {*_BYTES, *definition.added, *others}
    scores = {piece: score for piece, score in definition.scores.items() if piece not in reserved}
    merged = sorted((piece for piece in scores if piece[1:]), key=scores.__getitem__, reverse=True)
    uses = Counter(map(scores.__getitem__, merged))
    tied = [piece for piece in merged if uses[scores[piece]] > 1]
    lacking = set("".join(merged)) - scores.keys()  # Such a character still takes part in merging.
    return merges_making(merged, scores), [*others, *tied, *lacking]


def _sign_of(spelling: str) -> str:
    """Return a string that a text must hold to give this spelling, or "" if none is rare.

    >>> _sign_of("▁<PRE>"), _sign_of("▁▁▁")
    ('<PRE>', '  ')
    """
    return max(re.split(f"[ {_MARKER}]", spelling), key=len) or "  " * (len(spelling) > 1)
