"""Mistral's `tekken.json`."""

import binascii
from pathlib import Path
from typing import Any

from tokviz.formats.ranks.backend import Ranks, Table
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


def open_tekken(path: Path, definition: dict[str, Any]) -> Backend:
    try:
        table = _table(path, definition)
    except TokvizError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise TokvizError(f"{path}: not a valid tekken.json: {cause}. Export it again.") from error
    return Ranks(path, "tekken", table)


def _table(path: Path, definition: dict[str, Any]) -> Table:
    config = definition["config"]
    size, reserved = config["default_vocab_size"], config["default_num_special_tokens"]
    limits.check_vocabulary(str(path), size - 1, 0)
    if not 0 <= reserved <= size <= reserved + len(definition["vocab"]):
        raise ValueError(f"its vocabulary does not fill the {size:,} ids that its config states")
    ranks = {
        binascii.a2b_base64(entry["token_bytes"]): range(reserved, size)[entry["rank"]]
        for entry in definition["vocab"][: size - reserved]
    }
    if len(set(ranks.values())) != size - reserved:
        raise ValueError("a piece or a rank occurs twice")
    listed = definition.get("special_tokens") or []
    names = {t["rank"]: str(t["token_str"]) for t in listed} or dict(enumerate(_EARLY_SPECIALS))
    specials = {names.get(id, f"<SPECIAL_{id}>"): id for id in range(reserved)}
    return Table(ranks, specials, config["pattern"], typed_specials=False)
