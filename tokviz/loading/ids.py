"""The reverse direction: ids as users paste them, and their place in the decoded text."""

import operator
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tokviz.model.piece import Kind, Piece
from tokviz.model.spans import Fate, Layout, covered
from tokviz.model.text import Ints, white_space_bytes
from tokviz.runtime.errors import TokvizError

# What Python, NumPy and torch print around a list of numbers.
_WRAPPING = re.compile(
    r"\b(?:torch\.|np\.)?(?:tensor|array|u?int\d+)\(|\b(?:dtype|device)=[^,)]*|[][(){},;\ufeff]",
    re.IGNORECASE,
)
_ID = re.compile(r"-?[0-9]{1,18}")


def parse_ids(text: str) -> list[int]:
    """Ids between white space, commas or semicolons, bare or as a printed list or tensor."""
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
    """Any iterable of whole numbers, or a 1-D tensor or array."""
    if getattr(ids, "ndim", 1) != 1:
        shape = tuple(getattr(ids, "shape", ()))
        raise TokvizError(f"Expected ids in one dimension, not of shape {shape}.")
    try:
        return [*map(operator.index, ids.tolist() if hasattr(ids, "tolist") else ids)]
    except TypeError as error:
        raise TokvizError(f"Expected a flat list of whole numbers: {error}.") from error


def lay_out_decoded(decoded: str, pieces: Sequence[Piece], index: Ints) -> Layout:
    """Find each token in the decoded text.

    A decoder adds and strips spaces, and writes U+FFFD for broken UTF-8. Tokens that do not appear
    as they are share the stretch between those that do.
    """
    text = decoded.encode()
    forms = [_forms(piece) for piece in pieces]
    partial = [piece.partial for piece in pieces]
    start, end = np.zeros((2, len(index)), np.int64)
    fate = np.zeros(len(text), np.uint8)
    cursor = slack = 0
    waiting: list[int] = []

    def share_out(stop: int) -> None:
        start[waiting], end[waiting] = cursor, stop
        fate[cursor:stop] = Fate.REWRITTEN
        waiting.clear()

    for number, row in enumerate(index.tolist()):
        reach = 0 if partial[row] and not waiting else slack + 1
        found = (text.find(form, cursor, cursor + reach + len(form)) for form in forms[row])
        hits = [(at, form) for at, form in zip(found, forms[row], strict=True) if at >= 0]
        if hits and not (partial[row] and waiting):
            at, form = min(hits, key=lambda hit: hit[0])
            if waiting:
                share_out(at)
            start[number], end[number] = at, at + len(form)
            cursor, slack = at + len(form), 0
        elif pieces[row].kind is Kind.SPECIAL:  # The decoder skipped it.
            start[number] = end[number] = cursor
        else:
            waiting.append(number)
            slack += 3 * max(len(pieces[row].bytes), len(pieces[row].spelling))
    if waiting:
        share_out(len(text))
    added = ~covered(start, end, len(text))
    fate[added] = np.where(white_space_bytes(decoded), Fate.SEPARATOR, Fate.REWRITTEN)[added]
    return Layout(pieces, index, start, end, fate)


def _forms(piece: Piece) -> list[bytes]:
    surface = piece.surface or piece.spelling.encode()
    if surface.startswith(b" "):
        return [surface, surface[1:]] if surface[1:] else [surface]
    return [surface]
