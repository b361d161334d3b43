"""Encode and decode probe texts, and tell in which ways they do not survive that."""

from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from unicodedata import category

from tokviz.analysis.diff.probes import general
from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.analysis.diff.shrinking import shrink
from tokviz.model.backend import Backend
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.piece import PieceKind
from tokviz.runtime.errors import TokvizError, native_errors

# The first probe with each outcome is its example, so the most readable come first.
_PROBES = [
    *["Hello, World", "naïve café", "a  b", "a\nb", "a\tb", " a", "a ", "it's a.", "½ ﬁ", "Ａ"],
    *["中文", "नमस्ते", "مرحبا", "Привет", "a🦙b", "𐍈", "0123456789"],
    *general.ALPHABET,
    *[f"a{chr(code)}b" for code in range(0x100)],
]
_MANY_BYTE_PIECES = 200
"""A vocabulary with more `<0xNN>` pieces than this was made for byte fallback."""


class Outcome(Enum):
    """What encoding and then decoding does to a text."""

    INTACT = auto()
    FAILS = auto()
    """The library raises an error."""
    UNKNOWN = auto()
    DROPPED = auto()
    """The model leaves a part out, with no unknown token in its place."""
    GARBLED = auto()
    """The pieces hold the text, but the decoder does not give it back."""
    RESPACED = auto()
    """Only the white space differs."""
    NORMALIZED = auto()


_NOT_ENCODED = (Outcome.FAILS, Outcome.UNKNOWN, Outcome.DROPPED)


class RoundTrips:
    """The texts that a tokenizer loses. Each loss has one cause, so that one rule reports it."""

    def __init__(self, backend: Backend) -> None:
        self._backend, info = backend, backend.info
        self.missing_bytes = self._bytes_without_a_piece()
        texts = (f"a{t}b" for b in self.missing_bytes for t in texts_containing(bytes([b]))[:1])
        self.lost_to_a_missing_byte = self._first(texts, _NOT_ENCODED)

        count = sum(backend.find(f"<0x{byte:02X}>") is not None for byte in range(256))
        is_off = count > _MANY_BYTE_PIECES and not info.byte_fallback
        self.unused_byte_pieces = count if is_off else 0
        lost = Outcome.UNKNOWN, Outcome.DROPPED
        self.lost_to_unused_pieces = self._first(_PROBES, lost) if is_off else None
        could_fall_back = info.algorithm.startswith(("BPE", "Unigram")) and not info.byte_level
        has_byte_pieces = info.byte_fallback or backend.find("<0x00>") is not None
        self.lacks_byte_pieces = could_fall_back and not has_byte_pieces
        """Whether training with byte fallback would have saved the unknown texts."""

        self.examples: dict[Outcome, str] = {}
        """A text for each outcome that neither missing bytes nor unused pieces explain."""
        for text in sorted(_PROBES, key=has_control_code):
            outcome = self.outcome(text)
            if outcome in _NOT_ENCODED and outcome not in self.examples:
                if not self._is_explained(text):
                    self.examples[outcome] = self._shrunk(text, outcome)
            else:
                self.examples.setdefault(outcome, text)

    @property
    def has_unknown_text(self) -> bool:
        """Whether some text was found to give the unknown token."""
        texts = *self.examples.values(), self.lost_to_a_missing_byte, self.lost_to_unused_pieces
        return self._first(filter(None, texts), (Outcome.UNKNOWN,)) is not None

    def run(self, text: str) -> tuple[list[int], str] | None:
        """Return a text's ids and what they decode as, or None if the library raises an error."""
        with suppress(TokvizError), native_errors(""):
            ids = self._backend.encode(text, specials=False).tolist()
            return ids, self._backend.decode(ids, keep_specials=True)
        return None

    def outcome(self, text: str) -> Outcome:
        """Encode and decode a text, and return the worst that happens to it."""
        if (result := self.run(text)) is None:
            return Outcome.FAILS
        ids, decoded = result
        if decoded == text:
            return Outcome.INTACT
        pieces = [*map(self._backend.piece_or_placeholder, ids)]
        if any(piece.kind is PieceKind.UNKNOWN for piece in pieces):
            return Outcome.UNKNOWN
        if model_input := self.model_input(text):
            model_output = b"".join(piece.surface for piece in pieces)
            if len(model_output) < len(model_input):
                return Outcome.DROPPED
            # An added token can be stored as it was typed, and be decoded as it is normalized.
            forms = (data.decode(errors="replace") for data in (model_output, model_input))
            if not any(equal_but_for_spacing(form, decoded) for form in forms):
                return Outcome.GARBLED
        return Outcome.RESPACED if equal_but_for_spacing(text, decoded) else Outcome.NORMALIZED

    def model_input(self, text: str) -> bytes:
        """Return a text's pre-tokens end to end, or nothing if they cannot be had."""
        with suppress(TokvizError), native_errors(""):
            if pre_tokenized := self._backend.pre_tokenize(text):
                return b"".join(word.data for word in pre_tokenized.words)
        return b""

    def _bytes_without_a_piece(self) -> list[int]:
        """List the bytes that have no piece, if the tokenizer relies on bytes to cover texts."""
        backend, info = self._backend, self._backend.info
        if not (info.byte_level or info.byte_fallback):
            return []
        present = {piece.bytes[0] for piece in backend.pieces if piece.byte_piece}
        # A byte's piece that is an added token too has that kind, but the model still has it.
        in_model = backend.definition.ids if backend.definition else {}
        spelled = (
            spell_bytes(bytes([b])) if info.byte_level else f"<0x{b:02X}>" for b in range(256)
        )
        return [b for b, piece in enumerate(spelled) if b not in present and piece not in in_model]

    def _is_explained(self, text: str) -> bool:
        lacks_a_byte = {*self.missing_bytes} & {*self.model_input(text), *text.encode()}
        return bool(self.lost_to_unused_pieces or (self.lost_to_a_missing_byte and lacks_a_byte))

    def _first(self, texts: Iterable[str], outcomes: tuple[Outcome, ...]) -> str | None:
        return next((text for text in texts if self.outcome(text) in outcomes), None)

    def _shrunk(self, text: str, outcome: Outcome) -> str:
        return shrink(text, lambda part: bool(part) and self.outcome(part) is outcome)


def equal_but_for_spacing(first: str, second: str) -> bool:
    return "".join(first.split()) == "".join(second.split())


def has_control_code(text: str) -> bool:
    return any(category(character) == "Cc" and character not in "\t\n\r" for character in text)
