"""Make a draft that transformers 5 reads load in 4.57 too, with the same ids.

Nothing here changes what version 5 makes of it. Where that leaves no way, `lint` says so.
"""

from contextlib import suppress

from tokviz.analysis.diff.spot_check import with_other_ids
from tokviz.building import auto_config
from tokviz.building.destination import TOKENIZER_JSON
from tokviz.building.draft import Draft
from tokviz.formats.auto import tables
from tokviz.formats.auto.choosing import GENERIC, KEEPS_FILE_NAME, choose_class
from tokviz.formats.auto.rebuilding import class_of
from tokviz.formats.auto.version_4 import Version4, mend, names_only_for_5
from tokviz.formats.detect import FOR_TRANSFORMERS, STAND_INS
from tokviz.loading.handle import file_view
from tokviz.model.config_files import (
    CONFIG,
    EXTRA_TOKENS,
    HUB_NAME,
    MODEL_CONFIG,
    NAMED_TOKENS,
    ROLE_KEYS,
    VERSIONED_FILES,
)
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice


def keep_class_of_hub_name(draft: Draft) -> None:
    """Name the class that the source got by its name on the Hub, which the copy does not have."""
    files = draft.source.backend.config_files
    if files and HUB_NAME in files.file(MODEL_CONFIG) and choose_class(files).key == HUB_NAME:
        with draft.editing(CONFIG) as config:
            config["tokenizer_class"] = KEEPS_FILE_NAME


def load_in_both(draft: Draft) -> list[Notice]:
    """Rewrite the config files for both versions, and return notices.

    If the source's own `tokenizer.json` gives the two versions other ids, that stays so: the files
    do not tell which ids the model was trained on.
    """
    if draft.config_files().errors:
        return []
    _reword(draft)
    if (older := _opened(draft)) and older.class_name is None:
        _name_the_class(draft, older)
        older = _opened(draft)
    name = draft.config_files().versioned_file or TOKENIZER_JSON
    if not draft.has(name) or not (fault := _fault(older)):
        return []
    source = draft.source
    is_inherited = source.info.format == "huggingface" and fault == "ids"
    if is_inherited and _fault(Version4.of(source.file, source.backend)) == "ids":
        return []
    assert older
    notices = _replace_class(draft, older, name)
    older = _opened(draft)
    if older and older.stored_prefix_space is not None and _is_generic(older):
        with draft.editing(CONFIG) as config:
            if older.stored_prefix_space != bool(config.get("add_prefix_space")):
                config["add_prefix_space"] = older.stored_prefix_space
    return notices


def _opened(draft: Draft) -> Version4 | None:
    handle = file_view(draft.open())
    return Version4.of(handle.file, handle.backend)


def _is_generic(older: Version4) -> bool:
    return class_of(older.backend, older.config_files).choice.name == GENERIC


def _fault(older: Version4 | None) -> str | None:
    """Return `refused` if 4.57 does not load a folder, and `ids` if it gives other ids."""
    with suppress(TokvizError), native_errors(""):  # `lint` reports a tokenizer that fails.
        if older and any(older.refusals()):
            return "refused"
        if older and older.in_4 and with_other_ids(older.in_4, older.in_5):
            return "ids"
    return None


def _reword(draft: Draft) -> None:
    """State the class, the special tokens and the stand-in file as both versions read them."""
    files = draft.config_files()
    stand_in = files.versioned_file
    with draft.editing(CONFIG) as config:
        mend(config)
        if NAMED_TOKENS in config and names_only_for_5(
            files
        ):  # Version 5 saves its named tokens so.
            named = {n: t.content for n, t in files.named_tokens.items() if n not in ROLE_KEYS}
            config[EXTRA_TOKENS[0]] = named
        if stand_in and stand_in in STAND_INS and draft.has(stand_in):
            (draft.folder / stand_in).replace(draft.folder / FOR_TRANSFORMERS)
            config[VERSIONED_FILES] = [FOR_TRANSFORMERS]


def _name_the_class(draft: Draft, older: Version4) -> None:
    """Name the class that version 5 picks, if 4.57 has it but does not pick it by itself."""
    choice, _, known = class_of(older.backend, older.config_files)
    if known and (choice.name == GENERIC or choice.name in tables.classes_in_4()):
        with draft.editing(CONFIG) as config:
            config["tokenizer_class"] = KEEPS_FILE_NAME if choice.name == GENERIC else choice.name


def _replace_class(draft: Draft, older: Version4, name: str) -> list[Notice]:
    """Name the class that runs the file as it is, if version 5 then gives the same ids."""
    if older.class_name == GENERIC:
        return []
    file, files = draft.open(name).backend, older.config_files
    choice, _, known = class_of(file, files)
    former = files.config.get("tokenizer_class") or choice.name
    if choice.name == GENERIC:  # Version 5 overrules the class already.
        with draft.editing(CONFIG) as config:
            config["tokenizer_class"] = KEEPS_FILE_NAME
        notices = []
    elif known and auto_config.disagreement(file, files) is None:
        notices = auto_config.keep_file(draft, file, auto_config.role_tokens(file))
    else:
        return []
    sentence = f"{CONFIG} now names {KEEPS_FILE_NAME} in place of {former}, for transformers 4.57."
    return [*notices, Notice("class-replaced", sentence)]
