"""List the config keys whose effective value differs between two model folders.

A value is effective if transformers would go by it. So a key that moves to another file is no
change, and neither is one that now states its default.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tokviz.analysis.diff.changes.change import ConfigChange
from tokviz.analysis.diff.folder import further, gguf_settings, keys
from tokviz.analysis.diff.folder.folders import ModelFolder, are_comparable
from tokviz.formats.auto.rebuilding import fixes_mistral_regex
from tokviz.formats.detect import STAND_INS
from tokviz.model.backend import Backend
from tokviz.model.config_files import (
    ADDED,
    CONFIG,
    DEFAULT_TEMPLATE,
    ENCODER_TYPE,
    EXTRA_TOKENS,
    GENERATION_CONFIG,
    GENERATION_KEYS,
    HUB_NAME,
    MISTRAL_FIX,
    MODEL_CONFIG,
    NAMED_TOKENS,
    NUMBERED_TOKENS,
    PROCESSOR_TEMPLATE,
    VERSIONED_FILES,
    ConfigFiles,
    ConfigToken,
    Setting,
)
from tokviz.model.definition import TEXT_SLOT, Stage

CLASS_KEYS = ("tokenizer_class", "model_type", ENCODER_TYPE, HUB_NAME)
TOKEN_LISTS = (NUMBERED_TOKENS, *EXTRA_TOKENS, NAMED_TOKENS)
_OWN_RULES = {"chat_template", "tokenizer_class", "max_len", *TOKEN_LISTS}
_ROLE_IDS = ("eos_token_id", "bos_token_id", "pad_token_id", "decoder_start_token_id")
_MOST_IDS_NAMED = 8

_Files = tuple[ConfigFiles, ConfigFiles]


def config_changes(old: ModelFolder, new: ModelFolder) -> list[ConfigChange]:
    """Return the changes: first the tokenizer's own, then those to generation, then all others."""
    in_own_file = [*further.own_file_changes(old, new)]
    before, after = old.config_files, new.config_files
    if are_comparable(old, new) and gguf_settings.is_conversion(old, new):
        return [*gguf_settings.across_conversion(old, new)]
    if not are_comparable(old, new) or (before is None) != (after is None):
        return in_own_file
    if before is None or after is None:
        return [*gguf_settings.between_files(old, new), *in_own_file]
    files, changes = (before, after), []
    if before.files != after.files or before.errors.keys() != after.errors.keys():
        changes = [
            *_unreadable_files(files),
            *_class(old, new),
            *_named_tokens(old, new, files),
            *_added_tokens(old, new, files),
            *_other_keys(old, new, files),
            *_mistral_regex(old, new, files),
            *_processor_template(files),
            *_shadowed_template(files),
            *_generation(old, new, files),
            *_embedding_rows(old, new, files),
        ]
    places = {(change.file, change.key) for change in changes}
    rest = [*_unexplained_tokens(old, new, files), *further.further_changes(old, new)]
    changes += {(c.file, c.key): c for c in rest if (c.file, c.key) not in places}.values()
    if not (old.has_config and new.has_config):
        # A directory with nothing but a tokenizer states none of this. It need not have lost it.
        changes = [replace(change, certain=False) for change in changes]
    return [*changes, *in_own_file]


def _unreadable_files(files: _Files) -> Iterator[ConfigChange]:
    for name in sorted(files[0].errors.keys() ^ files[1].errors.keys()):
        before, after = (name in side.errors for side in files)
        yield ConfigChange(name, "unreadable", before, after, keys.UNREADABLE_EFFECT, certain=True)


def _class(old: ModelFolder, new: ModelFolder) -> Iterator[ConfigChange]:
    before, after = old.tokenizer_class.choice, new.tokenizer_class.choice
    if before.name == after.name:
        return
    assert old.config_files
    assert new.config_files
    places = [(choice.file, choice.key) for choice in (after, before) if choice.key]
    places += [(file, key) for file in (CONFIG, MODEL_CONFIG) for key in CLASS_KEYS]
    for file, key in places:
        values = [side.file(file).get(key) for side in (old.config_files, new.config_files)]
        if values[0] != values[1]:
            effect = keys.CLASS_EFFECT.format(old=before.name, new=after.name)
            if not (old.tokenizer_class.known and new.tokenizer_class.known):
                effect = keys.UNKNOWN_CLASS_EFFECT
            stated = {*old.config_files.settings, *new.config_files.settings}
            certain = not _can_try(old, new) or _defaults(old, stated) != _defaults(new, stated)
            yield ConfigChange(file, key, values[0], values[1], effect, certain)
            return


