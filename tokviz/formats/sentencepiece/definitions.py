"""Between a SentencePiece `ModelProto` and its `Definition`."""

import base64
import re
from typing import Any

from sentencepiece import sentencepiece_model_pb2

from tokviz.model.definition import Definition, ModelRules, Stage, Step

ALGORITHMS = {1: "Unigram", 2: "BPE", 3: "Words", 4: "Characters"}

_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED, _UNUSED, _BYTE = range(1, 7)
_BYTE_PIECE = re.compile("<0x[0-9A-F]{2}>")
_FLAGS = ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces")
_ROLES = ("bos_piece", "eos_piece", "pad_piece", "unk_piece")


def read(model: Any) -> Definition:
    trainer = model.trainer_spec
    rows = [(entry.piece, entry.score, entry.type) for entry in model.pieces]
    odd = [(id, piece, kind) for id, (piece, _, kind) in enumerate(rows) if kind != _NORMAL]
    suffix = {"treat_whitespace_as_suffix": trainer.treat_whitespace_as_suffix}
    settings = {
        "type": ALGORITHMS[trainer.model_type],
        "byte_fallback": trainer.byte_fallback,
        "unk_token": next(piece for _, piece, kind in odd if kind == _UNKNOWN),
        "unused": [piece for _, piece, kind in odd if kind == _UNUSED],
    }
    decoder = [{"type": "Unknown", "surface": trainer.unk_surface}]
    if model.denormalizer_spec.precompiled_charsmap:
        decoder.append(_rules(model.denormalizer_spec))
    return Definition(
        "sentencepiece",
        {
            Stage.NORMALIZER: [_rules(model.normalizer_spec) | suffix],
            Stage.MODEL: [settings],
            Stage.DECODER: decoder,
        },
        ids={piece: id for id, (piece, _, _) in enumerate(rows)},
        scores={piece: score for piece, score, _ in rows},
        added={
            piece: {"id": id, "special": kind == _CONTROL}
            for id, piece, kind in odd
            if kind in (_CONTROL, _USER_DEFINED)
        },
        other_settings={"roles": [getattr(trainer, role) for role in _ROLES]},
        model_rules=ModelRules(merges_by_score=True, matches_added_tokens=True, unknowns_last=True),
    )


def write(definition: Definition) -> bytes:
    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    (normalizer,), (settings,) = definition.steps[Stage.NORMALIZER], definition.steps[Stage.MODEL]
    trainer = model.trainer_spec
    trainer.model_type = next(n for n, name in ALGORITHMS.items() if name == settings["type"])
    trainer.byte_fallback = settings["byte_fallback"]
    trainer.treat_whitespace_as_suffix = normalizer["treat_whitespace_as_suffix"]
    _set_rules(model.normalizer_spec, normalizer)
    for step in definition.steps[Stage.DECODER]:
        if "surface" in step:
            trainer.unk_surface = step["surface"]
        else:
            _set_rules(model.denormalizer_spec, step)
    kinds = {p: _BYTE for p in definition.ids if trainer.byte_fallback and _BYTE_PIECE.fullmatch(p)}
    kinds |= dict.fromkeys(settings["unused"], _UNUSED)
    kinds |= {p: _CONTROL if t["special"] else _USER_DEFINED for p, t in definition.added.items()}
    kinds[settings["unk_token"]] = _UNKNOWN
    pieces = sorted(definition.ids, key=definition.ids.__getitem__)
    for piece in [*pieces, *(piece for piece in kinds if piece not in definition.ids)]:
        score = definition.scores.get(piece, 0.0)
        model.pieces.add(piece=piece, score=score, type=kinds.get(piece, _NORMAL))
    data: bytes = model.SerializeToString()
    return data


def _rules(spec: Any) -> Step:
    table = {"precompiled_charsmap": base64.b64encode(spec.precompiled_charsmap).decode()}
    return {"type": "SentencePiece", **{flag: getattr(spec, flag) for flag in _FLAGS}, **table}


def _set_rules(spec: Any, step: Step) -> None:
    spec.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
    for flag in _FLAGS:
        setattr(spec, flag, step[flag])
