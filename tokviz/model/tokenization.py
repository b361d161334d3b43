"""The result of inspecting one text with one tokenizer."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tokviz.model.piece import Kind
from tokviz.model.spans import Fate, Layout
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
    layout: Layout = field(repr=False)
    decoded: str
    notices: Sequence[str]

    @property
    def ids(self) -> list[int]:
        ids: list[int] = self.layout.ids.tolist()
        return ids

    @cached_property
    def tokens(self) -> list[Token]:
        layout = self.layout
        heads = [(p.id, p.spelling, p.bytes) for p in layout.pieces]
        tails = [(p.kind.value, p.byte_piece, p.partial) for p in layout.pieces]
        columns = layout.index.tolist(), layout.start.tolist(), layout.end.tolist()
        return [
            Token._make((*heads[row], start, end, *tails[row], start == end))
            for row, start, end in zip(*columns, strict=True)
        ]

    @cached_property
    def losses(self) -> list[Loss]:
        fate = self.layout.fate
        edges = np.flatnonzero(np.diff(fate, prepend=Fate.KEPT, append=Fate.KEPT))
        names = np.array([member.name.lower() for member in Fate], object)
        lost = np.flatnonzero(fate[edges[:-1]])
        runs = names[fate[edges[lost]]].tolist(), edges[lost].tolist(), edges[lost + 1].tolist()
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
        layout = self.layout
        uses = np.bincount(layout.index, minlength=len(layout.pieces)).tolist()
        by_kind = dict.fromkeys(Kind, 0)
        for piece, count in zip(layout.pieces, uses, strict=True):
            by_kind[piece.kind] += count
        by_fate = np.bincount(layout.fate, minlength=len(Fate))
        return Counts(
            tokens=len(layout),
            bytes_per_token=len(layout.fate) / len(layout) if len(layout) else None,
            byte_fallback=by_kind[Kind.BYTE_FALLBACK],
            partial=int(layout.where(lambda p: p.kind is Kind.NORMAL and p.partial).sum()),
            special=by_kind[Kind.SPECIAL],
            unknown=by_kind[Kind.UNKNOWN],
            lost_bytes=int(by_fate[[Fate.DROPPED, Fate.TRUNCATED, Fate.UNKNOWN]].sum()),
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

        layout = self.layout
        types = {"id": "int64", "piece": "str", "bytes": "str", "kind": "str"}
        types |= {"byte_piece": "bool", "partial": "bool"}
        rows = [
            (p.id, p.spelling, p.bytes.hex(), p.kind.value, p.byte_piece, p.partial)
            for p in layout.pieces
        ]
        frame = pd.DataFrame(rows, columns=list(types)).astype(types).take(layout.index)
        frame = frame.assign(start=layout.start, end=layout.end, inserted=layout.inserted)
        return frame.reset_index(drop=True)[list(Token._fields)]
