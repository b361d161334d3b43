"""Read ids as users paste them or pass them from Python."""

import operator
import re
from collections.abc import Iterable
from typing import Any

from tokviz.runtime.errors import TokvizError

MASKED = -100
"""The label of a token that is not trained."""

# What Python, NumPy and torch print around a list of numbers.
_WRAPPING = re.compile(
    r"\b(?:torch\.|np\.)?(?:tensor|array|u?int\d+)\(|\b(?:dtype|device)=[^,)]*|[][(){},;\ufeff]",
    re.IGNORECASE,
)
_ID = re.compile(r"-?[0-9]{1,18}")


def parse_ids(text: str) -> list[int]:
    """Parse ids between white space, commas or semicolons, bare or as a printed list or tensor."""
    if re.search(r"\]\s*,?\s*\[", text):
        raise TokvizError("These are several lists of ids. Give one at a time.")
    words = _WRAPPING.sub(" ", text).split()
    for word in words:
        if word in ("...", "…"):
            raise TokvizError("The ids were shortened with '...'. Print them with .tolist().")
        if not _ID.fullmatch(word):
            raise TokvizError(f"{word[:40]!r} is not an id. Give whole numbers, such as 15 496 11.")
    return [int(word) for word in words]


def as_id_list(ids: Iterable[Any]) -> list[int]:
    """Convert any iterable of whole numbers, or a 1-D tensor or array, to a list."""
    if getattr(ids, "ndim", 1) != 1:
        shape = tuple(getattr(ids, "shape", ()))
        raise TokvizError(f"Expected ids in one dimension, not of shape {shape}.")
    try:
        return [*map(operator.index, ids.tolist() if hasattr(ids, "tolist") else ids)]
    except TypeError as error:
        raise TokvizError(f"Expected a flat list of whole numbers: {error}.") from error
