"""Record a model folder's config files in a snapshot, and read them back.

Version 1 has only the roles and the default chat template. Its folder is taken to be the present
one but for those. Version 2 has no inventory.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tokviz.analysis.chat.conversation import ChatFormat
from tokviz.analysis.diff.folder.folders import ModelFolder
from tokviz.analysis.diff.folder.keys import NO_EFFECT
from tokviz.analysis.diff.snapshots.file import version_of
from tokviz.analysis.diff.snapshots.fingerprint import Row
from tokviz.formats.auto.rebuilding import named_tokens
from tokviz.formats.credentials import without_credentials
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.inventory import Inventory
from tokviz.model.config_files import (
    CONFIG,
    DEFAULT_TEMPLATE,
    ROLE_KEYS,
    ROLE_MAP,
    TEMPLATE,
    ConfigFiles,
    config_token,
)

VERSION_1_GAPS = (
    "The snapshot is of version 1. Of the config files it covers only the roles and the default "
    "chat template: not the class, the tokens that they add, other settings, named templates or "
    "when generation stops. Nor does it cover other files. Write it again to cover those."
)
VERSION_2_GAPS = (
    "The snapshot is of version 2. It has no record of other loaders' config files, of code, of "
    "other files, or of keys that tokviz does not know. Write it again to cover those."
)


def rows(folder: ModelFolder) -> Iterator[Row]:
    """Yield a row for each key of each config file, so that one changed key is one changed line."""
    config_files = folder.config_files
    yield {"whole_folder": folder.is_whole, "reads_config_files": config_files is not None}
    for file, settings in config_files.files.items() if config_files else ():
        yield {"file": file}
        for key, value in settings.items():
            if key not in NO_EFFECT:
                yield {"file": file, "key": key, "value": value}
    for file in config_files.errors if config_files else ():
        yield {"unreadable": file}
    yield {"named_tokens": dict(folder.chat_format.named_tokens)}
    if folder.chat_format.templates != (config_files.chat_templates if config_files else {}):
        yield {"chat_templates": dict(folder.chat_format.templates)}
    if folder.stop_tokens is not None:
        yield {"stop_tokens": [*folder.stop_tokens]}
    assert folder.inventory
    inventory = folder.inventory.with_digests(folder.handle.spec)
    for key, value in inventory.own_keys.items():
        yield {"own_key": key, "value": value}
    for file, settings in inventory.keys.items():
        yield {"further": file}
        for key, value in settings.items():
            yield {"further": file, "key": key, "value": value}
    if inventory.digests is not None:
        yield {"read_files": sorted(inventory.read)}
        for file, digests in inventory.digests.items():
            yield {"other_file": file, "digests": digests}


def restore(recorded: Sequence[Row], handle: TokenizerHandle, can_run: bool) -> ModelFolder:
    """Return the recorded folder around `handle`, which stands for the recorded tokenizer."""
    single = {key: value for row in recorded if "file" not in row for key, value in row.items()}
    files = _by_file(recorded, "file")
    errors = {str(row["unreadable"]): "" for row in recorded if "unreadable" in row}
    # An older snapshot can hold a credential, even among its named tokens.
    config_files = ConfigFiles(without_credentials(files), errors)
    named = without_credentials(single["named_tokens"])
    templates = single.get("chat_templates", config_files.chat_templates)
    chat_format = ChatFormat(_strings(templates), _strings(named))
    kept = config_files if single["reads_config_files"] else None
    inventory = _inventory(recorded, single) if version_of([*recorded]) > 2 else None
    is_whole = bool(single["whole_folder"])
    stops = [*map(str, single["stop_tokens"])] if "stop_tokens" in single else None
    return ModelFolder(
        handle, kept, chat_format, is_whole, can_run=can_run, inventory=inventory, stop_tokens=stops
    )


def _inventory(recorded: Sequence[Row], single: Row) -> Inventory:
    digests = {
        str(row["other_file"]): tuple(map(str, row["digests"]))
        for row in recorded
        if "other_file" in row
    }
    return Inventory(
        str(recorded[0].get("format")),
        {str(row["own_key"]): row["value"] for row in recorded if "own_key" in row},
        _by_file(recorded, "further"),
        frozenset(single.get("read_files", ())),
        digests=digests if "read_files" in single else None,
    )


def _by_file(recorded: Sequence[Row], field: str) -> dict[str, dict[str, Any]]:
    """Read the rows in which `field` names a file, each with one of its keys or with none."""
    files: dict[str, dict[str, Any]] = {}
    for row in recorded:
        if field in row:
            settings = files.setdefault(str(row[field]), {})
            if "key" in row:
                settings[str(row["key"])] = row["value"]
    return files


def unrecorded(handle: TokenizerHandle) -> list[str]:
    """Name the files with settings or code that a snapshot before version 3 has no record of."""
    inventory, config_files = handle.inventory, handle.backend.config_files
    has_more = inventory.own_keys or handle.info.stop_ids is not None
    own = [handle.file.name] if has_more and handle.file else []
    versioned = filter(None, [config_files.versioned_file] if config_files else [])
    return [*own, *(file for file, keys in inventory.keys.items() if keys), *versioned]


def restore_version_1(
    recorded: Sequence[Row], present: ModelFolder, handle: TokenizerHandle, can_run: bool
) -> ModelFolder:
    """Return the present folder, with the roles and the template that version 1 recorded."""
    then = _strings({row["config"]: row["value"] for row in recorded if "config" in row})
    config_files = present.config_files
    now = _as_version_1_reads(present)
    keys = [*ROLE_KEYS, "chat_template"] if then and _reads_own_config(present) else then
    changed = {key: then.get(key) for key in keys if then.get(key) != now.get(key)}
    templates, tokens = map(dict, present.chat_format)
    if "chat_template" in changed:
        templates.pop(DEFAULT_TEMPLATE, None)
        templates |= (
            {DEFAULT_TEMPLATE: then["chat_template"]} if changed.pop("chat_template") else {}
        )
    if changed and config_files is not None:
        files = {
            name: {key: value for key, value in settings.items() if key not in changed}
            for name, settings in config_files.files.items()
        }
        files[CONFIG] = files.get(CONFIG, {}) | {key: then[key] for key in changed if key in then}
        config_files = ConfigFiles(files, config_files.errors)
        stated = named_tokens(handle.backend, config_files, {})
        tokens = {k: v for k, v in tokens.items() if k not in changed}
        tokens |= {key: stated[key] for key in changed if key in stated}
    chat_format = ChatFormat(templates, tokens)
    return ModelFolder(handle, config_files, chat_format, is_whole=True, can_run=can_run)


def exceeds_version_1(folder: ModelFolder, recorded: Sequence[Row]) -> bool:
    """Tell whether the folder has settings that a snapshot of version 1 cannot vouch for."""
    covered = {row["config"] for row in recorded if "config" in row}
    files = folder.config_files.files.values() if folder.config_files else ()
    keys = {key for settings in files for key in settings}
    has_named_templates = bool(folder.chat_format.templates.keys() - {DEFAULT_TEMPLATE})
    return has_named_templates or bool(keys - covered - NO_EFFECT)


def _as_version_1_reads(folder: ModelFolder) -> dict[str, str]:
    """Return what version 1 would record now. It had another precedence among the files."""
    config_files = folder.config_files
    if config_files is None or not _reads_own_config(folder):
        templates, tokens = folder.chat_format
        return {**tokens, "chat_template": templates.get(DEFAULT_TEMPLATE, "")}
    found = {
        key: token.content
        for file in (ROLE_MAP, CONFIG)
        for key in ROLE_KEYS
        if (token := config_token(file, config_files.file(file).get(key)))
    }
    in_config = ConfigFiles({CONFIG: config_files.file(CONFIG)}).chat_templates
    template = config_files.file(TEMPLATE).get("chat_template")
    if template is None:
        template = config_files.processor_template or in_config.get(DEFAULT_TEMPLATE)
    return found | {"chat_template": template} if template else found


def _reads_own_config(folder: ModelFolder) -> bool:
    """Tell whether version 1 read the config files itself, and so recorded all that they had."""
    return folder.config_files is not None and not folder.handle.spec.transformers


def _strings(values: Mapping[str, object]) -> dict[str, str]:
    strings = {key: value for key, value in values.items() if isinstance(value, str)}
    if len(strings) != len(values):
        raise TypeError("Expected strings.")
    return strings
