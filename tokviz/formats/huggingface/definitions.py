"""Read a `Definition` from a native tokenizer, and build one from a patched `Definition`.

The library's own serialization is read wherever it is cheap, because it fills in the defaults.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tokenizers import AddedToken, Tokenizer

from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.spelling import step_settings
from tokviz.model.config_files import FLAGS
from tokviz.model.definition import SPLIT_SPECIALS, TEXT_SLOT, Definition, Stage, Step

_MODEL_SETTINGS = {
    "BPE": ["unk_token", "continuing_subword_prefix", "end_of_word_suffix"],
    "WordPiece": ["unk_token", "continuing_subword_prefix", "max_input_chars_per_word"],
    "WordLevel": ["unk_token"],
    "Unigram": [],
}
_MODEL_SETTINGS["BPE"] += ["fuse_unk", "byte_fallback", "ignore_merges"]
_MODEL_KEYS = ("type", "vocab", "merges", "dropout", "unk_id", "byte_fallback")
_OLDER_KEYS = {("Metaspace", "add_prefix_space"), ("Metaspace", "str_rep")}
"""The library reads these into other keys."""
_PLAIN_STAGES = (Stage.NORMALIZER, Stage.PRE_TOKENIZER, Stage.DECODER)
_OFFSET_AND_PAIR_KEYS = ("trim_offsets", "stride", "strategy", "pad_type_id", "pad_token")


class _ModelIds(Mapping[str, int]):
    """A native model's ids. They are looked up one by one, since copying them all is slow."""

    def __init__(self, native: Tokenizer) -> None:
        self._native = native

    def __getitem__(self, spelling: str) -> int:
        id: int | None = self._native.model.token_to_id(spelling)
        if id is None:
            raise KeyError(spelling)
        return id

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.get_vocab(with_added_tokens=False))

    def __len__(self) -> int:
        return int(self._native.get_vocab_size(with_added_tokens=False))


def with_tables(outline: Definition, model: Step) -> Definition:
    """Complete an outline with the pieces, scores and merges of a `tokenizer.json`'s model."""
    kind, vocabulary = outline.steps[Stage.MODEL][0]["type"], model["vocab"]
    if kind == "Unigram":
        ids = {piece: id for id, (piece, _) in enumerate(vocabulary)}
        return replace(outline, ids=ids, scores=dict(vocabulary))
    return replace(
        outline, ids=vocabulary, merges=_merges(model["merges"]) if kind == "BPE" else []
    )


def outline(native: Tokenizer, model: Step, listed: Sequence[Step]) -> Definition:
    """Read a definition without its scores and merges.

    `model` has the settings of the file's model, and `listed` its added tokens.
    """
    kind = type(native.model).__name__
    settings = {"type": kind} | {key: getattr(native.model, key) for key in _MODEL_SETTINGS[kind]}
    if kind == "Unigram":
        unknown = model.get("unk_id")
        settings["unk_token"] = None if unknown is None else native.model.id_to_token(unknown)
        settings["byte_fallback"] = bool(model.get("byte_fallback"))
    elif kind == "BPE":
        settings = {key: None if value == "" else value for key, value in settings.items()}
    raw = {stage: [*step_settings(getattr(native, stage))] for stage in _PLAIN_STAGES}
    processors = [*step_settings(native.post_processor)]
    added = {
        token.content: {"id": id} | {flag: getattr(token, flag) for flag in FLAGS}
        for id, token in sorted(native.get_added_tokens_decoder().items())
    }
    others = [*raw[Stage.DECODER], *processors, native.truncation or {}, native.padding or {}]
    offsets = [step["trim_offsets"] for step in raw[Stage.PRE_TOKENIZER] if "trim_offsets" in step]
    other_settings = {"dropout": model.get("dropout") or None}
    other_settings["offsets"] = [*offsets, *filter(None, map(_offset_and_pair_settings, others))]
    if pair := _pair_template(processors):
        other_settings["pair"] = pair
    return Definition(
        "huggingface",
        {
            stage: [_without_offset_settings(step, stage) for step in found]
            for stage, found in raw.items()
        }
        | {
            Stage.ADDED_TOKENS: [SPLIT_SPECIALS] if native.encode_special_tokens else [],
            Stage.MODEL: [settings],
            Stage.POST_PROCESSOR: [*_post_processing_steps(native, processors)],
        },
        _ModelIds(native),
        added=added,
        other_settings=other_settings,
        declared_ids=[*_stated_ids(native, listed, processors)],
    )


