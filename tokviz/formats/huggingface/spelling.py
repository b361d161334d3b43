"""How a `tokenizer.json` spells text in its pieces."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tokenizers import Tokenizer

from tokviz.formats.huggingface.steps import SEQUENCE_KEYS
from tokviz.model.byte_alphabet import unspell_bytes
from tokviz.model.piece import FALLBACK_SPELLING, Piece, PieceKind, fallback_piece, normal_pieces


@dataclass(frozen=True)
class Spelling:
    byte_level: bool = False
    byte_fallback: bool = False
    marker: str = ""
    """What stands for a space, such as `▁`; empty if nothing does."""
    continuation: str = ""
    word_end: str = ""

    @classmethod
    def of(cls, native: Tokenizer, model: dict[str, Any]) -> "Spelling":
        """Read the spelling from the encoding side: a wrong decoder should show as wrong."""
        steps = [*step_settings(native.normalizer), *step_settings(native.pre_tokenizer)]
        return cls(
            byte_level=any(step["type"] == "ByteLevel" for step in steps),
            byte_fallback=bool(model.get("byte_fallback")),
            marker=next(filter(None, map(_marker, steps)), ""),
            continuation=model.get("continuing_subword_prefix") or "",
            word_end=model.get("end_of_word_suffix") or "",
        )

    @classmethod
    def guessed(cls, words: Iterable[str]) -> "Spelling":
        """Tell another program's spelling from its pieces for two words with a space between."""
        spelled = "".join(words)
        if "Ġ" in spelled:
            return cls(byte_level=True)
        return cls(byte_fallback=True, marker="▁", continuation="##" * ("▁" not in spelled))

    def piece(self, id: int, spelling: str) -> Piece:
        """Make an ordinary piece of the model from its spelling."""
        if self.byte_fallback and FALLBACK_SPELLING.fullmatch(spelling):
            return fallback_piece(id, spelling)
        bare = (spelling.removeprefix(self.continuation) or spelling).removesuffix(self.word_end)
        data = self.to_bytes(bare)
        return Piece(id, spelling, data, PieceKind.NORMAL, self.byte_level and len(data) == 1)

    def pieces(self, ids: Mapping[str, int]) -> list[Piece]:
        """Return the `piece` of each spelling, several times as fast if it has no affixes."""
        if self.continuation or self.word_end or (self.byte_level and self.marker):
            return [*map(self.piece, ids.values(), ids)]
        if self.byte_level:
            datas = [*map(unspell_bytes, ids)]
        else:
            datas = [spelling.replace(self.marker or " ", " ").encode() for spelling in ids]
        pieces = normal_pieces(ids.values(), ids, datas)
        for row in [row for row, data in enumerate(datas) if len(data) in (1, len("<0x00>"))]:
            if len(datas[row]) == 1 or datas[row].startswith(b"<0x"):
                pieces[row] = self.piece(*pieces[row][:2])
        return pieces

    def with_boundaries(self, piece: Piece) -> bytes | None:
        """Return its bytes with a space where it starts or ends a word, if its spelling tells."""
        if not (self.continuation or self.word_end) or piece.kind is not PieceKind.NORMAL:
            return None
        opens = self.continuation and not piece.spelling[:-1].startswith(self.continuation)
        closes = self.word_end and piece.spelling.endswith(self.word_end)
        return b" " * bool(opens) + piece.bytes + b" " * bool(closes)

    def to_bytes(self, spelled: str) -> bytes:
        """Return the text behind a piece or a pre-token."""
        if not self.byte_level:
            return self.unmark(spelled).encode()
        data = unspell_bytes(spelled)
        return data.replace(self.marker.encode(), b" ") if self.marker else data

    def unmark(self, text: str) -> str:
        """Turn each space marker back into a space."""
        return text.replace(self.marker, " ") if self.marker else text


def step_settings(stage: Any) -> Iterator[dict[str, Any]]:
    """Yield the settings of each step of a native stage."""
    return flatten(None if stage is None else json.loads(stage.__getstate__()))


def flatten(settings: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    """Yield a stage's steps, without the sequences around them."""
    pending = [settings] if settings else []
    while pending:
        step = pending.pop()
        if members := next((key for key in SEQUENCE_KEYS.values() if key in step), None):
            pending += reversed(step[members])
        else:
            yield step


def _marker(step: dict[str, Any]) -> str:
    if step["type"] == "Metaspace":
        return str(step["replacement"])
    writes_marker = step["type"] == "Replace" and step["content"] == "▁"
    return "▁" if writes_marker or step.get("prepend") == "▁" else ""
