"""List the keys of two inventories that differ. No text can show these, since tokviz runs none of
the programs that read them.

One is a cause if its effect is known. Any other only rules out `identical`.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tokviz.analysis.diff.changes.change import ConfigChange
from tokviz.analysis.diff.folder import keys
from tokviz.analysis.diff.folder.folders import ModelFolder
from tokviz.formats.further_keys import POSITIONS, UNREADABLE
from tokviz.loading.inventory import CODE, MARK
from tokviz.model.config_files import FILES, GENERATION_CONFIG, MODEL_CONFIG

_TOKEN_ID = re.compile(r"token_(ids?|index)$|_to_id$")
_PLACEHOLDERS = re.compile(r"token|seq_len|(patch|merge)_size|_pixels|chat_template")
_MODEL_CODE = ("modeling", "configuration")


def own_file_changes(old: ModelFolder, new: ModelFolder) -> Iterator[ConfigChange]:
    """Compare the unread keys of two tokenizer files of one format."""
    before, after = old.inventory, new.inventory
    if before and after and before.format == after.format:
        for key, *values in _differing(before.own_keys, after.own_keys):
            effect, certain = keys.GGUF_EFFECTS.get(key, keys.UNKNOWN_EFFECT), False
            if after.format == "gguf" and _TOKEN_ID.search(key):
                effect, certain = keys.TOKEN_ID_EFFECT, None not in values
            yield ConfigChange(new.file_name, key, values[0], values[1], effect, certain)


def further_changes(old: ModelFolder, new: ModelFolder) -> Iterator[ConfigChange]:
    """Compare the further keys of the config files, those of other loaders, and the code."""
    if old.inventory is None or new.inventory is None:
        return
    before, after = old.inventory.keys, new.inventory.keys
    is_model = MODEL_CONFIG in before and MODEL_CONFIG in after
    for file in dict.fromkeys([*before, *after]):
        if file not in FILES and not (old.is_whole and new.is_whole):
            continue
        # A directory that holds only a tokenizer has not lost its model's files.
        counts = is_model or (file in before and file in after)
        sides = (_without_defaults(file, side.get(file, {})) for side in (before, after))
        for key, was, now in _differing(*sides):
            if key != MARK:
                effect, certain = _effect(file, key, None not in (was, now))
                yield ConfigChange(file, key, was, now, effect, certain and counts)
            elif file.endswith(".jinja"):
                yield ConfigChange(file, key, bool(was), bool(now), keys.TEMPLATE_MARK_EFFECT, True)
            elif now:  # Losing it only mends the file.
                yield ConfigChange(file, key, False, True, keys.JSON_MARK_EFFECT, False)


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for key in dict.fromkeys([*old, *new]):
        if old.get(key) != new.get(key):
            yield key, old.get(key), new.get(key)


def _without_defaults(file: str, stated: Mapping[str, Any]) -> Mapping[str, Any]:
    """sentence-transformers writes its defaults out, an empty prompt among them."""
    if "sentence_" not in file:
        return stated
    if isinstance(prompts := stated.get("prompts"), dict):
        stated = {**stated, "prompts": {name: text for name, text in prompts.items() if text}}
    return {k: v for k, v in stated.items() if v or k not in ("prompts", "do_lower_case")}


def _effect(file: str, key: str, is_stated_twice: bool) -> tuple[str, bool]:
    """Return what a key does, and whether that is certain. One side may only state a default."""
    if key == UNREADABLE:
        return keys.UNREADABLE_EFFECT, True
    if key == CODE and file.endswith(".py"):
        return keys.CODE_EFFECT, not file.startswith(_MODEL_CODE)
    if "sentence_" in file and key in keys.SENTENCE_EFFECTS:
        return keys.SENTENCE_EFFECTS[key], True
    if file == GENERATION_CONFIG and key in keys.GENERATION_EFFECTS:
        return keys.GENERATION_EFFECTS[key], True
    if key == POSITIONS:
        return keys.POSITIONS_EFFECT, is_stated_twice
    if "processor" in file and _PLACEHOLDERS.search(key):
        return keys.PLACEHOLDER_EFFECT, is_stated_twice
    if _TOKEN_ID.search(key):
        return keys.TOKEN_ID_EFFECT, is_stated_twice
    return keys.UNKNOWN_EFFECT, False
