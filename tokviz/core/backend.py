"""What a format must provide. Nothing above `formats` knows which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from tokviz.core.layout import Layout
from tokviz.core.piece import Piece
from tokviz.core.text import Ints


@dataclass(frozen=True)
class Card:
    """The facts about a tokenizer that need no text."""

    format: str
    algorithm: str
    vocab_size: int
    specials: Sequence[Piece] = ()
    byte_fallback: bool = False
    byte_level: bool = False
    bos: int | None = None
    eos: int | None = None
    pad: int | None = None
    chat_template: str | None = None
    notices: Sequence[str] = ()


class Backend(ABC):
    """Texts given to a backend hold no lone surrogate, and ids are in its vocabulary."""

    card: Card

    @abstractmethod
    def piece(self, id: int) -> Piece | None:
        """None for an id that the vocabulary lacks."""

    @abstractmethod
    def find(self, spelling: str) -> int | None:
        """The id of the piece that is stored with this spelling."""

    @abstractmethod
    def encode(self, text: str, specials: bool) -> Ints:
        """The native ids; without the template's tokens unless `specials`."""

    def encode_batch(self, texts: list[str], specials: bool) -> list[Ints]:
        return [self.encode(text, specials) for text in texts]

    @abstractmethod
    def lay_out(self, text: str, specials: bool) -> Layout:
        """The tokens of `encode`, placed on the text."""

    @abstractmethod
    def decode(self, ids: list[int], keep_specials: bool) -> str:
        """The native text. `keep_specials` counts only where the native decoder has the choice."""

    def known_piece(self, id: int) -> Piece:
        """The piece of an id that this backend produced."""
        piece = self.piece(id)
        assert piece is not None, id
        return piece
