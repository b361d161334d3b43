"""The result of inspecting one text with one tokenizer."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tokviz.model.piece import PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans
from tokviz.model.text import describe_position, first_difference

if TYPE_CHECKING:
    import pandas as pd


class Token(NamedTuple):
    id: int
    piece: str
    bytes: builtins.bytes
    start: int
    end: int
    kind: str
    byte_piece: bool
    partial: bool
    inserted: bool


class Loss(NamedTuple):
    kind: str
    start: int
    end: int


class Counts(NamedTuple):
    tokens: int
    bytes_per_token: float | None
    byte_fallback: int
    partial: int
    """Not counting byte fallback."""
    special: int
    unknown: int
    lost_bytes: int
    """Dropped, truncated or unknown."""


class Mismatch(NamedTuple):
    """Where the decoded text first departs from the original, and how both go on."""

    byte: int
    position: str
    original: str
    decoded: str


@dataclass(frozen=True)
class Tokenization:
    name: str
    format: str
    vocab_size: int
    text: str
    spans: TokenSpans = field(repr=False)
    decoded: str
    notices: Sequence[str]

    @property
    def ids(self) -> list[int]:
        ids: list[int] = self.spans.ids.tolist()
        return ids

    @cached_property
    def tokens(self) -> list[Token]:
        spans = self.spans
        heads = [(p.id, p.spelling, p.bytes) for p in spans.pieces]
        tails = [(p.kind.value, p.byte_piece, p.partial) for p in spans.pieces]
        columns = spans.index.tolist(), spans.start.tolist(), spans.end.tolist()
        return [
            Token._make((*heads[row], start, end, *tails[row], start == end))
            for row, start, end in zip(*columns, strict=True)
        ]

    @cached_property
    def losses(self) -> list[Loss]:
        status = self.spans.status
        edges = np.flatnonzero(np.diff(status, prepend=ByteStatus.KEPT, append=ByteStatus.KEPT))
        names = np.array([member.name.lower() for member in ByteStatus], object)
        lost = np.flatnonzero(status[edges[:-1]])
        runs = names[status[edges[lost]]].tolist(), edges[lost].tolist(), edges[lost + 1].tolist()
        make = partial(tuple.__new__, Loss)  # `_make` is Python, and BERT has a loss per word.
        return [*map(make, zip(*runs, strict=True))]

    @property
    def round_trip(self) -> bool:
        return self.decoded == self.text

    @cached_property
    def mismatch(self) -> Mismatch | None:
        if self.round_trip:
            return None
        at = first_difference(self.text, self.decoded)
        return Mismatch(
            byte=len(self.text[:at].encode()),
            position=describe_position(self.text, at),
            original=self.text[at : at + 12],
            decoded=self.decoded[at : at + 12],
        )

    @cached_property
    def counts(self) -> Counts:
        spans = self.spans
        uses = np.bincount(spans.index, minlength=len(spans.pieces)).tolist()
        by_kind = dict.fromkeys(PieceKind, 0)
        for piece, count in zip(spans.pieces, uses, strict=True):
            by_kind[piece.kind] += count
        by_status = np.bincount(spans.status, minlength=len(ByteStatus))
        return Counts(
            tokens=len(spans),
            bytes_per_token=len(spans.status) / len(spans) if len(spans) else None,
            byte_fallback=by_kind[PieceKind.BYTE_FALLBACK],
            partial=int(spans.where(lambda p: p.kind is PieceKind.NORMAL and p.partial).sum()),
            special=by_kind[PieceKind.SPECIAL],
            unknown=by_kind[PieceKind.UNKNOWN],
            lost_bytes=int(
                by_status[[ByteStatus.DROPPED, ByteStatus.TRUNCATED, ByteStatus.UNKNOWN]].sum()
            ),
        )

    def to_dict(self) -> dict[str, Any]:
        """One entry of `tokviz show --json`."""
        return {
            "name": self.name,
            "format": self.format,
            "vocab_size": self.vocab_size,
            "tokens": [{**token._asdict(), "bytes": token.bytes.hex()} for token in self.tokens],
            "losses": [loss._asdict() for loss in self.losses],
            "decoded": self.decoded,
            "round_trip": self.round_trip,
            "notices": list(self.notices),
        }

    def to_frame(self) -> "pd.DataFrame":
        """A row per token, with the fields of the JSON output."""
        import pandas as pd  # Slow to import, and the command line rarely needs it.

        spans = self.spans
        types = {"id": "int64", "piece": "str", "bytes": "str", "kind": "str"}
        types |= {"byte_piece": "bool", "partial": "bool"}
        rows = [
            (p.id, p.spelling, p.bytes.hex(), p.kind.value, p.byte_piece, p.partial)
            for p in spans.pieces
        ]
        frame = pd.DataFrame(rows, columns=list(types)).astype(types).take(spans.index)
        frame = frame.assign(start=spans.start, end=spans.end, inserted=spans.inserted)
        return frame.reset_index(drop=True)[list(Token._fields)]
