"""Read the config files beside a tokenizer. `model/config_files.py` says what they mean."""

import codecs
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tokviz.formats.auto import tables
from tokviz.formats.credentials import without_credentials
from tokviz.model.config_files import (
    CONFIG,
    ENCODER_TYPE,
    FILES,
    GENERATION_CONFIG,
    GENERATION_KEYS,
    HUB_NAME,
    MISTRAL_FIX,
    MODEL_CONFIG,
    NAMED_TEMPLATES,
    PROCESSOR_TEMPLATE,
    ROLE_MAP,
    SAVED_BY_5,
    ConfigFiles,
    config_token,
)
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, read_file
from tokviz.runtime.json_files import RefusedJsonError, read_object
from tokviz.runtime.notices import Notice

_HAS_BOM = "has_bom"
_MODEL_KEYS = ("model_type", "model_name", "tokenizer_class", "vocab_size", *GENERATION_KEYS)
LANGUAGE_MODEL_KEYS = ("text_config", "llm_config", "language_config", "decoder")
"""Where the config of a model with several parts keeps that of the part that writes text."""


def config_paths(directory: Path) -> list[Path]:
    """List the config files that a directory can have, whether or not they exist."""
    named = sorted((directory / NAMED_TEMPLATES).glob("*.jinja"))
    return [*(directory / name for name in FILES), *named]


def read_config_files(directory: Path, hub_name: str = "") -> ConfigFiles:
    """Read those that exist. Of the model's own, only the keys that concern tokens are kept.

    `hub_name` is the repository's, if the user named the directory by that.
    """
    files, errors = {}, {}
    for path in filter(Path.is_file, config_paths(directory)):
        name = path.relative_to(directory).as_posix()
        try:
            files[name] = _read(path)
        except RefusedJsonError:
            raise  # transformers reads it, so it cannot count as absent.
        except TokvizError as error:
            errors[name] = str(error)
    model = files.get(MODEL_CONFIG, {})
    if not ConfigFiles(files).config.get(MISTRAL_FIX):
        model.pop(SAVED_BY_5, None)
    if "model_type" in model and tables.keeps_file(hub_name):
        model[HUB_NAME] = hub_name
    return ConfigFiles(files, errors)


def config_notices(config_files: ConfigFiles) -> Iterator[Notice]:
    """Say which files were ignored, and which one counts where two disagree."""
    for error in config_files.errors.values():
        yield Notice("config-ignored", f"{error} It was ignored.")
    for role, token in config_files.roles.items():
        other_file = CONFIG if token.file == ROLE_MAP else ROLE_MAP
        other = config_token(other_file, config_files.file(other_file).get(f"{role}_token"))
        if other and other.content != token.content:
            sentence = (
                f"The {role.upper()} token is {other.content} in {other.file}, but "
                f"{token.content} in {token.file}, which counts."
            )
            yield Notice("roles-disagree", sentence)
    for template in config_files.templates.values():
        if config_files.file(template.file).get(_HAS_BOM):
            sentence = (
                f"{template.file} starts with a byte-order mark. tokviz skips it, but "
                "transformers writes it into every chat: save the file without one."
            )
            yield Notice("byte-order-mark", sentence)
    if config_files.processor_template and not config_files.templates:
        sentence = f"The chat template is in {PROCESSOR_TEMPLATE}, which only a processor reads."
        yield Notice("processor-template", sentence)


def _read(path: Path) -> dict[str, Any]:
    if path.suffix == ".jinja":
        data = read_file(path)
        template = {"chat_template": decode_text(data, str(path)).replace("\r\n", "\n")}
        return {**template, _HAS_BOM: True} if data.startswith(codecs.BOM_UTF8) else template
    content: dict[str, Any] = without_credentials(read_object(path))
    if path.name == GENERATION_CONFIG:
        return _stated(content, GENERATION_KEYS)
    if path.name == MODEL_CONFIG:
        parts = [content[key] for key in LANGUAGE_MODEL_KEYS if isinstance(content.get(key), dict)]
        inner = _stated(parts[0], ("vocab_size", *GENERATION_KEYS)) if parts else {}
        size = _stated(inner, ("vocab_size",))  # The outer one can be stale.
        return inner | _stated(content, _MODEL_KEYS) | size | _derived(content)
    return content


def _derived(model: Mapping[str, Any]) -> dict[str, Any]:
    """Return what `AutoTokenizer` goes by in a model's config, beyond the `_MODEL_KEYS`."""
    derived: dict[str, Any] = {}
    if re.match("[5-9]|[1-9][0-9]", str(model.get("transformers_version"))):
        derived[SAVED_BY_5] = True
    if model.get("model_type") == "encoder-decoder":
        encoder = model.get("encoder")
        derived[ENCODER_TYPE] = (isinstance(encoder, dict) and encoder.get("model_type")) or "bert"
    return derived


def _stated(content: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: content[key] for key in keys if content.get(key) is not None}