def build(
    definition: Definition, original: Definition, native: Tokenizer
) -> tuple[Tokenizer, dict[str, Any]]:
    """Return a tokenizer for the definition, and its model's settings.

    It shares `native`'s model if that is unchanged.
    """
    (settings,) = definition.steps[Stage.MODEL]
    shared = settings == original.steps[Stage.MODEL][0] and all(
        getattr(definition, table) is getattr(original, table)
        for table in ("ids", "scores", "merges")
    )
    stages: dict[str, Step | None] = {
        stage: steps.sequence(stage, [_with_defaults(step) for step in definition.steps_of(stage)])
        for stage in _PLAIN_STAGES
    }
    built = _native(stages, None if shared else _model(definition))
    if shared:
        built.model = native.model
    built.add_tokens(
        [
            AddedToken(content, **{flag: token[flag] for flag in FLAGS})
            for content, token in sorted(definition.added.items(), key=lambda pair: pair[1]["id"])
        ]
    )
    built.encode_special_tokens = SPLIT_SPECIALS in definition.steps_of(Stage.ADDED_TOKENS)
    _set_post_processing(built, definition)
    return built, settings


def _native(stages: Mapping[str, Step | None], model: Step | None = None) -> Tokenizer:
    empty = {"type": "BPE", "vocab": {}, "merges": []}
    return Tokenizer.from_str(json.dumps({**stages, "model": model or empty}))


def _merges(stored: list[Any]) -> list[tuple[str, ...]]:
    """Return the merges by rank. Of one that is listed twice, the library keeps the later rank."""
    if stored and isinstance(stored[0], str):
        stored = [merge.split(" ") for merge in stored if not merge.startswith("#version")]
    return [*dict.fromkeys(map(tuple, reversed(stored)))][::-1]


def _without_offset_settings(step: Step, stage: Stage) -> Step:
    if step["type"] == "ByteLevel" and stage is Stage.DECODER:
        return {"type": "ByteLevel"}
    return {key: value for key, value in step.items() if key != "trim_offsets"}


def _with_defaults(step: Step) -> Step:
    return steps.byte_level() | step if step["type"] == "ByteLevel" else step


def _offset_and_pair_settings(step: Step) -> object:
    """Return the settings of a step that affect only offsets, or pairs of texts.

    A template's tokens are left out, since they are renumbered along with the vocabulary.
    """
    if step.get("type") == "TemplateProcessing":
        return [step["single"], step["pair"]]
    return {
        key: step[key]
        for key in (*_OFFSET_AND_PAIR_KEYS, "add_prefix_space", "use_regex")
        if key in step
    }


def _pair_template(processors: list[Step]) -> list[list[str]] | None:
    """Return the tokens that each step puts around two texts. None if tokviz made the template."""
    templates = []
    for step in processors:
        if step["type"] == "TemplateProcessing":
            named = {name: entry["tokens"] for name, entry in step["special_tokens"].items()}
            if [""] in named.values():
                return None
            parts = (
                named.get(part["SpecialToken"]["id"], [])
                if "SpecialToken" in part
                else [f"${part['Sequence']['id']}"]
                for part in step["pair"]
            )
            templates.append([token for part in parts for token in part])
        elif "cls" in step:
            cls, sep = step["cls"][0], step["sep"][0]
            between = [sep] * (2 if step["type"] == "RobertaProcessing" else 1)
            templates.append([cls, "$A", *between, "$B", sep])
    return [template for template in templates if template != ["$A", "$B"]] or [["$A", "$B"]]


def _stated_ids(
    native: Tokenizer, listed: Sequence[Step], processors: list[Step]
) -> Iterator[tuple[str, str, int]]:
    """Yield each place outside the vocabulary that gives a token an id: place, token and id."""
    for step in processors:
        yield from (
            ("template", step[role][0], step[role][1]) for role in ("cls", "sep") if role in step
        )
        for entry in step.get("special_tokens", {}).values():
            for token, id in zip(entry["tokens"], entry["ids"], strict=False):
                if token:
                    yield "template", token, id
    if pad := native.padding:
        yield "padding", pad["pad_token"], pad["pad_id"]
    for added in listed:
        yield "list of added tokens", added["content"], added["id"]