def _defaults(folder: ModelFolder, stated: set[str]) -> dict[str, Any]:
    """Return what the class decides that no text shows: the roles and the side of the padding."""
    defaults = {
        "padding_side": _effective(folder, "padding_side"),
        **folder.chat_format.named_tokens,
    }
    return {key: value for key, value in defaults.items() if key not in stated}


def _named_tokens(old: ModelFolder, new: ModelFolder, files: _Files) -> Iterator[ConfigChange]:
    before, after = old.chat_format.named_tokens, new.chat_format.named_tokens
    for name in dict.fromkeys([*before, *after]):
        stated = [side.settings.get(name) or side.named_tokens.get(name) for side in files]
        source = stated[1] or stated[0]
        if source and before.get(name) != after.get(name):
            # An unknown class may have this very token as its default.
            certain = all(stated) or (old.tokenizer_class.known and new.tokenizer_class.known)
            effect = keys.CERTAIN_EFFECTS.get(name, keys.NAMED_TOKEN_EFFECT)
            values = before.get(name), after.get(name)
            yield ConfigChange(source.file, name, *values, effect, certain=certain)


def _added_tokens(old: ModelFolder, new: ModelFolder, files: _Files) -> Iterator[ConfigChange]:
    """Find the tokens that the config adds to a `tokenizer.json`, or gives other flags or ids.

    The config mostly repeats that file's list, and a change to both is that file's. Any other
    format has taken in the config's tokens when it was opened.
    """
    if not old.handle.info.format == new.handle.info.format == "huggingface":
        return
    before, after = map(_stated_tokens, files)
    changed_by_place: dict[tuple[str, str], list[str]] = {}
    listed = set()
    for place in dict.fromkeys([*before, *after]):
        old_tokens, new_tokens = before.get(place, {}), after.get(place, {})
        for content in dict.fromkeys([*old_tokens, *new_tokens]):
            tokens = old_tokens.get(content), new_tokens.get(content)
            is_named = place[1] not in TOKEN_LISTS and place[0] != ADDED
            if tokens[0] == tokens[1] or (is_named and None in tokens):
                continue
            if content not in listed and _config_decides(old, new, content):
                listed.add(content)
                changed_by_place.setdefault(place, []).append(content)
    for (file, key), contents in changed_by_place.items():
        was, now = ({c: _token_state(side, c) for c in contents} for side in (old, new))
        effect = keys.ADDED_TOKENS_EFFECT
        yield ConfigChange(file, key or contents[0], was, now, effect, not old.can_run, contents)


def _unexplained_tokens(
    old: ModelFolder, new: ModelFolder, files: _Files
) -> Iterator[ConfigChange]:
    """List the changes to the config's tokens that the tokenizers themselves need not show."""
    if not (old.tokenizer_class.known and new.tokenizer_class.known):
        for key in dict.fromkeys([*TOKEN_LISTS, *files[0].named_tokens, *files[1].named_tokens]):
            was, now = (side.config.get(key) or None for side in files)
            if was != now:
                effect = keys.UNKNOWN_CLASS_TOKENS_EFFECT
                yield ConfigChange(CONFIG, key, was, now, effect, certain=False)
    before, after = (_misnumbered(*side) for side in zip((old, new), files, strict=True))
    if before != after and old.can_run:
        file = CONFIG if any(NUMBERED_TOKENS in side.file(CONFIG) for side in files) else ADDED
        yield ConfigChange(file, NUMBERED_TOKENS, before, after, keys.STATED_ID_EFFECT, False)


def _mistral_regex(old: ModelFolder, new: ModelFolder, files: _Files) -> Iterator[ConfigChange]:
    """Find that both state `fix_mistral_regex`, and transformers follows it for only one."""
    if all(side.config.get(MISTRAL_FIX) for side in files):
        size = new.view.info.vocab_size
        was, now = (fixes_mistral_regex(side, size) for side in files)
        if was != now:
            yield ConfigChange(CONFIG, MISTRAL_FIX, was, now, keys.MISTRAL_EFFECT, certain=True)


def _misnumbered(folder: ModelFolder, files: ConfigFiles) -> dict[str, int | None]:
    tokens = files.numbered_tokens
    return {t.content: t.id for t in tokens if folder.view.find(t.content) not in (t.id, None)}


