"""Words and stand-ins that every presentation shares."""

import re
import unicodedata
from typing import NamedTuple

from tokviz.model.piece import Piece, PieceKind
from tokviz.model.readings import spells_out
from tokviz.model.tokenization import Tokenization

MEANINGS = {
    "byte fallback": "One raw byte, used because no piece covers the character.",
    "partial": "Its bytes are not whole characters.",
    "special": "A control token. It stands for no text.",
    "added": "Matched whole, before the model runs.",
    "unknown": "The vocabulary has no piece for this text.",
    "inserted": "Nothing in the text stands behind it.",
    "dropped": "Left out of the tokens without a trace.",
    "rewritten": "Replaced by other text before it was tokenized.",
    "truncated": "Cut off by a length limit.",
    "separator": "Discarded by design: white space between words, or YAML syntax.",
}

_SHORT_NAMES = {
    "\0": "NUL",
    "\t": "TAB",
    "\n": "LF",
    "\r": "CR",
    "\x1b": "ESC",
    "\xa0": "NBSP",
    "\xad": "SHY",
    "\u200b": "ZWSP",
    "\u200c": "ZWNJ",
    "\u200d": "ZWJ",
    "\ufe0f": "VS16",
    "\ufeff": "BOM",
}
# Unicode gives control characters aliases but no names, and Python cannot list the aliases.
_CONTROL_NAMES = {"\0": "NULL", "\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN"}
_NAMELESS = {"Cc": "control character", "Co": "private use"}
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_STEERING = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"
_LONGEST_WHOLE = 160
_SHORTENED_LENGTH = 140


class Cell(NamedTuple):
    """A text in a box of its own. If it is a spelling, it can have a reading."""

    text: str
    reading: str = ""


def character_name(character: str) -> str:
    nameless = _NAMELESS.get(unicodedata.category(character), "no name known")
    return unicodedata.name(character, _CONTROL_NAMES.get(character, f"({nameless})"))


def stand_in(character: str) -> str | None:
    """Label a character that has no glyph, or that would steer a terminal or a layout."""
    if character.isascii() and character.isprintable():
        return None
    hidden = unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp", "Zs")
    if hidden or character in _BLANK_LETTERS or "\ufe00" <= character <= "\ufe0f":
        return _SHORT_NAMES.get(character, f"U+{ord(character):04X}")
    return None


def visible(text: str) -> str:
    """Make text one line that is safe to print, with `⟨LF⟩` and the like for the unseen."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(f"⟨{name}⟩" if (name := stand_in(c)) else c for c in text)


def show_spaces(text: str) -> str:
    return text.replace(" ", "␣")


def shortened(text: str) -> str:
    """Return a short text as it is, and a long one as its start and its length."""
    if len(text) <= _LONGEST_WHOLE:
        return text
    return f"{text[:_SHORTENED_LENGTH]}… ({len(text):,} characters)"


def spreadsheet_safe(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    shown = _STEERING.sub(lambda match: visible(match[0]), cell)
    return f"'{shown}" if _FORMULA.match(cell) else shown


def piece_label(piece: Piece) -> str:
    """Hex for raw bytes. Otherwise the stored spelling, unless it is in the byte-level alphabet."""
    if piece.kind is PieceKind.BYTE_FALLBACK or piece.partial:
        return piece.bytes.hex(" ").upper()
    text = piece.bytes.decode()
    label = (
        piece.spelling if not text or spells_out(piece.spelling.replace("▁", " "), text) else text
    )
    carrier = "◌" if label and unicodedata.category(label[0]) in ("Mn", "Mc", "Me") else ""
    shown = visible(label).replace(" ", "␣").replace("⟨LF⟩", "↵").replace("⟨TAB⟩", "⇥")
    return shown if shown.startswith("⟨") else carrier + shown or "⟨empty⟩"


def piece_statuses(piece: Piece) -> list[str]:
    """Return a piece's keys in `MEANINGS`. An ordinary piece has none."""
    kinds = [] if piece.kind is PieceKind.NORMAL else [piece.kind.value.replace("_", " ")]
    return [*kinds, "partial"] if piece.partial else kinds


def round_trip_detail(result: Tokenization) -> str:
    """Say where decoding departs from the text, or return nothing if it does not."""
    if (mismatch := result.mismatch) is None:
        return ""

    def quoted(excerpt: str, whole: str) -> str:
        goes_on = mismatch.byte + len(excerpt.encode()) < len(whole.encode())
        return f"“{visible(excerpt)}{'…' * goes_on}”" if excerpt else "nothing"

    original = quoted(mismatch.original, result.text)
    decoded = quoted(mismatch.decoded, result.decoded)
    # The isolates keep right-to-left excerpts from reordering the sentence around them.
    return f"At {mismatch.position}, \u2068{original}\u2069 decodes as \u2068{decoded}\u2069."


def file_size(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    return f"{size / 1e3:.1f} KB" if size < 1e6 else f"{size / 1e6:.1f} MB"