def _post_processing_steps(native: Tokenizer, processors: list[Step]) -> Iterator[Step]:
    def spell(id: int) -> str | int:
        spelling: str | None = native.id_to_token(id)
        return id if spelling is None or spelling == TEXT_SLOT else spelling

    if cut := native.truncation:
        only_second = {"strategy": cut["strategy"]} if cut["strategy"] == "only_second" else {}
        yield {"type": "Truncation", **_pick(cut, "max_length", "direction"), **only_second}
    for step in processors:
        if step["type"] == "TemplateProcessing":
            names = [part.get("SpecialToken", {}).get("id") for part in step["single"]]
            runs = [step["special_tokens"][name]["ids"] if name else [None] for name in names]
            ids = [id for run in runs for id in run]
        else:
            ids = [step["cls"][1], None, step["sep"][1]] if "cls" in step else [None]
        if ids != [None]:
            tokens = [TEXT_SLOT if id is None else spell(id) for id in ids]
            yield {"type": "Template", "tokens": tokens}
    if pad := native.padding:
        lengths = _pick(pad, "length", "pad_to_multiple_of", "direction")
        yield {"type": "Padding", **lengths, "token": spell(pad["pad_id"])}


def _set_post_processing(built: Tokenizer, definition: Definition) -> None:
    def number(token: str | int) -> int:
        id = token if isinstance(token, int) else built.token_to_id(token)
        return built.get_vocab_size() if id is None else int(id)

    found = {step["type"]: step for step in definition.steps_of(Stage.POST_PROCESSOR)}
    templates = [
        steps.template([None if token == TEXT_SLOT else number(token) for token in step["tokens"]])
        for step in definition.steps_of(Stage.POST_PROCESSOR)
        if step["type"] == "Template"
    ]
    built.post_processor = _native(steps.stages(post_processor=templates)).post_processor
    if cut := found.get("Truncation"):
        built.enable_truncation(**{key: value for key, value in cut.items() if key != "type"})
    if pad := found.get("Padding"):
        lengths = _pick(pad, "length", "pad_to_multiple_of", "direction")
        built.enable_padding(**lengths, pad_id=number(pad["token"]))


def _model(definition: Definition) -> Step:
    (settings,) = definition.steps[Stage.MODEL]
    if settings["type"] != "Unigram":
        return settings | {"vocab": definition.ids, "merges": definition.merges}
    pieces = sorted(definition.ids, key=definition.ids.__getitem__)
    unknown = settings["unk_token"]
    return settings | {
        "vocab": [(piece, definition.scores[piece]) for piece in pieces],
        "unk_id": pieces.index(unknown) if unknown in definition.ids else None,
    }


def _pick(settings: Mapping[str, Any], *keys: str) -> Step:
    return {key: settings[key] for key in keys}


def unread_keys(content: Step, native: Tokenizer) -> dict[str, Any]:
    """Return the keys of a `tokenizer.json` that the library passes over, each by its path."""
    model = [*_MODEL_SETTINGS[type(native.model).__name__], *_MODEL_KEYS]
    stages = {stage: getattr(native, stage) for stage in (*_PLAIN_STAGES, Stage.POST_PROCESSOR)}
    known: Step = {
        stage: json.loads(held.__getstate__()) if held is not None else None
        for stage, held in stages.items()
    }
    known |= {
        "version": None,
        "model": dict.fromkeys(model),
        "added_tokens": [dict.fromkeys(["id", "content", *FLAGS])]
        * len(content.get("added_tokens") or ()),
        "truncation": native.truncation,
        "padding": dict.fromkeys([*(native.padding or ()), "strategy"]),
    }
    return dict(_other_keys(content, known, ""))


def _other_keys(stated: object, known: object, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(stated, list) and isinstance(known, list):
        stated, known = dict(enumerate(stated)), dict(enumerate(known))
    if isinstance(stated, dict) and isinstance(known, dict):
        for key, value in stated.items():
            if key in known:
                yield from _other_keys(value, known[key], f"{path}{key}.")
            elif value is not None and (known.get("type"), key) not in _OLDER_KEYS:
                yield f"{path}{key}", value
