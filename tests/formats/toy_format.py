"""A toy format, which `test_registry.py` adds to a copy of tokviz. Start from it for a real one.

Its file is the line `#toy`, and then one piece on each line. The first piece has id 1, and id 0 is
unknown. A text is tokenized by taking the longest piece that fits, from left to right.
"""

import re
from functools import cached_property

import numpy as np

from tokviz.formats.file_format import FileFormat, TokenizerFile, first_lines
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.definition import Definition, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.offsets.from_ids import spans_from_ids
from tokviz.runtime.errors import TokvizError

UNKNOWN = Piece(0, "<unk>", kind=PieceKind.UNKNOWN)


class LongestMatch(Backend):
    def __init__(self, spellings, lowercase):
        self._lowercase = lowercase
        self._table = [UNKNOWN, *(Piece(i, s, s.encode()) for i, s in enumerate(spellings, 1))]
        self._ids = {piece.spelling: piece.id for piece in self._table}
        longest_first = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, longest_first), "."]), re.DOTALL)
        self.info = TokenizerInfo("toy", "Longest match", len(self._table), specials=[UNKNOWN])

    def piece(self, id):
        return self._table[id] if 0 <= id < len(self._table) else None

    def find(self, spelling):
        return self._ids.get(spelling)

    def encode(self, text, specials):
        matches = self._pattern.findall(text.lower() if self._lowercase else text)
        return np.array([self._ids.get(match, UNKNOWN.id) for match in matches], np.int64)

    def encode_with_spans(self, text, specials):
        return spans_from_ids(text, self.encode(text, specials), self.piece_or_placeholder)

    def decode(self, ids, keep_specials):
        return "".join(self._table[id].spelling for id in ids)

    @cached_property
    def definition(self):
        """Optional. With it, `diff` and `check` compare all that could matter, not only texts."""
        steps = {
            Stage.NORMALIZER: [{"type": "Lowercase"}] if self._lowercase else [],
            Stage.MODEL: [{"type": "LongestMatch"}],
        }
        return Definition("toy", steps, self._ids)


def _open(file: TokenizerFile) -> Backend:
    spellings = [line for line in file.text.splitlines() if line][1:]
    if not spellings:
        raise TokvizError(f"{file.path}: it has no pieces. List one on each line after #toy.")
    # The file does not record this, so it is reported as assumed, and users can overrule it.
    return LongestMatch(spellings, file.assume.flag("lowercase", False, "as is usual"))


FORMAT = FileFormat(
    name="toy vocabulary",
    recognizes=lambda head: first_lines(head)[:1] == [b"#toy"],
    open=_open,
    file_names=("pieces.toy",),
)