def _stated_tokens(files: ConfigFiles) -> dict[tuple[str, str], dict[str, ConfigToken]]:
    """Group the config's tokens by file and key. In `added_tokens.json` each is its own key."""
    listed = (key for key in EXTRA_TOKENS if isinstance(files.config.get(key), list))
    extra_key = next(filter(files.config.get, listed), EXTRA_TOKENS[0])
    keyed = [("" if t.file == ADDED else NUMBERED_TOKENS, t) for t in files.numbered_tokens]
    keyed += [(extra_key, token) for token in files.extra_tokens]
    places: dict[tuple[str, str], dict[str, ConfigToken]] = {}
    for key, token in [*keyed, *files.named_tokens.items()]:
        places.setdefault((token.file, key), {})[token.content] = token
    return places


def _config_decides(old: ModelFolder, new: ModelFolder, content: str) -> bool:
    """Tell whether a token differs for the two models, and not just as it does in their files."""
    in_files = [_added(folder.handle.backend).get(content) for folder in (old, new)]
    in_views = [_token_state(folder, content) for folder in (old, new)]
    return in_views[0] != in_views[1] and in_views != in_files


def _token_state(folder: ModelFolder, content: str) -> Mapping[str, Any] | None:
    return _added(folder.view).get(content)


def _added(backend: Backend) -> Mapping[str, Mapping[str, Any]]:
    return backend.definition.added if backend.definition else {}


def _other_keys(old: ModelFolder, new: ModelFolder, files: _Files) -> Iterator[ConfigChange]:
    named = {*old.chat_format.named_tokens, *new.chat_format.named_tokens}
    stated = [_with_aliases(side.settings) for side in files]
    for folder, settings in zip((old, new), stated, strict=True):
        # The pattern is compared as a step, and the file for transformers repeats the one read.
        if folder.handle.info.format == "tiktoken":
            settings.pop("pat_str", None)
        if _effective(folder, VERSIONED_FILES) in [[n] for n in STAND_INS if n != folder.file_name]:
            del settings[VERSIONED_FILES]
    for key in dict.fromkeys([*stated[0], *stated[1]]):
        before, after = (settings.get(key) for settings in stated)
        if key in keys.NO_EFFECT | _OWN_RULES | named:
            continue
        if before and after and before.value == after.value:
            continue
        values = _effective(old, key), _effective(new, key)
        # In this file, the generation keys are left over from a call of the tokenizer.
        effect = None if key in GENERATION_KEYS else keys.CERTAIN_EFFECTS.get(key)
        is_known = effect or key in keys.PIPELINE_EFFECTS or key.endswith("_token")
        if values[0] == values[1] and (is_known or values[0] is not None):
            continue
        if effect:
            certain = key != "padding_side" or None not in values
        else:
            effect = keys.PIPELINE_EFFECTS.get(key, keys.UNKNOWN_EFFECT)
            certain = key in keys.PIPELINE_EFFECTS and None not in values and not _can_try(old, new)
        source = after or before
        assert source
        yield ConfigChange(source.file, key, *values, effect, certain=certain)


def _with_aliases(settings: Mapping[str, Setting]) -> dict[str, Setting]:
    older = {"model_max_length": settings["max_len"]} if "max_len" in settings else {}
    return {**older, **settings}


def _effective(folder: ModelFolder, key: str) -> Any:
    """Return a key's value, or else its default. None is no value, or an unknown default."""
    assert folder.config_files
    setting = _with_aliases(folder.config_files.settings).get(key)
    value = setting.value if setting else None
    if key == "model_max_length" and isinstance(value, int | float) and value > keys.NO_LIMIT:
        return None
    if value not in (None, [], {}):
        return value
    _, definition, known = folder.tokenizer_class
    if key in ("add_bos_token", "add_eos_token"):
        return _template_adds(folder, key.removeprefix("add_"))
    defaults = keys.DEFAULTS | (keys.KNOWN_CLASS_DEFAULTS if known else {})
    return {**defaults, **definition.defaults}.get(key)


def _template_adds(folder: ModelFolder, name: str) -> bool:
    definition = folder.handle.backend.definition
    steps = definition.steps_of(Stage.POST_PROCESSOR) if definition else []
    tokens = next((step["tokens"] for step in steps if step["type"] == "Template"), [TEXT_SLOT])
    return bool(
        tokens[0 if name == "bos_token" else -1] == folder.chat_format.named_tokens.get(name)
    )


def _can_try(old: ModelFolder, new: ModelFolder) -> bool:
    """Tell whether a key that has any effect on a text would be seen to have it."""
    definitions = [folder.handle.backend.definition for folder in (old, new)]
    runs = old.can_run and all(definition and not definition.opaque for definition in definitions)
    return runs and old.tokenizer_class.known and new.tokenizer_class.known


