"""Read ids as users paste them or pass them from Python."""

import json
import operator
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from tokviz.runtime.errors import TokvizError

MASKED = -100
"""The label of a token that is not trained."""

# What Python, NumPy and torch print around a list of numbers.
_WRAPPING = re.compile(
    r"\b(?:torch\.|np\.)?(?:tensor|array|u?int\d+)\(|\b(?:dtype|device)=[^,)]*|[][(){},;\ufeff]",
    re.IGNORECASE,
)
_UNDER_A_KEY = re.compile(
    r"""["'](?:tokens|ids|\w*(?:input|token|output)_ids)["']\s*:\s*(?:[\w.]+\()?"""
    r"(\[[][\d\s,.…-]*\])"
)
_SEVERAL = "These are several lists of ids. Give one at a time."
_ID = re.compile(r"-?[0-9]{1,18}")


def parse_ids(text: str) -> list[int]:
    """Parse ids between white space, commas or semicolons, bare or as a printed list or tensor.

    They can also be in a server's answer, or in a tokenizer's printed output.

    >>> parse_ids('{"count": 2, "tokens": [15, 496]}'), parse_ids("tensor([[15, 496]])")
    ([15, 496], [15, 496])
    """
    if (listed := _in_an_answer(text)) is not None:
        text = listed
    if re.search(r"\]\s*,?\s*\[", text):
        raise TokvizError(_SEVERAL)
    words = _WRAPPING.sub(" ", text).split()
    for word in words:
        if word in ("...", "…"):
            raise TokvizError("The ids were shortened with '...'. Print them with .tolist().")
        if not _ID.fullmatch(word):
            raise TokvizError(f"{word[:40]!r} is not an id. Give whole numbers, such as 15 496 11.")
    return [int(word) for word in words]


def _in_an_answer(text: str) -> str | None:
    """Return the part with the ids, if the text is JSON or a printed dictionary that has some."""
    with suppress(ValueError, RecursionError):
        answer = json.loads(text.strip("\ufeff"))
        tokens = answer.get("tokens") if isinstance(answer, dict) else answer
        if isinstance(tokens, list) and tokens and all(isinstance(t, dict) for t in tokens):
            return " ".join(str(token.get("id", token)) for token in tokens)
    if len(lists := _UNDER_A_KEY.findall(text)) > 1:
        raise TokvizError(_SEVERAL)
    return str(lists[0]) if lists else None


def as_id_list(ids: Iterable[Any]) -> list[int]:
    """Convert any iterable of whole numbers, or a 1-D tensor or array, to a list."""
    if getattr(ids, "ndim", 1) != 1:
        shape = tuple(getattr(ids, "shape", ()))
        raise TokvizError(f"Expected ids in one dimension, not of shape {shape}.")
    try:
        return [*map(operator.index, ids.tolist() if hasattr(ids, "tolist") else ids)]
    except TypeError as error:
        raise TokvizError(f"Expected a flat list of whole numbers: {error}.") from error
