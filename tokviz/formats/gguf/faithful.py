"""Predict llama.cpp's tokenizer for a faithful conversion of a BPE model, without a GGUF file.

Where this differs from its original, the difference is llama.cpp's own, and no conversion's fault.
"""

import json
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.gguf import tokenizer_json
from tokviz.formats.gguf.backend import open_header
from tokviz.formats.gguf.header import PREFIX, Header
from tokviz.formats.gguf.pre_tokenizers import PRE_TOKENIZERS
from tokviz.formats.huggingface import steps
from tokviz.formats.sentencepiece.proto import PieceType
from tokviz.model.backend import Backend
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.definition import Definition, Stage
from tokviz.model.piece import PieceKind

_TYPES = {
    PieceKind.NORMAL: PieceType.NORMAL,
    PieceKind.BYTE_FALLBACK: PieceType.BYTE,
    PieceKind.SPECIAL: PieceType.CONTROL,
    PieceKind.ADDED: PieceType.USER_DEFINED,
    PieceKind.UNKNOWN: PieceType.UNKNOWN,
}
_EVERY_BYTE = dict.fromkeys(spell_bytes(bytes(range(256))), 0)


class Fit(NamedTuple):
    """The values of `tokenizer.ggml.pre` that cut a text most nearly as some tokenizer does."""

    names: list[str]
    """They all cut alike."""
    is_exact: bool


def fitting_pre_tokenizer(original: Backend, sample: str) -> Fit | None:
    """Compare each known pre-tokenizer's cuts in a sample. None unless it is byte-level BPE."""
    definition = original.definition
    if not (definition and definition.merges and original.info.byte_level):
        return None
    for token in definition.added:  # Those are cut out before any pre-tokenizer runs.
        sample = sample.replace(token, "x")
    if (cut := original.pre_tokenize(sample)) is None:
        return None
    text = b"".join(word.data for word in cut.words).decode(errors="replace")
    ends = {*accumulate(len(word.data) for word in cut.words)}
    whole_words = bool(definition.steps_of(Stage.MODEL)[0].get("ignore_merges"))
    groups: dict[int, list[str]] = {}
    for name, pre in PRE_TOKENIZERS.items():
        if pre.byte_level and not pre.normalizers:
            groups.setdefault(id(pre), []).append(name)

    def misfit(names: list[str]) -> tuple[int, bool]:
        pre = PRE_TOKENIZERS[names[0]]
        stage = tokenizer_json.bpe(pre, _EVERY_BYTE, None)["pre_tokenizer"]
        model = {"type": "BPE", "vocab": {}, "merges": []}
        native = Tokenizer.from_str(
            json.dumps(steps.EMPTY | {"pre_tokenizer": stage, "model": model})
        )
        words = native.pre_tokenizer.pre_tokenize_str(text)
        wrong = ends ^ {*accumulate(len(word) for word, _ in words)}
        return len(wrong), pre.ignore_merges != whole_words

    tried = []
    for names in groups.values():
        tried.append((misfit(names), names))
        if not any(tried[-1][0]):
            break
    (wrong_cuts, _), names = min(tried, key=lambda entry: entry[0])
    return Fit(names, not wrong_cuts)


def faithful_conversion(
    original: Backend, fit: Fit | None, scores: Mapping[str, float]
) -> Backend | None:
    """Return None for a tokenizer that is neither byte-level BPE nor BPE with byte fallback.

    `scores` are those of the folder's SentencePiece model, if it has one.
    """
    definition, info = original.definition, original.info
    if not (definition and info.algorithm.startswith("BPE")):
        return None
    pieces = {piece.id: piece for piece in original.pieces}
    listed = [*map(pieces.get, range(max(pieces) + 1))]
    tokens = [piece.spelling if piece else f"[PAD{id}]" for id, piece in enumerate(listed)]
    types = np.array([_TYPES[p.kind] if p else PieceType.UNUSED for p in listed], np.int32)
    keys: dict[str, Any] = {"tokens": tokens, "token_type": types, **_ends(original)}
    if fit and len(definition.merges[0]) == 2:
        keys |= {
            "model": "gpt2",
            "pre": fit.names[0],
            "merges": [*map(" ".join, definition.merges)],
        }
    elif info.byte_fallback:
        first = original.piece_or_placeholder(int(original.encode("a", specials=False)[0]))
        keys |= {"model": "llama", "add_space_prefix": first.bytes.startswith(b" ")}
        keys["scores"] = _scores(definition, scores, tokens)
    else:
        return None
    header = Header(Path("a faithful conversion"), {PREFIX + k: v for k, v in keys.items()})
    return open_header(header, Assumptions())


def _ends(original: Backend) -> dict[str, Any]:
    """Return the keys for the tokens that go around a text."""
    before, after = original.around_a_text()
    keys: dict[str, Any] = {}
    for role, ids in (("bos", before[:1]), ("eos", after[-1:])):
        keys[f"add_{role}_token"] = bool(ids)
        keys |= {f"{role}_token_id": id for id in ids}
    return keys


def _scores(definition: Definition, given: Mapping[str, float], tokens: list[str]) -> Any:
    """Take the model's scores, or else rank each piece by the first merge that makes it."""
    ranked = [*enumerate(map("".join, definition.merges))]
    scores = given or definition.scores or {piece: -rank for rank, piece in reversed(ranked)}
    return np.array([scores.get(token, -1e9) for token in tokens], np.float32)