def _processor_template(files: _Files) -> Iterator[ConfigChange]:
    """Compare what a processor renders by, unless that is what the tokenizers are compared on."""
    was, now = (not side.templates for side in files)
    if was != now and all(side.chat_templates for side in files):
        effect = keys.ONLY_PROCESSOR_EFFECT
        yield ConfigChange(PROCESSOR_TEMPLATE, "only_template", was, now, effect, certain=True)
    if not any(side.processor_template and side.templates for side in files):
        return
    before, after = (
        side.processor_template or side.chat_templates.get(DEFAULT_TEMPLATE) for side in files
    )
    if before != after:
        effect = keys.PROCESSOR_EFFECT
        yield ConfigChange(PROCESSOR_TEMPLATE, "chat_template", before, after, effect, certain=True)


def _shadowed_template(files: _Files) -> Iterator[ConfigChange]:
    """Compare the config's own templates, where a side has others in files that override them."""
    in_config = [side.templates_in_config for side in files]
    used = [side.chat_templates for side in files]
    before, after = (own or other for own, other in zip(in_config, used, strict=True))
    if before != after and [before, after] != used:
        name = next(name for name in (*before, *after) if before.get(name) != after.get(name))
        values = before.get(name), after.get(name)
        yield ConfigChange(CONFIG, "chat_template", *values, keys.SHADOWED_EFFECT, certain=True)


def _generation(old: ModelFolder, new: ModelFolder, files: _Files) -> Iterator[ConfigChange]:
    # A directory that holds only a tokenizer says nothing of generation.
    certain = all({MODEL_CONFIG, GENERATION_CONFIG} & side.files.keys() for side in files)
    for key in GENERATION_KEYS:
        before, after = (side.generation.get(key) for side in files)
        values = before and before.value, after and after.value
        if _comparable(key, values[0]) != _comparable(key, values[1]):
            has_own = any(GENERATION_CONFIG in side.files for side in files)
            file = GENERATION_CONFIG if has_own else MODEL_CONFIG
            change = ConfigChange(file, key, *values, keys.CERTAIN_EFFECTS[key], certain=certain)
            yield _naming_ids(change, old, new)
    with_own = [GENERATION_CONFIG in side.files for side in files]
    if not (any(with_own) and all(MODEL_CONFIG in side.files for side in files)):
        return
    for key in GENERATION_KEYS:
        values = files[0].file(MODEL_CONFIG).get(key), files[1].file(MODEL_CONFIG).get(key)
        certain = all(with_own) and key in _ROLE_IDS
        # Saving a model moves the other keys to generation_config.json.
        moved = [side.file(GENERATION_CONFIG).get(key) for side in files]
        stated = [value or other for value, other in zip(values, moved, strict=True)]
        was_moved = not certain and None in values and stated[0] == stated[1]
        if _comparable(key, values[0]) != _comparable(key, values[1]) and not was_moved:
            change = ConfigChange(MODEL_CONFIG, key, *values, keys.OTHER_LOADERS_EFFECT, certain)
            yield _naming_ids(change, old, new)


def _embedding_rows(old: ModelFolder, new: ModelFolder, files: _Files) -> Iterator[ConfigChange]:
    """Compare `vocab_size` by the ids that it leaves out. Rows to spare are architecture."""
    was, now = (side.file(MODEL_CONFIG).get("vocab_size") for side in files)
    if type(was) is int and type(now) is int and was != now:
        lacking = max(0, old.view.info.vocab_size - was), max(0, new.view.info.vocab_size - now)
        if lacking[0] != lacking[1] and (old.can_run or lacking[1]):
            certain = lacking[1] > lacking[0]
            yield ConfigChange(MODEL_CONFIG, "vocab_size", was, now, keys.ROWS_EFFECT, certain)


def _comparable(key: str, value: object) -> object:
    """Make one id equal to a list of it, and a list equal to itself in any order."""
    if value in (None, []) or (key.startswith("min_") and value == 0):
        return None
    return sorted({*map(repr, value)}) if isinstance(value, list) else [repr(value)]


def _naming_ids(change: ConfigChange, old: ModelFolder, new: ModelFolder) -> ConfigChange:
    """Look up the piece of each id, in the tokenizer of its own side."""
    if not change.key.endswith("_token_id"):
        return change

    def spellings(value: object, folder: ModelFolder) -> dict[int, str]:
        ids = value[:_MOST_IDS_NAMED] if isinstance(value, list) else [value]
        pieces = [folder.view.piece(id) for id in ids if type(id) is int and folder.can_run]
        return {piece.id: piece.spelling for piece in pieces if piece}

    named = spellings(change.old_value, old), spellings(change.new_value, new)
    return replace(change, spellings=named)
