"""Convert a SentencePiece `ModelProto` to a `Definition`, and back."""

import base64
import hashlib
import json
from collections.abc import Container, Iterable
from typing import Any

from tokviz.formats.sentencepiece.proto import ModelType, PieceType, new_model
from tokviz.model.definition import Definition, Merge, ModelRules, Stage, Step
from tokviz.model.piece import FALLBACK_SPELLING

ALGORITHMS = {
    ModelType.UNIGRAM: "Unigram",
    ModelType.BPE: "BPE",
    ModelType.WORD: "Words",
    ModelType.CHAR: "Characters",
}

_MODEL_TYPES = {algorithm: model_type for model_type, algorithm in ALGORITHMS.items()}
_NORMALIZER_FLAGS = ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces")
_ROLES = ("bos_piece", "eos_piece", "pad_piece", "unk_piece")


def read(model: Any) -> Definition:
    """Return the definition of a parsed `ModelProto`."""
    trainer = model.trainer_spec
    rows = [(entry.piece, entry.score, entry.type) for entry in model.pieces]
    normal = PieceType.NORMAL  # Looked up once, not for each piece.
    reserved = [(id, piece, kind) for id, (piece, _, kind) in enumerate(rows) if kind != normal]
    normalizer = _read_normalizer(model.normalizer_spec)
    normalizer["treat_whitespace_as_suffix"] = trainer.treat_whitespace_as_suffix
    settings = {
        "type": ALGORITHMS[trainer.model_type],
        "byte_fallback": trainer.byte_fallback,
        "unk_token": next(piece for _, piece, kind in reserved if kind == PieceType.UNKNOWN),
        "unused": [piece for _, piece, kind in reserved if kind == PieceType.UNUSED],
    }
    decoder = [{"type": "Unknown", "surface": trainer.unk_surface}]
    if model.denormalizer_spec.precompiled_charsmap:
        decoder.append(_read_normalizer(model.denormalizer_spec))
    return Definition(
        "sentencepiece",
        {Stage.NORMALIZER: [normalizer], Stage.MODEL: [settings], Stage.DECODER: decoder},
        ids={piece: id for id, (piece, _, _) in enumerate(rows)},
        scores={piece: score for piece, score, _ in rows},
        added={
            piece: {"id": id, "special": kind == PieceType.CONTROL}
            for id, piece, kind in reserved
            if kind in (PieceType.CONTROL, PieceType.USER_DEFINED)
        },
        other_settings={"roles": [getattr(trainer, role) for role in _ROLES]},
        model_rules=ModelRules(merges_by_score=True, matches_added_tokens=True, unknowns_last=True),
    )


def write(definition: Definition) -> bytes:
    """Return a serialized model that tokenizes as the definition says.

    Ids in a SentencePiece model are positions, so the pieces keep their order, and gaps between
    the definition's ids close.
    """
    model = new_model()
    (normalizer,) = definition.steps[Stage.NORMALIZER]
    (settings,) = definition.steps[Stage.MODEL]
    trainer = model.trainer_spec
    trainer.model_type = _MODEL_TYPES[settings["type"]]
    trainer.byte_fallback = settings["byte_fallback"]
    trainer.treat_whitespace_as_suffix = normalizer["treat_whitespace_as_suffix"]
    _write_normalizer(model.normalizer_spec, normalizer)
    for step in definition.steps[Stage.DECODER]:
        if "surface" in step:
            trainer.unk_surface = step["surface"]
        else:
            _write_normalizer(model.denormalizer_spec, step)

    types = _reserved_types(definition, settings)
    pieces = sorted(definition.ids, key=definition.ids.__getitem__)
    pieces += [piece for piece in types if piece not in definition.ids]
    normal = PieceType.NORMAL.value  # Looked up once, not for each piece.
    for piece in pieces:
        score = definition.scores.get(piece, 0.0)
        model.pieces.add(piece=piece, score=score, type=types.get(piece, normal))
    data: bytes = model.SerializeToString()
    return data


def merges_making(ranked: Iterable[str], pieces: Container[str]) -> list[Merge]:
    """List every way to make each of the `ranked` pieces from two of the `pieces`."""
    return [
        (piece[:cut], piece[cut:])
        for piece in ranked
        for cut in range(1, len(piece))
        if piece[:cut] in pieces and piece[cut:] in pieces
    ]


def digest(content: object) -> str:
    """Return a short stand-in for parts of a model that a definition has no place for."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _reserved_types(definition: Definition, settings: Step) -> dict[str, PieceType]:
    """Return the type of each piece that is not a normal one."""
    types: dict[str, PieceType] = {}
    if settings["byte_fallback"]:
        types |= dict.fromkeys(filter(FALLBACK_SPELLING.fullmatch, definition.ids), PieceType.BYTE)
    types |= dict.fromkeys(settings["unused"], PieceType.UNUSED)
    for piece, token in definition.added.items():
        types[piece] = PieceType.CONTROL if token["special"] else PieceType.USER_DEFINED
    types[settings["unk_token"]] = PieceType.UNKNOWN
    return types


def _read_normalizer(spec: Any) -> Step:
    return {
        "type": "SentencePiece",
        **{flag: getattr(spec, flag) for flag in _NORMALIZER_FLAGS},
        "precompiled_charsmap": base64.b64encode(spec.precompiled_charsmap).decode(),
    }


def _write_normalizer(spec: Any, step: Step) -> None:
    spec.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
    for flag in _NORMALIZER_FLAGS:
        setattr(spec, flag, step[flag])
