"""The backend for rank files and `tekken.json`."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tokviz.formats.roles import conventional_roles
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.byte_alphabet import spell_bytes, unspell_bytes
from tokviz.model.definition import Definition, ModelRules, PreToken, PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints
from tokviz.offsets.from_ids import spans_from_ids
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors


@dataclass(frozen=True)
class RankTable:
    """All that tiktoken needs. A piece's rank is its id, and lower ranks merge first."""

    ranks: dict[bytes, int]
    specials: dict[str, int]
    pattern: str
    specials_match: bool
    """Whether a special token matches in the text, and shows when decoded."""


class Ranks(Backend):
    """Encodes with tiktoken. The files store base64, so pieces use the byte-level alphabet."""

    def __init__(self, path: Path, format: str, table: RankTable) -> None:
        import tiktoken  # Most runs never need it.

        self._path, self.table = path, table
        self._bytes = {id: data for data, id in table.ranks.items()}
        self._specials = {id: spelling for spelling, id in table.specials.items()}
        highest = max([*self._bytes, *self._specials], default=0)
        limits.check_vocabulary(
            str(path), highest, max(map(len, [*table.ranks, *table.specials, ""]))
        )
        if clashes := self._specials.keys() & self._bytes.keys():
            id = min(clashes)
            raise TokvizError(
                f"{path}: the special token {self._specials[id]} has the id {id}, which a piece "
                "has too. Choose other specials."
            )
        self._missing_bytes = {byte for byte in range(256) if bytes([byte]) not in table.ranks}
        with native_errors(f"{path}: its pattern or ranks are not valid", "Correct that."):
            self._native = tiktoken.Encoding(
                path.name,
                pat_str=table.pattern,
                mergeable_ranks=table.ranks,
                special_tokens=table.specials if table.specials_match else {},
            )
        specials = [self.piece_or_placeholder(id) for id in sorted(self._specials)]
        bos, eos = conventional_roles(specials)
        self.info = TokenizerInfo(
            format, "BPE", highest + 1, specials, byte_level=True, bos=bos, eos=eos
        )

    def piece(self, id: int) -> Piece | None:
        if id in self._specials:
            return Piece(id, self._specials[id], kind=PieceKind.SPECIAL)
        data = self._bytes.get(id)
        if data is None:
            return None
        return Piece(id, spell_bytes(data), data, byte_piece=len(data) == 1)

    def find(self, spelling: str) -> int | None:
        return self.table.specials.get(spelling, self.table.ranks.get(unspell_bytes(spelling)))

    def encode(self, text: str, specials: bool) -> Ints:
        if self._missing_bytes and (missing := self._missing_bytes.intersection(text.encode())):
            raise TokvizError(
                f"{self._path}: it has no rank for the byte 0x{min(missing):02X}, so tiktoken "
                "cannot encode this text. If the file was cut, copy it again."
            )
        return np.array(self._native.encode(text, allowed_special="all"), np.int64)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        return spans_from_ids(text, self.encode(text, specials), self.piece_or_placeholder)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        keep = keep_specials or self.table.specials_match
        specials = {id: name.encode() if keep else b"" for id, name in self._specials.items()}
        data = [self._bytes[id] if id in self._bytes else specials[id] for id in ids]
        return b"".join(data).decode(errors="replace")

    def pre_tokenize(self, text: str) -> PreTokenized | None:
        """Split the text with Python's regex engine, since tiktoken does not show its splits."""
        import regex  # Slow to import, and every command imports this module.

        table = self.table
        specials = sorted(table.specials if table.specials_match else [], key=len, reverse=True)
        present = "|".join(regex.escape(special) for special in specials if special in text)
        try:
            pattern = regex.compile(table.pattern.replace(r"\z", r"\Z"))
        except regex.error:
            return None
        words, native_ids = [], iter(self.encode(text, False).tolist())
        for number, part in enumerate(regex.split(f"({present})", text) if present else [text]):
            is_special = number % 2 == 1
            splits = [part] if is_special else [match[0] for match in pattern.finditer(part)]
            for data in (split.encode() for split in splits):
                word_ids: list[int] = []
                bytes_left = len(data)
                while bytes_left > 0 and (id := next(native_ids, None)) is not None:
                    word_ids.append(id)
                    bytes_left -= len(self.piece_or_placeholder(id).surface)
                words.append(PreToken(data, is_special, spell_bytes(data), word_ids))
        return PreTokenized(text, words)

    @cached_property
    def definition(self) -> Definition:
        table = self.table
        ids = {spell_bytes(data): id for id, data in sorted(self._bytes.items())}
        flags = {"matches_in_text": table.specials_match}
        return Definition(
            self.info.format,
            {
                Stage.PRE_TOKENIZER: [{"type": "Split", "pattern": table.pattern}],
                Stage.MODEL: [{"type": "BPE", "ignore_merges": True}],
            },
            ids,
            merges=[(piece,) for piece in ids if len(piece) > 1],
            added={spelling: {"id": id} | flags for spelling, id in table.specials.items()},
            model_rules=ModelRules(merges_by_rank=True),
            build=self._build,
        )

    def with_matching_specials(self) -> Backend:
        """Return a tokenizer in which a special token that is typed in a text is one token."""
        if self.table.specials_match:
            return self
        return Ranks(self._path, self.info.format, replace(self.table, specials_match=True))

    def _build(self, definition: Definition) -> Backend:
        """Make a tokenizer of a changed definition."""
        single_bytes = [piece for piece in definition.ids if len(piece) <= 1]
        pieces = [*single_bytes, *(piece for (piece,) in definition.merges)]
        table = RankTable(
            {unspell_bytes(piece): rank for rank, piece in enumerate(pieces)},
            {spelling: id for id, spelling in enumerate(definition.added, len(pieces))},
            definition.steps[Stage.PRE_TOKENIZER][0]["pattern"],
            self.table.specials_match,
        )
        return Ranks(self._path, self.info.format, table)
