"""Apply the remedies that `lint` names, and say why the other findings have none."""

from collections.abc import Callable
from typing import Any

from tokviz.analysis.lint.finding import ConfigFix, FileFix, Finding
from tokviz.building.draft import Draft
from tokviz.building.editing import roles
from tokviz.building.editing.json_file import JsonFile
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.spelling import flatten
from tokviz.model.config_files import CONFIG
from tokviz.runtime.notices import Notice, Option

_RETRAINING = "Its remedy changes the ids of texts that the model was trained on."
_TEMPLATE = "The chat template is code, which only its author can change safely."
_WEIGHTS = "Its remedy is in the model's weights."
_REASONS = {
    **dict.fromkeys(["missing-bytes", "lossy-round-trip", "byte-fallback-off"], _RETRAINING),
    **dict.fromkeys(["encoding-fails", "unreachable-token"], _RETRAINING),
    **dict.fromkeys(["added-token-splits-words", "added-token-changes-spacing"], _RETRAINING),
    **dict.fromkeys(["id-gap", "duplicate-id"], "Its remedy moves ids, which no edit does."),
    **dict.fromkeys(["chat-template-fails", "prompt-not-prefix", "no-generation-marks"], _TEMPLATE),
    **dict.fromkeys(["embedding-rows", "under-trained-token"], _WEIGHTS),
    **dict.fromkeys(
        ["pad-is-eos", "pad-is-unk"],
        Notice("not-fixed", "Padding needs a token of its own.", Option.PADDING),
    ),
    **dict.fromkeys(
        ["files-disagree", "class-rebuilds-pipeline", "added-id-mismatch"],
        "The files do not tell which of the two the model was trained with.",
    ),
    **dict.fromkeys(
        ["special-in-text", "stream-decode-differs"],
        "Its remedy is in the code that calls the tokenizer.",
    ),
    "template-id-mismatch": "The vocabulary lacks the token, so there is no right id.",
    "double-bos": "Either the chat template or the post-processor can drop it.",
    "turn-end-not-stop": "Either the EOS token or the server's stop ids can be changed.",
    "control-not-special": "Only the model's author knows which of them users should see.",
    "config-id-mismatch": "This model numbers its positions from the padding id on.",
    "broken-file": "The file's true content is not known.",
}


def why_not_fixed(finding: Finding) -> str:
    if finding.fix:
        return "Its remedy was applied, but did not mend it."
    if finding.code == "lossy-round-trip" and finding.severity == "info":
        return "The tokenizer does this by design."
    return _REASONS.get(finding.code, "It has no one safe remedy.")


def fix_config(draft: Draft, fix: ConfigFix) -> None:
    for name in fix.files:
        with draft.editing(name) as config:
            for part in roles.stating(config, fix.key):
                part[fix.key] = fix.value


def fix_file(file: JsonFile, fix: FileFix) -> None:
    """Change the `tokenizer.json`, and the config where transformers saved the same setting."""
    with file.draft.editing(CONFIG) as config:
        _FILE_FIXES[fix](file, config)


def _truncation(file: JsonFile, config: dict[str, Any]) -> None:
    stored, file.content["truncation"] = file.content["truncation"], None
    for key in ("max_length", "stride", "truncation_strategy"):
        config.pop(key, None)
    if stored.get("direction") == "Left":  # transformers took the side from the file.
        config.setdefault("truncation_side", "left")


def _padding(file: JsonFile, config: dict[str, Any]) -> None:
    stored, file.content["padding"] = file.content["padding"], None
    for key in ("pad_to_multiple_of", *([] if file.content.get("truncation") else ["max_length"])):
        config.pop(key, None)
    if stored["direction"] == "Left":
        config.setdefault("padding_side", "left")
    if file.find(stored["pad_token"]) is not None and "pad" not in file.draft.config_files().roles:
        config["pad_token"] = stored["pad_token"]


def _dropout(file: JsonFile, _: dict[str, Any]) -> None:
    file.content["model"]["dropout"] = None


def _template_ids(file: JsonFile, _: dict[str, Any]) -> None:
    for step in flatten(file.content["post_processor"]):
        for role in {"cls", "sep"} & step.keys():
            step[role][1] = file.find(step[role][0])
        for entry in step.get("special_tokens", {}).values():
            for place, token in enumerate(entry["tokens"][: len(entry["ids"])]):
                entry["ids"][place] = file.find(token) if token else entry["ids"][place]


def _padding_id(file: JsonFile, _: dict[str, Any]) -> None:
    if padding := file.content["padding"]:
        padding["pad_id"] = file.find(padding["pad_token"])


def _doubled_bos(file: JsonFile, _: dict[str, Any]) -> None:
    """Drop each token that is repeated before a text. RoBERTa's `</s></s>` in a pair stays."""
    for step in flatten(file.content["post_processor"]):
        if step["type"] != "TemplateProcessing":
            continue
        single = [part.get("SpecialToken", {}).get("id") for part in step["single"]]
        start = single[: single.index(None)]
        repeated = {name for name in start if start.count(name) > 1}
        for key in ("single", "pair"):
            kept, seen = [], set[str | None]()
            for part in step[key]:
                name = part.get("SpecialToken", {}).get("id")
                if name not in seen & repeated:
                    kept.append(part)
                seen = seen | {name} if name else set()
            step[key] = kept


def _byte_fallback(file: JsonFile, _: dict[str, Any]) -> None:
    file.content["model"]["byte_fallback"] = True
    decoder = [*flatten(file.content.get("decoder"))]
    if decoder and all(step["type"] != "ByteFallback" for step in decoder):
        file.content["decoder"] = steps.sequence("decoder", [{"type": "ByteFallback"}, *decoder])


def _byte_level_decoder(file: JsonFile, _: dict[str, Any]) -> None:
    file.content["decoder"] = steps.byte_level()


_FILE_FIXES: dict[FileFix, Callable[[JsonFile, dict[str, Any]], None]] = {
    FileFix.TRUNCATION: _truncation,
    FileFix.PADDING: _padding,
    FileFix.DROPOUT: _dropout,
    FileFix.TEMPLATE_IDS: _template_ids,
    FileFix.PADDING_ID: _padding_id,
    FileFix.DOUBLED_BOS: _doubled_bos,
    FileFix.BYTE_FALLBACK: _byte_fallback,
    FileFix.BYTE_LEVEL_DECODER: _byte_level_decoder,
}
