"""The token view's code, and the data that it draws. `model.js` reads this format."""

import json
import math
import struct
import zlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.diff.disagreements import compare
from tokviz.analysis.explain.surprisal import Surprisal
from tokviz.model.piece import Piece
from tokviz.model.spans import ByteStatus
from tokviz.model.text import Ints
from tokviz.model.tokenization import Tokenization
from tokviz.render.text import labels
from tokviz.runtime.resources import asset

_FOLDER = Path(__file__).parent
STYLE = _FOLDER / "view.css"
_SCRIPTS = (
    "dom",
    "model",
    "colouring",
    "marks",
    "scroller",
    "details",
    "chrome",
    "picture",
    "view",
)
_TINTS = 5
_LABEL_TINTS = {"template": 5, "system": 3, "user": 0, "assistant": 2, "tool": 4}
_LABEL_TINTS |= {
    "masked": 5,
    "trained": 2,
    "padding": 0,
    "cut": 3,
    "trained, but cut": 7,
    "fault": 9,
}


class Excerpt(NamedTuple):
    """Where the tokenized text lies in a longer one."""

    byte: int
    line: int


def script() -> str:
    """Join the scripts into one scope, so that they need no build step. It defines `TokenView`."""
    return "\n".join(asset(_FOLDER / f"{name}.js") for name in _SCRIPTS)


def pack(results: Sequence[Tokenization], excerpt: Excerpt | None = None, **extra: Any) -> bytes:
    """Pack the results for one text, with `extra` added to the header.

    The format is a JSON header, then the columns that it lists, each padded to four bytes.
    """
    text = results[0].text if results else ""
    comparison = compare(results)
    characters = set(text)
    columns: list[Ints] = [np.frombuffer(text.encode(), np.uint8)]
    columns += _spans(comparison.start, comparison.end)
    lanes = [_lane(result) for result in results]
    marks = {status for lane in lanes for piece in lane["pieces"] for status in piece[4]}
    for spans in (result.spans for result in results):
        changes = np.flatnonzero(np.diff(spans.status, prepend=np.uint8(ByteStatus.KEPT)))
        columns += [spans.index, *_spans(spans.start, spans.end)]
        columns += [np.diff(changes, prepend=0), spans.status[changes]]
        marks |= {ByteStatus(status).name.lower() for status in np.unique(spans.status[changes])}
        marks |= {"inserted"} if spans.inserted.any() else set()
    columns = [*map(_narrow, columns)]
    header = {
        "lanes": lanes,
        "summary": comparison.summary,
        "unrelated": comparison.unrelated and not extra.get("compact"),
        "marks": [status for status in labels.MEANINGS if status in marks],
        "excerpt": excerpt and excerpt._asdict(),
        "fates": [status.name.lower() for status in ByteStatus],
        "meanings": labels.MEANINGS,
        "names": {c: labels.character_name(c) for c in characters},
        "standIns": {c: label for c in characters if (label := labels.stand_in(c))},
        "columns": [(column.itemsize, len(column)) for column in columns],
        **extra,
    }
    parts = [json.dumps(header).encode(), *(column.tobytes() for column in columns)]
    padded = (part + b" " * (-len(part) % 4) for part in parts)
    return b"".join([struct.pack("<I", len(parts[0])), *padded])


def _spans(start: Ints, end: Ints) -> list[Ints]:
    """Turn spans into steps and lengths, which mostly fit a byte each."""
    return [np.diff(start, prepend=0), end - start]


def _narrow(column: Ints) -> Ints:
    fitting = np.promote_types(
        *map(np.min_scalar_type, (column.min(initial=0), column.max(initial=0)))
    )
    return column.astype({"uint8": "<u1", "uint16": "<u2"}.get(fitting.name, "<i4"), copy=False)


def pack_labelled(result: Tokenization, title: str, labels: Sequence[str], **extra: Any) -> bytes:
    """Pack a result whose tokens are tinted by a label each, such as their role."""
    order = [*filter({*labels}.__contains__, _LABEL_TINTS), *sorted({*labels} - {*_LABEL_TINTS})]
    number = {label: place for place, label in enumerate(order)}
    # The view counts these tints from the first of its scale.
    levels = [(number[label], _LABEL_TINTS.get(label, 1) - _TINTS, label) for label in order]
    shading = {"levels": levels, "values": [[number[label] for label in labels]], "title": title}
    return pack([result], shading=shading, **extra)


def pack_surprisal(result: Tokenization, surprisal: Surprisal) -> bytes:
    edges = [(0, "under 2 bits"), (2, "2–5"), (5, "5–9"), (9, "9–14"), (14, "14 or more")]
    levels = [(edge, level, label) for level, (edge, label) in enumerate(edges)]
    values = [None if math.isnan(bits) else round(bits, 2) for bits in surprisal.bits.tolist()]
    return pack([result], shading={"levels": levels, "values": [values], "unit": "bits"})


def _lane(result: Tokenization) -> dict[str, Any]:
    return {
        "name": labels.visible(result.name),
        "vocabSize": result.vocab_size,
        "counts": result.counts._asdict(),
        "mismatch": result.mismatch
        and {"byte": result.mismatch.byte, "detail": labels.round_trip_detail(result)},
        "pieces": [_piece(piece) for piece in result.spans.pieces],
    }


@lru_cache(maxsize=100_000)
def _piece(piece: Piece) -> tuple[object, ...]:
    """Describe a piece. Its tint depends on its text alone, so every tokenizer shares it."""
    return (
        piece.id,
        labels.visible(piece.spelling),
        labels.piece_label(piece),
        piece.bytes.hex(" ").upper(),
        labels.piece_statuses(piece),
        zlib.crc32(piece.bytes.lstrip(b" ")) % _TINTS,
    )
