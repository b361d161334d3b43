"""A model's vocabulary, merges and settings, in the form that the replays look them up in."""

from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache

from tokviz.model.backend import Backend
from tokviz.model.definition import Definition, Merge, Stage

SPACE_MARKER = "▁"


class ModelTables:
    """The model stage of a `Definition`. The large tables are built when they are first used."""

    def __init__(self, definition: Definition) -> None:
        (self.settings,) = definition.steps_of(Stage.MODEL) or [{"type": None}]
        self.definition = definition
        self.rules = definition.model_rules
        self.algorithm: str | None = self.settings["type"]
        self.unknown: str | None = self.settings.get("unk_token")
        self.prefix: str = self.settings.get("continuing_subword_prefix") or ""
        self.suffix: str = self.settings.get("end_of_word_suffix") or ""
        self.unused: Collection[str] = self.settings.get("unused", ())
        """Pieces that are in the vocabulary, but are marked never to be output."""
        self.added: Collection[str] = definition.added if self.rules.matches_added_tokens else ()
        """The added tokens that reach the model, since no earlier stage takes them out."""
        self.segments_unknown_text = self.algorithm == "Unigram" or self.rules.unknowns_last
        """Whether characters that the vocabulary lacks stay as they are until the word is cut."""

    @cached_property
    def pieces(self) -> set[str]:
        """The pieces that the model can choose for a text that spells them."""
        pieces = set(self.definition.ids)
        if self.rules.matches_added_tokens:
            pieces -= {name for name, token in self.definition.added.items() if token["special"]}
            pieces -= {self.unknown, *self.byte_fallback(bytes(range(256)))}
        return pieces

    @cached_property
    def user_defined(self) -> list[str]:
        """The pieces that the model takes whole wherever they stand, the longest first."""
        return sorted((name for name in self.added if name in self.pieces), key=len, reverse=True)

    @cached_property
    def max_piece_length(self) -> int:
        return max(map(len, self.definition.ids), default=0)

    @cached_property
    def ranks(self) -> dict[Merge, int]:
        """The rank of each merge. Where a merge names only its result, that piece's id is it."""
        merges = self.definition.merges
        if merges and len(merges[0]) == 1:
            return {merge: self.definition.ids[merge[0]] for merge in merges}
        return {merge: rank for rank, merge in enumerate(merges)}

    @cached_property
    def lowest_score(self) -> float:
        scores = self.definition.scores
        return min((scores[piece] for piece in self.pieces), default=0.0)

    def byte_fallback(self, data: bytes) -> list[str]:
        """Return the `<0xNN>` pieces for these bytes; none if fallback is off or lacks one."""
        if not self.settings.get("byte_fallback"):
            return []
        pieces = [f"<0x{byte:02X}>" for byte in data]
        return pieces if all(piece in self.definition.ids for piece in pieces) else []

    def replace_missing(self, parts: Sequence[str]) -> list[str]:
        """Replace each part that the vocabulary lacks by byte pieces, or else the unknown token.

        A model with neither drops the part. One that fuses unknowns gives one token for a run.
        """
        fuses_unknowns = self.segments_unknown_text or self.settings.get("fuse_unk")
        pieces: list[str] = []
        after_unknown = False
        for part in parts:
            known = [part] if part in self.pieces else self.byte_fallback(part.encode())
            if known:
                pieces += known
            elif self.unknown and not (after_unknown and fuses_unknowns):
                pieces.append(self.unknown)
            after_unknown = not known
        return pieces


@lru_cache(maxsize=4)
def model_tables(backend: Backend) -> ModelTables:
    """Return the tables of a backend that has a definition, kept between calls."""
    assert backend.definition
    return ModelTables(backend.definition)
