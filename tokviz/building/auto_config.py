"""Write the config with which `AutoTokenizer` gives a file's own ids, and a tokenizer's roles."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokviz.analysis.diff.probes.surfaces import PieceSurfaces
from tokviz.analysis.diff.spot_check import with_other_ids
from tokviz.building.draft import Draft
from tokviz.formats.auto.choosing import GENERIC, KEEPS_FILE_NAME
from tokviz.formats.auto.model_view import model_view
from tokviz.formats.auto.rebuilding import class_of
from tokviz.formats.control_tokens import with_control_tokens
from tokviz.model.backend import Backend
from tokviz.model.config_files import (
    CONFIG,
    DEFAULT_TEMPLATE,
    EXTRA_TOKENS,
    FLAGS,
    NUMBERED_TOKENS,
    ROLE_MAP,
    ConfigFiles,
    config_token,
)
from tokviz.model.definition import Stage
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing, quoted

_OTHER_ROLES = {
    "unk_token": ("[UNK]", "<unk>"),
    "mask_token": ("[MASK]", "<mask>"),
    "cls_token": ("[CLS]",),
    "sep_token": ("[SEP]",),
}
_WITH_TOKEN_TYPES = ["input_ids", "token_type_ids", "attention_mask"]


def role_tokens(backend: Backend) -> dict[str, str]:
    """Return `eos_token` and the like, of those that the vocabulary has.

    Only where no config says otherwise do the roles that tokviz goes by count, such as BERT's EOS.
    """
    info = backend.info
    named = {name: t for name, t in info.named_tokens.items() if backend.find(t) is not None}
    if backend.config_files and backend.config_files.describes_a_tokenizer:
        return named
    ids = {"bos_token": info.bos, "eos_token": info.eos, "pad_token": info.pad}
    pieces = {name: backend.piece(id) for name, id in ids.items() if id is not None}
    added = backend.definition.added if backend.definition else {}
    others = {
        name: next((t for t in usual if t in added), None) for name, usual in _OTHER_ROLES.items()
    }
    found = others | named | {name: piece.spelling for name, piece in pieces.items() if piece}
    return {name: token for name, token in found.items() if token}


def first_config(backend: Backend) -> dict[str, Any]:
    """Return the config for a tokenizer that has none: its roles and its chat templates."""
    config: dict[str, Any] = {"tokenizer_class": KEEPS_FILE_NAME, **role_tokens(backend)}
    if templates := backend.info.chat_templates:
        listed = [{"name": name, "template": source} for name, source in templates.items()]
        config["chat_template"] = templates.get(DEFAULT_TEMPLATE) if not listed[1:] else None
        config["chat_template"] = config["chat_template"] or listed
    if backend.info.algorithm == "WordPiece":
        config["model_input_names"] = _WITH_TOKEN_TYPES
    if backend.info.format == "codepoint":  # Its unknown token is no text.
        config["split_special_tokens"] = True
    words = backend.definition.steps_of(Stage.PRE_TOKENIZER) if backend.definition else []
    if len(words) == 1 and words[0].get("add_prefix_space"):
        config["add_prefix_space"] = True  # Else transformers 4.57 switches it off.
    return config


def write_first_config(draft: Draft, backend: Backend) -> None:
    """Write the `first_config`, but leave any chat templates in their own files."""
    first = first_config(backend)
    if draft.config_files().chat_templates:
        first.pop("chat_template", None)
    with draft.editing(CONFIG) as config:
        config |= first


def number_tokens(draft: Draft, added: Mapping[str, Mapping[str, Any]]) -> None:
    """List these added tokens in the config. transformers then reads no other file for them."""
    settings = draft.config_files().config
    with draft.editing(CONFIG) as config:
        config |= settings
        config[NUMBERED_TOKENS] = {
            str(token["id"]): {"content": content} | {flag: token[flag] for flag in FLAGS}
            for content, token in added.items()
        }


def follow_file(draft: Draft, name: str, roles: Mapping[str, str]) -> list[Notice]:
    """Make `AutoTokenizer` give the ids of this `tokenizer.json`, and return notices.

    The folder keeps its class if that is known to agree with the file.
    """
    backend, files = draft.open(name).backend, draft.config_files()
    (choice, _, known) = class_of(backend, files)
    notices = []
    if not known or disagreement(backend, files) is not None:
        notices = keep_file(draft, backend, roles)
        files = draft.config_files()
        if choice.name != GENERIC and class_of(backend, files).choice.name == GENERIC:
            sentence = (
                f"{CONFIG} now names {KEEPS_FILE_NAME}, since {choice.name} "
                f"{'would change' if known else 'might change'} the ids of {name}."
            )
            notices.append(Notice("class-replaced", sentence))
        if (text := disagreement(backend, files)) is not None:
            sentence = f"AutoTokenizer gives other ids than {name} for {quoted(text)}."
            notices.append(Notice("file-differs", sentence))
    state_roles(draft, name, roles)
    return notices


def state_roles(draft: Draft, name: str, roles: Mapping[str, str]) -> None:
    """Add to the config each role that the file `name` would otherwise not get."""
    named, stated = draft.open(name).info.named_tokens, draft.config_files().settings
    with draft.editing(CONFIG) as config:
        config |= {
            k: token for k, token in roles.items() if k not in stated and named.get(k) != token
        }


def class_undoes(before: Backend, after: Backend, new_pieces: Sequence[str]) -> bool:
    """Tell whether an edit of a file's template, or all its new pieces, miss `AutoTokenizer`."""
    views = [model_view(file, file.config_files or ConfigFiles()) for file in (before, after)]
    surfaces = PieceSurfaces([after]).of_spellings(new_pieces)
    words = [surface.decode(errors="ignore") for surface in surfaces]
    for texts, specials in (([""], True), (words, False)):
        old_file, new_file, old_view, new_view = (
            side.encode_batch(texts, specials).ids.tolist()
            for side in (before.unlimited, after.unlimited, *views)
        )
        if old_file != new_file and old_view == new_view != new_file:
            return True
    return False


