"""Decide which pieces may be added to a vocabulary."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import regex

from tokviz.formats.huggingface.spelling import Spelling

_LONGEST_PIECE = 96
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_MOST_LATIN = 0.25
"""Up to this share of a corpus's letters, Latin text counts as strayed into it."""
_BEYOND_LATIN = regex.compile(r"[^\p{Latin}\x00-\xff\u2000-\u20cf]")
_LATIN, _LETTER = regex.compile(r"\p{Latin}"), regex.compile(r"[\p{L}\p{M}]")
_OF_ONE_KIND = r" +| ?[\p{L}\p{M}\u200c\u200d]+| ?[^\s\p{L}\p{N}]+"
_WITHOUT_NUMBERS = regex.compile(_OF_ONE_KIND)
_WITH_NUMBERS = regex.compile(_OF_ONE_KIND + r"| ?\p{N}+")
_NUMBER = regex.compile("[^0-9<]*[0-9]{2,}")


@dataclass(frozen=True)
class Rules:
    """What a new piece must look like."""

    spelling: Spelling
    shape: "regex.Pattern[str] | None"
    """SentencePiece keeps letters, digits and signs apart. In a byte-level BPE, the regex does."""
    spares_latin: bool
    """Whether it must hold more than Latin letters, digits and the signs that go with those."""

    @classmethod
    def of(
        cls, spelling: Spelling, pieces: Iterable[str], characters: Mapping[str, int]
    ) -> "Rules":
        """Derive them from the old pieces, and from how often the corpus has each character."""
        latin, letters = (
            sum(count for character, count in characters.items() if kind.match(character))
            for kind in (_LATIN, _LETTER)
        )
        shape = _WITH_NUMBERS if any(map(_NUMBER.fullmatch, pieces)) else _WITHOUT_NUMBERS
        return cls(spelling, None if spelling.byte_level else shape, latin < letters * _MOST_LATIN)

    def learns_from(self, word: str) -> bool:
        return not self.spares_latin or _BEYOND_LATIN.search(word) is not None

    def allows(self, piece: str, is_character: bool = False) -> bool:
        text = _as_text(self.spelling.piece(0, piece).bytes)
        has_shape = is_character or self.shape is None or self.shape.fullmatch(text) is not None
        return has_shape and len(piece) <= _LONGEST_PIECE and self.learns_from(text)


def _as_text(data: bytes) -> str:
    """Read a piece, with a character of the right block for one that it only starts.

    Bytes that only end a character do not tell its script, and count only if they are all it has.
    """
    start = data.lstrip(_CONTINUATION_BYTES)
    lowest = b"\xa0" if start.endswith((b"\xe0", b"\xf0")) else b"\x80"
    return (start + lowest + b"\x80\x80").decode(errors="ignore") if start else "\ufffd"


class KeptText(NamedTuple):
    """The text that must keep its ids, as the model gets it."""

    ids: Collection[int]
    pairs: Collection[tuple[int, int]]
    pre_tokens: str
    """Each with a NUL before it. Empty for a model that has merges."""

    def could_take(self, pair: tuple[int, int], piece: str, continuation: str) -> bool:
        """Tell whether the piece that is made of this pair could change its ids."""
        if continuation:
            piece = piece[len(continuation) :] if piece.startswith(continuation) else "\0" + piece
        return pair in self.pairs or piece in self.pre_tokens
