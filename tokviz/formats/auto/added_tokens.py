"""List the tokens that a tokenizer class adds to its vocabulary, in the order of their ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tokviz.formats.auto.pipeline import Arguments, TokenizerClass
from tokviz.model.config_files import (
    ADDED,
    CONFIG,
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
    made_special = {token.content: {"special": True} for token in named}
    for token in _numbered(config_files, in_file):
        added[token.content] = _flags(token) | made_special.get(token.content, {})
    # Of the distinct mentions of a new token, the first gives its place and the last its flags.
    mentions = {(t.content, *sorted(t.flags.items())): t for t in named + extra}
    new = [token for token in mentions.values() if token.content not in added]
    added |= {token.content: _flags(token) | made_special.get(token.content, {}) for token in new}
    if tokenizer_class.adds_again == "without flags":
        added |= {t.content: _flags(replace(t, flags={"special": True})) for t in named + extra}
    elif tokenizer_class.adds_again == "with flags":  # A role has those of its added token.
        others = named[len(given.tokens(*ROLES)) :]
        added |= {token.content: _flags(token) for token in others + extra}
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
    special |= {token.content for token in config_files.replacing_tokens or []}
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
    if config_files.replacing_tokens is not None:
        return config_files.replacing_tokens
    listed = config_files.extra_tokens if reserved is None else reserved
    by_content = {token.content: token for token in listed}
    contents = tokenizer_class.extra_tokens([*by_content], given)
    special = {"special": True}
    return [
        by_content.get(content, ConfigToken(content, CONFIG, flags=special))
        for content in filter(None, contents)
    ]


def _flags(token: ConfigToken) -> Step:
    defaults = dict.fromkeys(FLAGS, False) | {"normalized": not token.flags.get("special")}
    return {flag: token.flags.get(flag, defaults[flag]) for flag in FLAGS}
