"""Say what a spelling stands for, where people cannot read that from the spelling.

A reading is text, or hex where the bytes are not whole characters. It can hold any character, so
it is made safe where it is shown, like a spelling.

>>> with_reading("ĠÐ´Ð°", " да".encode())
'ĠÐ´Ð° (␣да)'
>>> with_reading("ĠÐ", b" \\xd0")
'ĠÐ (20 D0)'
>>> with_reading("Ġthe", b" the")
'Ġthe'
"""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from tokviz.model.backend import Backend
from tokviz.model.byte_alphabet import spell_bytes, unspell_bytes
from tokviz.model.piece import Piece

PieceNamer = Callable[[Piece | str], str]
"""Gives the words for a piece, or for a spelling, in a sentence."""

_SPACE_MARKERS = str.maketrans("Ġ▁", "  ")
_WHITE_SPACE_SIGNS = str.maketrans(" \n\t", "␣↵⇥")


def reading(spelling: str, data: bytes) -> str:
    """Return what to show beside a spelling that stands for these bytes, if anything."""
    if not data or spelling == f"<0x{data.hex().upper()}>":
        return ""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return data.hex(" ").upper()
    if spells_out(spelling, text) or spells_out(spelling.translate(_SPACE_MARKERS), text):
        return ""
    return with_signs(text)


def with_signs(text: str) -> str:
    """Give white space a sign, and a leading combining mark a circle to sit on."""
    carrier = "◌" if text and unicodedata.category(text[0]).startswith("M") else ""
    return carrier + text.translate(_WHITE_SPACE_SIGNS)


def with_reading(spelling: str, data: bytes) -> str:
    """Return a spelling, with its reading in brackets if it needs one."""
    return beside(spelling, reading(spelling, data))


def beside(spelling: str, its_reading: str) -> str:
    return f"{spelling} ({its_reading})" if its_reading else spelling


def spells_out(spelling: str, text: str) -> bool:
    """Tell whether a spelling is the text itself, with at most a mark such as `##` added."""
    return text in spelling and spelling.replace(text, "", 1).isascii()


def as_spelled(piece: Piece | str) -> str:
    """Name a piece by its spelling alone, as the JSON does."""
    return piece if isinstance(piece, str) else piece.spelling


@dataclass(frozen=True)
class Speller:
    """Reads one tokenizer's spellings where no piece is at hand, as for a pre-token or a merge."""

    byte_level: bool = False
    verbatim: frozenset[str] = frozenset()
    """The added tokens, which are stored as plain text even in a byte-level vocabulary."""

    @classmethod
    def of(cls, *backends: Backend) -> "Speller":
        """Return the speller for what holds in all of these tokenizers."""
        tokens: set[str] = set()
        for backend in backends:
            definition = backend.definition if backend.info.byte_level else None
            # `bytes` works on bytes too, but spells them in ASCII and not in the alphabet.
            if definition is None or all(map(str.isascii, definition.ids)):
                return cls()
            tokens.update(definition.added)
            tokens.update(piece.spelling for piece in backend.info.specials)
        return cls(True, frozenset(token for token in tokens if not token.isascii()))

    def reading(self, spelling: str) -> str:
        if not self.byte_level or spelling in self.verbatim:
            return ""
        data = unspell_bytes(spelling)
        return reading(spelling, data) if spell_bytes(data) == spelling else ""

    def name(self, piece: Piece | str) -> str:
        """Name a piece by its spelling and its reading. This is a `PieceNamer`."""
        if isinstance(piece, str):
            return beside(piece.replace(" ", "␣"), self.reading(piece))
        return beside(piece.spelling.replace(" ", "␣"), reading(piece.spelling, piece.bytes))
