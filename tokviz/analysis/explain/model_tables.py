"""A model's tables, in the form that the replays need."""

from collections.abc import Sequence
from functools import cached_property

from tokviz.model.definition import Definition, Merge, Stage


class Model:
    def __init__(self, definition: Definition) -> None:
        (self.settings,) = definition.steps_of(Stage.MODEL) or [{"type": None}]
        self.definition = definition
        self.kind: str | None = self.settings["type"]
        self.unknown: str | None = self.settings.get("unk_token")
        self.prefix: str = self.settings.get("continuing_subword_prefix") or ""
        self.suffix: str = self.settings.get("end_of_word_suffix") or ""
        # SentencePiece matches its user-defined pieces inside the model, and never its others.
        self.is_sentencepiece = "unused" in self.settings
        self.fuses_unknowns = self.kind == "Unigram" or self.is_sentencepiece
        self.fuses_unknowns |= bool(self.settings.get("fuse_unk"))

    @cached_property
    def pieces(self) -> set[str]:
        """Those that the model can choose."""
        own = set(self.definition.ids)
        if self.is_sentencepiece:
            own -= {name for name, token in self.definition.added.items() if token["special"]}
            own -= {self.unknown, *self.fallback("".join(map(chr, range(256))), "latin-1")}
        return own

    @cached_property
    def whole(self) -> list[str]:
        """Pieces that the model takes wherever they stand, the longest first."""
        added = self.definition.added if self.is_sentencepiece else {}
        return sorted((name for name in added if name in self.pieces), key=len, reverse=True)

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.definition.ids), default=0)

    @cached_property
    def ranks(self) -> dict[Merge, int]:
        merges = self.definition.merges
        if merges and len(merges[0]) == 1:  # Here a piece's id is its rank.
            return {merge: self.definition.ids[merge[0]] for merge in merges}
        return {merge: rank for rank, merge in enumerate(merges)}

    @cached_property
    def lowest_score(self) -> float:
        scores = self.definition.scores
        return min((scores[piece] for piece in self.pieces), default=0.0)

    def fallback(self, text: str, encoding: str = "utf-8") -> list[str]:
        """The byte pieces for a text that no piece covers; none if there is no byte fallback."""
        pieces = [f"<0x{byte:02X}>" for byte in text.encode(encoding)]
        usable = self.settings.get("byte_fallback") and all(
            p in self.definition.ids for p in pieces
        )
        return pieces if usable else []

    def settle(self, parts: Sequence[str]) -> list[str]:
        """With fallback or unknown tokens for the parts that are no pieces."""
        pieces: list[str] = []
        lacking = False
        for part in parts:
            known = [part] if part in self.pieces else self.fallback(part)
            if not known and self.unknown and not (lacking and self.fuses_unknowns):
                pieces.append(self.unknown)
            pieces += known
            lacking = not known
        return pieces
