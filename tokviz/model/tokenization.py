"""The result of inspecting one text with one tokenizer."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tokviz.model.piece import PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans
from tokviz.model.text import describe_position, first_difference
from tokviz.runtime.frames import Frame, frame
from tokviz.runtime.notices import Notice

_MISMATCH_CHARACTERS = 12
_LOST = [ByteStatus.DROPPED, ByteStatus.TRUNCATED, ByteStatus.UNKNOWN]


class Token(NamedTuple):
    """One token, with the fields of the JSON output. `start` and `end` count UTF-8 bytes."""

    id: int
    piece: str
    """The spelling that the vocabulary stores."""
    bytes: builtins.bytes
    start: int
    end: int
    kind: str
    """The value of a `PieceKind`."""
    byte_piece: bool
    partial: bool
    """Whether its bytes are not whole characters."""
    inserted: bool
    """Whether it covers no text, as a template's token does not."""


class Loss(NamedTuple):
    """A run of the text's bytes that no token holds as they are."""

    kind: str
    """The name of a `ByteStatus`, in lower case."""
    start: int
    end: int


class Counts(NamedTuple):
    """The totals of one tokenization."""

    tokens: int
    bytes_per_token: float | None
    """The bytes that were not truncated, over all tokens. None if there are no tokens."""
    byte_fallback: int
    partial: int
    """The tokens that are not whole characters, not counting byte fallback."""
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
    """The tokens and losses that together account for every byte of a text."""

    name: str
    """The tokenizer's, as are `format` and `vocab_size`."""
    format: str
    vocab_size: int
    text: str
    spans: TokenSpans = field(repr=False)
    decoded: str
    """What the tokens decode to."""
    notices: Sequence[Notice]

    @property
    def ids(self) -> list[int]:
        """The id of each token."""
        ids: list[int] = self.spans.ids.tolist()
        return ids

    @cached_property
    def tokens(self) -> list[Token]:
        """An object for each token. For a long text, the columns in `spans` are far cheaper."""
        spans = self.spans
        # The fields before and after the span depend only on the piece.
        heads = [(p.id, p.spelling, p.bytes) for p in spans.pieces]
        tails = [(p.kind.value, p.byte_piece, p.partial) for p in spans.pieces]
        columns = spans.index.tolist(), spans.start.tolist(), spans.end.tolist()
        return [
            Token._make((*heads[row], start, end, *tails[row], start == end))
            for row, start, end in zip(*columns, strict=True)
        ]

    @cached_property
    def losses(self) -> list[Loss]:
        """Each run of bytes that share a status other than kept, in order."""
        status = self.spans.status
        edges = np.flatnonzero(np.diff(status, prepend=ByteStatus.KEPT, append=ByteStatus.KEPT))
        starts, ends = edges[:-1], edges[1:]
        is_loss = status[starts] != ByteStatus.KEPT
        starts, ends = starts[is_loss], ends[is_loss]
        names = np.array([member.name.lower() for member in ByteStatus], object)
        runs = zip(names[status[starts]].tolist(), starts.tolist(), ends.tolist(), strict=True)
        # BERT has a loss for each word, and `Loss._make` would run Python code for each.
        return list(map(partial(tuple.__new__, Loss), runs))

    @property
    def round_trip(self) -> bool:
        """Whether the tokens decode to exactly the text."""
        return self.decoded == self.text

    @cached_property
    def mismatch(self) -> Mismatch | None:
        """Where the round trip first fails, or None if it does not."""
        if self.round_trip:
            return None
        at = first_difference(self.text, self.decoded)
        return Mismatch(
            byte=len(self.text[:at].encode()),
            position=describe_position(self.text, at),
            original=self.text[at : at + _MISMATCH_CHARACTERS],
            decoded=self.decoded[at : at + _MISMATCH_CHARACTERS],
        )

    @cached_property
    def counts(self) -> Counts:
        """The totals: tokens by kind, and lost bytes."""
        spans = self.spans
        uses = np.bincount(spans.index, minlength=len(spans.pieces)).tolist()
        by_kind = dict.fromkeys(PieceKind, 0)
        partial_tokens = 0
        for piece, count in zip(spans.pieces, uses, strict=True):
            by_kind[piece.kind] += count
            if not piece.bytes.isascii() and piece.kind is PieceKind.NORMAL and piece.partial:
                partial_tokens += count
        by_status = np.bincount(spans.status, minlength=len(ByteStatus))
        uncut_bytes = len(spans.status) - int(by_status[ByteStatus.TRUNCATED])
        return Counts(
            tokens=len(spans),
            bytes_per_token=uncut_bytes / len(spans) if len(spans) else None,
            byte_fallback=by_kind[PieceKind.BYTE_FALLBACK],
            partial=partial_tokens,
            special=by_kind[PieceKind.SPECIAL],
            unknown=by_kind[PieceKind.UNKNOWN],
            lost_bytes=int(by_status[_LOST].sum()),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return one entry of `tokviz show --json`."""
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

    def to_frame(self) -> Frame:
        """Return a row for each token, with the fields of the JSON output."""
        spans = self.spans
        types = {
            "id": "int64",
            "piece": "str",
            "bytes": "str",
            "kind": "str",
            "byte_piece": "bool",
            "partial": "bool",
        }
        rows = [
            (p.id, p.spelling, p.bytes.hex(), p.kind.value, p.byte_piece, p.partial)
            for p in spans.pieces
        ]
        table = frame(rows, columns=list(types)).astype(types).take(spans.index)
        table = table.assign(start=spans.start, end=spans.end, inserted=spans.inserted)
        return table.reset_index(drop=True)[list(Token._fields)]
