"""List the tokens that a tokenizer class adds to its vocabulary, in the order of their ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tokviz.formats.auto.pipeline import Arguments, TokenizerClass
from tokviz.model.config_files import (
    ADDED,
    CONFIG,
    EXTRA_TOKENS,
    FLAGS,
    NUMBERED_TOKENS,
    ROLES,
    ConfigFiles,
    ConfigToken,
)
from tokviz.model.definition import Step


def added_tokens(
    tokenizer_class: TokenizerClass,
    given: Arguments,
    config_files: ConfigFiles,
    in_file: Mapping[str, Step],
    reserved: Sequence[ConfigToken] | None = None,
) -> dict[str, Step]:
    """Return the flags of each token: first the numbered ones, then those that are only named.

    `in_file` has the added tokens of a `tokenizer.json`. `reserved` has those pieces of a
    SentencePiece model that are to match in a text.
    """
    named = _named(tokenizer_class, given, config_files)
    extra = _extra(tokenizer_class, given, config_files, reserved)
    added = dict(in_file) if tokenizer_class.keeps_file else {}
    for token in _numbered(config_files, in_file):
        is_named = any(token.content == other.content for other in named)
        added[token.content] = _flags(token) | ({"special": True} if is_named else {})
    for token in [*named, *extra]:
        added.setdefault(token.content, _flags(token))
    if tokenizer_class.resets_flags:
        for token in [*named, *extra]:
            added[token.content] = _flags(replace(token, flags={"special": True}))
    return added


def numbered_after(ids: Mapping[str, int], size: int, tokens: Iterable[str]) -> dict[str, int]:
    """Give each token its id among the `ids`, or else the next one from `size` on."""
    numbered = {}
    for token in tokens:
        numbered[token] = ids.get(token, size)
        size += token not in ids
    return numbered


def _numbered(config_files: ConfigFiles, in_file: Mapping[str, Step]) -> list[ConfigToken]:
    """Return the config's list or, in a folder without one, the older files' tokens."""
    if NUMBERED_TOKENS in config_files.file(CONFIG):
        return config_files.numbered_tokens
    special = {token.content for token in config_files.roles.values()}
    special |= {token.content for token in _stated_extra(config_files) or []}
    by_id = {
        token.id: replace(token, flags={"special": token.content in special})
        for token in config_files.numbered_tokens
    }
    for content, flags in in_file.items():
        by_id[flags["id"]] = ConfigToken(content, ADDED, flags["id"], dict(flags))
    return sorted(by_id.values(), key=lambda token: token.id or 0)


def _named(
    tokenizer_class: TokenizerClass, given: Arguments, config_files: ConfigFiles
) -> list[ConfigToken]:
    tokens = []
    for name in dict.fromkeys([*(f"{role}_token" for role in ROLES), *given.named_tokens]):
        if content := given.named_tokens.get(name):
            token = config_files.named_tokens.get(name, ConfigToken(content, CONFIG))
            flags = token.flags
            if name == "mask_token" and not flags:
                flags = dict(tokenizer_class.mask_flags)
            tokens.append(replace(token, flags=flags | {"special": True}))
    return tokens


def _extra(
    tokenizer_class: TokenizerClass,
    given: Arguments,
    config_files: ConfigFiles,
    reserved: Sequence[ConfigToken] | None,
) -> list[ConfigToken]:
    """Return the config's list. Without one, the class completes that of the other files."""
    if (stated := _stated_extra(config_files)) is not None:
        return stated
    listed = config_files.extra_tokens if reserved is None else reserved
    by_content = {token.content: token for token in listed}
    contents = tokenizer_class.extra_tokens([*by_content], given)
    special = {"special": True}
    return [
        by_content.get(content, ConfigToken(content, CONFIG, flags=special))
        for content in filter(None, contents)
    ]


def _stated_extra(config_files: ConfigFiles) -> list[ConfigToken] | None:
    """Return the list in the files, but not one under the older key in the older file."""
    current, older = (config_files.settings.get(key) for key in EXTRA_TOKENS)
    if current and isinstance(current.value, list):
        return config_files.extra_tokens
    if isinstance(config_files.file(CONFIG).get(EXTRA_TOKENS[1]), list) and older:
        only_config = ConfigFiles({CONFIG: config_files.file(CONFIG)})
        return only_config.extra_tokens
    return None


def _flags(token: ConfigToken) -> Step:
    defaults = dict.fromkeys(FLAGS, False) | {"normalized": not token.flags.get("special")}
    return {flag: token.flags.get(flag, defaults[flag]) for flag in FLAGS}