def keep_file(draft: Draft, backend: Backend, roles: Mapping[str, str]) -> list[Notice]:
    """Name the class that loads the file as it is, and write out the former class's defaults."""
    assert backend.definition
    files = draft.config_files()
    defaults = class_of(backend, files).definition.defaults
    number_tokens(draft, backend.definition.added)
    with draft.editing(CONFIG) as config:
        config["tokenizer_class"] = KEEPS_FILE_NAME
        config |= {key: token for key, token in roles.items() if key not in config}
        if "padding_side" in defaults:
            config.setdefault("padding_side", defaults["padding_side"])
        if backend.info.algorithm == "WordPiece":
            config.setdefault("model_input_names", _WITH_TOKEN_TYPES)
    absent = [t.content for t in (*files.added, *files.named_tokens.values())]
    absent = [content for content in dict.fromkeys(absent) if backend.find(content) is None]
    for name in (CONFIG, ROLE_MAP):
        with draft.editing(name) as config:
            _drop_tokens(config, absent)
    sentence = f"The config no longer names {listing(absent)}, which the vocabulary lacks."
    return [Notice("tokens-dropped", sentence)] if absent else []


def _drop_tokens(config: dict[str, Any], contents: list[str]) -> None:
    def is_dropped(entry: object) -> bool:
        token = config_token(CONFIG, entry)
        return token is not None and token.content in contents

    for key, value in list(config.items()):
        if key.endswith("_token") and is_dropped(value):
            del config[key]
        elif key in EXTRA_TOKENS and isinstance(value, list):
            config[key] = [entry for entry in value if not is_dropped(entry)]


def disagreement(backend: Backend, files: ConfigFiles) -> str | None:
    """Return a text that gets other ids through `AutoTokenizer`, if one of the probes does."""
    view, native = model_view(backend, files), with_control_tokens(backend)
    texts = with_other_ids(view, native, with_added=not files.config.get("split_special_tokens"))
    return next(iter(texts), None)
