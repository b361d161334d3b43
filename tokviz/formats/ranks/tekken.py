"""Mistral's `tekken.json`."""

import binascii
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokviz.formats.file_format import FileFormat, TokenizerFile, json_with
from tokviz.formats.ranks.backend import Ranks, RankTable
from tokviz.model.backend import Backend
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

# Files up to version 7 do not list their specials.
_EARLY_SPECIALS = [
    *["<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"],
    *["[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"],
    *["[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"],
    "[TOOL_CONTENT]",
]
_READ = (
    *("config", "vocab", "special_tokens", "pattern", "num_vocab_tokens"),
    *("default_vocab_size", "default_num_special_tokens"),
)


def _open(file: TokenizerFile) -> Backend:
    path = file.path
    try:
        table = _read_table(path, file.json)
    except TokvizError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise TokvizError(f"{path}: not a valid tekken.json: {cause}. Export it again.") from error
    backend = Ranks(path, "tekken", table)
    backend.info = replace(backend.info, unread_keys=_unread_keys(file.json))
    return backend


def _unread_keys(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the keys that decide no id of a text. mistral-common builds its chats by them."""
    keys = {f"config.{k}": value for k, value in stored["config"].items() if k not in _READ}
    keys |= {key: value for key, value in stored.items() if key not in _READ}
    for token in stored.get("special_tokens") or []:
        rest = {k: v for k, v in token.items() if k not in ("rank", "token_str")}
        keys |= {} if rest == {"is_control": True} else {f"special_tokens.{token['rank']}": rest}
    return keys


def _read_table(path: Path, stored: dict[str, Any]) -> RankTable:
    """Read the ids: the specials come first, and the ranks follow, cut to the stated size."""
    config = stored["config"]
    size, reserved = config["default_vocab_size"], config["default_num_special_tokens"]
    limits.check_vocabulary(str(path), size - 1, 0)
    if not 0 <= reserved <= size <= reserved + len(stored["vocab"]):
        raise ValueError(f"its vocabulary does not fill the {size:,} ids that its config states")
    ranks = {
        binascii.a2b_base64(entry["token_bytes"]): range(reserved, size)[entry["rank"]]
        for entry in stored["vocab"][: size - reserved]
    }
    if len(set(ranks.values())) != size - reserved:
        raise ValueError("a piece or a rank occurs twice")
    listed = stored.get("special_tokens") or []
    names = {t["rank"]: str(t["token_str"]) for t in listed} or dict(enumerate(_EARLY_SPECIALS))
    specials = {names.get(id, f"<SPECIAL_{id}>"): id for id in range(reserved)}
    return RankTable(ranks, specials, config["pattern"], specials_match=False)


def _accepts(file: TokenizerFile) -> bool:
    return isinstance(file.json.get("config"), dict) and isinstance(file.json.get("vocab"), list)


FORMAT = FileFormat(
    name="tekken.json",
    recognizes=json_with(rb'"(?:token_bytes|default_num_special_tokens)"\s*:\s*["0-9]'),
    open=_open,
    file_names=("tekken.json",),
    accepts_json=_accepts,
    records_roles=True,
)
