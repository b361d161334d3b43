"""Character vocabularies: `{"type": "char", "itos": [...], "stoi": {...}}`."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tokviz.formats.file_format import FileFormat, TokenizerFile, json_with
from tokviz.formats.roles import conventional_roles
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.definition import Definition, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, index_pieces
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import string_list


class Characters(Backend):
    """Gives an id per character, and drops unknown ones. Specials match first, in stored order."""

    def __init__(self, path: Path, stored: dict[str, Any]) -> None:
        self._path = path
        self._itos = string_list(path, stored, "itos")
        self._stoi = _checked_stoi(path, stored, self._itos)
        specials = []
        if stored.get("special_tokens") is not None:
            specials = string_list(path, stored, "special_tokens")
        for special in specials:
            if not special:
                raise TokvizError(f'{path}: "special_tokens" holds an empty special token.')
            if special not in self._stoi:
                raise TokvizError(f'{path}: the special token {special!r} has no id in "stoi".')
        self._specials = set(specials)
        self._unit = re.compile("|".join([*map(re.escape, specials), "."]), re.DOTALL)
        pieces = [self.piece_or_placeholder(self._stoi[special]) for special in specials]
        bos, eos = conventional_roles(pieces)
        self.info = TokenizerInfo("char", "Characters", len(self._itos), pieces, bos=bos, eos=eos)

    def piece(self, id: int) -> Piece | None:
        if not 0 <= id < len(self._itos):
            return None
        spelling = self._itos[id]
        if spelling in self._specials:
            return Piece(id, spelling, kind=PieceKind.SPECIAL)
        return Piece(id, spelling, spelling.encode())

    def find(self, spelling: str) -> int | None:
        return self._stoi.get(spelling)

    def encode(self, text: str, specials: bool) -> Ints:
        ids = self._ids(self._unit.findall(text))
        return ids[ids >= 0]

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        units = self._unit.findall(text)
        ids = self._ids(units)
        lengths, known = np.array([len(unit.encode()) for unit in units], np.int64), ids >= 0
        end = np.cumsum(lengths)[known]
        status = np.where(known, np.uint8(ByteStatus.KEPT), np.uint8(ByteStatus.DROPPED))
        pieces, index = index_pieces(ids[known], self.piece_or_placeholder)
        return TokenSpans(pieces, index, end - lengths[known], end, np.repeat(status, lengths))

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return "".join(self._itos[id] for id in ids)

    @cached_property
    def definition(self) -> Definition:
        order = {"type": "Specials", "order": [piece.spelling for piece in self.info.specials]}
        spare = [(id, text) for id, text in enumerate(self._itos) if self._stoi.get(text) != id]
        other_settings = {"spare_ids": spare}  # Ids that decode, though no text gives them.
        return Definition(
            "char",
            {Stage.ADDED_TOKENS: [order]},
            self._stoi,
            other_settings=other_settings,
            build=self._build,
        )

    def _build(self, definition: Definition) -> Backend:
        """Make a tokenizer of a changed definition."""
        stoi = {spelling: id for id, spelling in enumerate(definition.ids)}
        order = [name for name in definition.steps[Stage.ADDED_TOKENS][0]["order"] if name in stoi]
        return Characters(self._path, {"itos": [*stoi], "stoi": stoi, "special_tokens": order})

    def _ids(self, units: list[str]) -> Ints:
        """Look up characters and specials. An unknown character gives -1."""
        return np.array([self._stoi.get(unit, -1) for unit in units], np.int64)


def _checked_stoi(path: Path, stored: dict[str, Any], itos: list[str]) -> dict[str, int]:
    """Return the map from characters to ids, if it agrees with the list `itos`."""
    stoi = stored.get("stoi")
    if not isinstance(stoi, dict):
        raise TokvizError(f'{path}: "stoi" must map each character to its id.')
    for spelling, id in stoi.items():
        if type(id) is not int or not 0 <= id < len(itos) or itos[id] != spelling:
            raise TokvizError(
                f'{path}: "stoi" gives {spelling!r} the id {id!r}, but "itos" does not.'
            )
    return stoi


def _accepts(file: TokenizerFile) -> bool:
    declared = str(file.json.get("type", "")).lower() == "char"
    return declared or isinstance(file.json.get("itos"), list)


FORMAT = FileFormat(
    name="character vocabulary",
    recognizes=json_with(rb'"itos"\s*:\s*\[|"stoi"\s*:\s*[{n]'),
    open=lambda file: Characters(file.path, file.json),
    accepts_json=_accepts,
)
