"""Code-point vocabularies: `{"type": "codepoint", "id_to_char": [...]}`."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tokviz.formats.file_format import FileFormat, TokenizerFile, json_with
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.definition import Definition
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, end_to_end, index_pieces
from tokviz.model.text import Ints, byte_offsets
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import string_list

_UNKNOWN = Piece(0, "<unk>", kind=PieceKind.UNKNOWN)


class CodePoints(Backend):
    """Gives each character its index plus one. Id 0 is both padding and unknown."""

    def __init__(self, path: Path, stored: dict[str, Any]) -> None:
        self._path = path
        characters = string_list(path, stored, "id_to_char")
        self._ids: dict[str, int] = {}
        for id, character in enumerate(characters, 1):
            if len(character) != 1 or character in self._ids:
                fault = "repeats an earlier entry" if character in self._ids else "is not one"
                raise TokvizError(
                    f'{path}: "id_to_char" lists each character once, from id 1 on, '
                    f"but {character!r} at index {id - 1} {fault}."
                )
            self._ids[character] = id
        self._texts = ["", *characters]
        self.info = TokenizerInfo("codepoint", "Code points", len(self._texts), [_UNKNOWN], pad=0)

    def piece(self, id: int) -> Piece | None:
        if not 0 <= id < len(self._texts):
            return None
        return Piece(id, self._texts[id], self._texts[id].encode()) if id else _UNKNOWN

    def find(self, spelling: str) -> int | None:
        return self._ids.get(spelling)

    def encode(self, text: str, specials: bool) -> Ints:
        return np.array([self._ids.get(character, 0) for character in text], np.int64)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        ids, widths = self.encode(text, specials), np.diff(byte_offsets(text))
        spans = end_to_end(*index_pieces(ids, self.piece_or_placeholder), widths)
        spans.status[np.repeat(ids == 0, widths)] = ByteStatus.UNKNOWN
        return spans

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return "".join(self._texts[id] for id in ids)

    @cached_property
    def definition(self) -> Definition:
        def build(changed: Definition) -> Backend:
            return CodePoints(self._path, {"id_to_char": [*changed.ids]})

        return Definition("codepoint", {}, self._ids, build=build)


def _accepts(file: TokenizerFile) -> bool:
    declared = str(file.json.get("type", "")).lower() == "codepoint"
    return declared or isinstance(file.json.get("id_to_char"), list)


FORMAT = FileFormat(
    name="code-point vocabulary",
    recognizes=json_with(rb'"id_to_char"\s*:\s*\['),
    open=lambda file: CodePoints(file.path, file.json),
    accepts_json=_accepts,
)
