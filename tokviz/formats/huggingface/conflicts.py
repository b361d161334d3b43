"""Find where config files contradict a `tokenizer.json`, for `lint` to report."""

from collections.abc import Iterator
from typing import Any

from tokviz.formats.huggingface.spelling import flatten
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG, ConfigFiles
from tokviz.runtime.wording import listing


def config_conflicts(
    backend: Backend, definition: dict[str, Any], config_files: ConfigFiles
) -> list[str]:
    in_file = {token["content"]: token for token in definition.get("added_tokens") or []}
    found = [
        *_roles(backend, config_files),
        *_added(backend, in_file, config_files),
        *_settings(definition, config_files),
        *_template(backend, definition, config_files),
    ]
    return [f"{dispute}." for dispute in found]


def _roles(backend: Backend, config_files: ConfigFiles) -> Iterator[str]:
    for role, token in config_files.roles.items():
        if backend.find(token.content) is None:
            yield (
                f"{token.file} makes {token.content} the {role.upper()} token, "
                "but the tokenizer lacks it"
            )


def _added(backend: Backend, in_file: dict[str, Any], config_files: ConfigFiles) -> Iterator[str]:
    faults: dict[tuple[str, str], list[str]] = {}
    for token in config_files.added:
        id = backend.find(token.content)
        if token.content not in in_file:
            fault, detail = "adds tokens that the tokenizer does not", ""
        elif token.id not in (None, id):
            fault, detail = "gives other ids", f" {token.id} instead of {id}"
        elif token.id is not None and (
            flags := [
                f for f, value in token.flags.items() if value != in_file[token.content].get(f)
            ]
        ):
            fault, detail = "sets other flags", f" ({', '.join(flags)})"
        else:
            continue
        faults.setdefault((token.file, fault), []).append(token.content + detail)
    for (file, fault), tokens in faults.items():
        yield f"{file} {fault}: {listing([*dict.fromkeys(tokens)])}"


def _settings(definition: dict[str, Any], config_files: ConfigFiles) -> Iterator[str]:
    steps = [*flatten(definition.get("normalizer")), *flatten(definition.get("pre_tokenizer"))]
    kinds = {step.get("type"): step for step in steps}
    bert, byte_level = kinds.get("BertNormalizer", {}), kinds.get("ByteLevel", {})
    in_file = {
        "do_lower_case": "Lowercase" in kinds or bool(bert.get("lowercase")),
        "tokenize_chinese_chars": bert.get("handle_chinese_chars"),
        "add_prefix_space": byte_level.get("add_prefix_space"),
        "strip_accents": bert.get("strip_accents"),
    }
    if bert and in_file["strip_accents"] is None:
        in_file["strip_accents"] = bert.get("lowercase")
    if "Precompiled" in kinds:  # Its table may fold case.
        del in_file["do_lower_case"]
    for key, value in in_file.items():
        if value is not None and config_files.config.get(key) is (not value):
            yield f"{CONFIG} has {key} {_state(not value)}, unlike the tokenizer"


def _template(
    backend: Backend, definition: dict[str, Any], config_files: ConfigFiles
) -> Iterator[str]:
    if definition.get("padding"):
        return
    for role, position in (("bos", 0), ("eos", -1)):
        wanted, token = config_files.config.get(f"add_{role}_token"), config_files.roles.get(role)
        if isinstance(wanted, bool) and token:
            ids = backend.encode("a", specials=True).tolist()
            if wanted != (len(ids) > 1 and ids[position] == backend.find(token.content)):
                does = "does not add" if wanted else "adds"
                yield (
                    f"{CONFIG} has add_{role}_token {_state(wanted)}, "
                    f"but the tokenizer {does} {token.content}"
                )


def _state(value: bool) -> str:
    return "on" if value else "off"
