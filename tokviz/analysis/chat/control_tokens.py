"""The tokens of a model that mark a chat's structure, and those on which generation stops."""

import re
from functools import lru_cache
from typing import NamedTuple

from tokviz.analysis.chat.conversation import SANITIZE
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.model.backend import Backend
from tokviz.model.config_files import as_ids
from tokviz.model.piece import PieceKind

TAG = re.compile(r"<[^<>\s]{1,60}>|\[/?[A-Z_]{3,40}\]|\[\|\w{1,40}\|\]")
"""Matches what could be a control token, such as `<|end|>`, `</think>` or `[INST]`."""


class ControlTokens(NamedTuple):
    """Their spellings, which is all that the process that renders a template knows of them."""

    specials: tuple[str, ...]
    added: tuple[str, ...]
    """The added tokens that are not special, such as `<tool_call>`."""
    stops: tuple[str, ...]
    are_sanitized: bool = False
    """Whether by default one that is typed in a message counts as plain text."""
    listed: tuple[str, ...] | None = None
    """The config's `chat_control_tokens`: the added tokens that are sanitized with the special."""

    @classmethod
    def of(cls, handle: TokenizerHandle) -> "ControlTokens":
        return _control_tokens(as_its_model_sees(handle).backend, handle)


@lru_cache(maxsize=8)
def pattern_of(spellings: tuple[str, ...]) -> re.Pattern[str]:
    """Return a regex for any of the tokens, the longest first. With none, it never matches."""
    return re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)")


def stop_ids(handle: TokenizerHandle) -> list[int]:
    """Return the tokenizer's EOS, and the control tokens on which its generation config stops."""
    view, config_files = as_its_model_sees(handle).backend, handle.backend.config_files
    stated = config_files.generation.get("eos_token_id") if config_files else None
    named = handle.info.named_tokens.get("eos_token")
    eos = view.find(named) if named else None
    ids = [view.info.eos if eos is None else eos]
    ids += [id for id in as_ids(stated and stated.value) if is_control(view, id)]
    return [id for id in dict.fromkeys(ids) if id is not None]


def is_control(backend: Backend, id: int) -> bool:
    """Tell whether an id is a special token, or an added one that is not mere white space."""
    piece = backend.piece(id)
    if piece is None:
        return False
    is_added = piece.kind is PieceKind.ADDED and bool(piece.bytes.strip())
    return is_added or piece.kind is PieceKind.SPECIAL


@lru_cache(maxsize=8)
def _control_tokens(view: Backend, handle: TokenizerHandle) -> ControlTokens:
    specials = [p.spelling for p in view.info.specials if p.kind is PieceKind.SPECIAL]
    added = view.definition.added if view.definition else {}
    config = handle.backend.config_files.config if handle.backend.config_files else {}
    listed = config.get("chat_control_tokens")
    return ControlTokens(
        tuple(filter(str.strip, specials)),
        tuple(token for token in added.keys() - {*specials} if token.strip()),
        tuple(view.piece_or_placeholder(id).spelling for id in stop_ids(handle)),
        bool(config.get(SANITIZE)),
        tuple(map(str, listed)) if isinstance(listed, list) else None,
    )
