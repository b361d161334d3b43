"""State a role's token and id in each config file, and in a `tokenizer.json`."""

from itertools import pairwise
from typing import Any

from tokviz.building.draft import Draft
from tokviz.formats.config_files import LANGUAGE_MODEL_KEYS
from tokviz.formats.exporting import TokenizerJson
from tokviz.formats.huggingface.spelling import flatten
from tokviz.model.config_files import CONFIG, GENERATION_CONFIG, MODEL_CONFIG, ROLE_MAP, as_ids
from tokviz.model.definition import Step


def put_in_configs(draft: Draft, role: str, token: str, id: int, former: int | None) -> None:
    """Give the tokenizer's config files the token, and the model's the id, where those exist."""
    for name in filter(draft.has, (CONFIG, ROLE_MAP)):
        with draft.editing(name) as config:
            stated = config.get(f"{role}_token")
            if not (isinstance(stated, dict) and stated.get("content") == token):
                config[f"{role}_token"] = token
    key = f"{role}_token_id"
    for name in filter(draft.has, (MODEL_CONFIG, GENERATION_CONFIG)):
        with draft.editing(name) as config:
            for part in stating(config, key):
                part[key] = with_id(part.get(key), id)
            for part in _parts(config):
                if former is not None and part.get(f"forced_{key}") == former:
                    part[f"forced_{key}"] = id


def with_id(stated: object, id: int) -> int | list[int]:
    """Return what a role's key becomes. The id replaces a single one, and joins a list."""
    ids = as_ids(stated)
    return [*dict.fromkeys([*ids, id])] if len(ids) > 1 else id


def stating(config: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Return the parts of a model's config that state a key, or else the one that should."""
    parts = _parts(config)
    return [part for part in parts if part.get(key) is not None] or parts[-1:]


def put_in_file(content: TokenizerJson, role: str, token: str, id: int, former: str | None) -> None:
    """Pad with the token, or let the template add it where it added the `former` one."""
    if role == "pad":
        if content.get("padding"):
            content["padding"] |= {"pad_token": token, "pad_id": id}
        return
    for step in flatten(content.get("post_processor")):
        if step["type"] != "TemplateProcessing":
            continue
        names = [name for name, t in step["special_tokens"].items() if t["tokens"] == [former]]
        if not _beside_the_text(step["single"], role, names):
            continue
        for template in (step["single"], step["pair"]):
            for part in _beside_the_text(template, role, names):
                part["id"] = token
        step["special_tokens"][token] = {"id": token, "ids": [id], "tokens": [token]}
        used = {
            p["SpecialToken"]["id"] for p in step["single"] + step["pair"] if "SpecialToken" in p
        }
        for name in set(names) - used:
            del step["special_tokens"][name]


def _beside_the_text(template: list[Step], role: str, names: list[str]) -> list[Step]:
    """Return the tokens with these names that directly precede a text, or for EOS follow one."""
    parts = template if role == "bos" else template[::-1]
    return [
        part["SpecialToken"]
        for part, neighbour in pairwise(parts)
        if "Sequence" in neighbour and part.get("SpecialToken", {}).get("id") in names
    ]


def _parts(config: dict[str, Any]) -> list[dict[str, Any]]:
    inner = [config[key] for key in LANGUAGE_MODEL_KEYS if isinstance(config.get(key), dict)]
    return [config, *inner[:1]]
