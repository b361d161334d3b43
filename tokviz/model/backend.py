"""What a format must provide. Nothing above `formats` knows which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from tokviz.model.definition import Definition, PreToken, PreTokenized
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints


@dataclass(frozen=True)
class TokenizerInfo:
    """The facts about a tokenizer that need no text."""

    format: str
    algorithm: str
    vocab_size: int
    specials: Sequence[Piece] = ()
    byte_fallback: bool = False
    byte_level: bool = False
    limits_length: bool = False
    """Whether it truncates or pads."""
    flags_specials: bool = False
    """Whether its file has a `special` flag on each added token, which users can set."""
    bos: int | None = None
    eos: int | None = None
    pad: int | None = None
    flavor: str | None = None
    condition: str | None = None
    chat_template: str | None = None
    named_tokens: Mapping[str, str] = field(default_factory=dict)
    """What the config files call `bos_token` and so on."""
    notices: Sequence[str] = ()
    config_conflicts: Sequence[str] = ()
    """Those of the notices that say where a config file contradicts the tokenizer."""


class EncodedBatch(NamedTuple):
    """The ids of many texts, end to end."""

    ids: Ints
    lengths: Ints

    @classmethod
    def of(cls, batch: Sequence[Sequence[int]]) -> "EncodedBatch":
        lengths = np.fromiter(map(len, batch), np.int64, len(batch))
        return cls(np.fromiter(chain.from_iterable(batch), np.int64, lengths.sum()), lengths)

    def split(self) -> list[Ints]:
        edges = [0, *np.cumsum(self.lengths).tolist()]
        return [self.ids[start:end] for start, end in pairwise(edges)]


class Backend(ABC):
    """Texts given to a backend hold no lone surrogate, and ids are in its vocabulary."""

    info: TokenizerInfo

    @abstractmethod
    def piece(self, id: int) -> Piece | None:
        """None for an id that the vocabulary lacks."""

    @abstractmethod
    def find(self, spelling: str) -> int | None:
        """The id of the piece that is stored with this spelling."""

    @abstractmethod
    def encode(self, text: str, specials: bool) -> Ints:
        """The native ids; without the template's tokens unless `specials`."""

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        batch = [self.encode(text, specials) for text in texts]
        lengths = np.array([len(ids) for ids in batch], np.int64)
        return EncodedBatch(
            batch[0] if len(batch) == 1 else np.concatenate([lengths[:0], *batch]), lengths
        )

    @abstractmethod
    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        """The tokens of `encode`, placed on the text."""

    @abstractmethod
    def decode(self, ids: list[int], keep_specials: bool) -> str:
        """The native text. `keep_specials` counts only where the native decoder has the choice."""

    @cached_property
    def definition(self) -> Definition | None:
        """None where it cannot be known, as for another program."""
        return None

    @cached_property
    def unlimited(self) -> "Backend":
        """The same tokenizer, but one that neither truncates nor pads."""
        own = self.definition if self.info.limits_length else None
        return own.build(own.without_post_processor()) if own and own.build else self

    def pre_tokenize(self, text: str) -> PreTokenized | None:
        """None where they cannot be watched."""
        return PreTokenized(
            text, [PreToken(text.encode(), False, text, self.encode(text, False).tolist())]
        )

    @cached_property
    def pieces(self) -> list[Piece]:
        """The whole vocabulary, by id."""
        return [*filter(None, map(self.piece, range(self.info.vocab_size)))]

    def content_key(self, piece: Piece) -> bytes:
        """What tells the piece from others, however a format spells it."""
        if piece.kind in (PieceKind.SPECIAL, PieceKind.UNKNOWN):
            return b"\xff" + piece.spelling.encode()
        return b"\xfe" + piece.bytes if piece.kind is PieceKind.BYTE_FALLBACK else piece.bytes

    def piece_or_placeholder(self, id: int) -> Piece:
        """The piece of an id that this backend produced. A template can give one that has none."""
        return self.piece(id) or Piece(id, f"<id {id}>", kind=PieceKind.SPECIAL)
