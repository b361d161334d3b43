"""A toy format, which `test_registry.py` adds to a copy of tokviz. Start from it for a real one.

Its file is the line `#toy`, and then one piece on each line. The first piece has id 1, and id 0 is
unknown. A text is tokenized by taking the longest piece that fits, from left to right.
"""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tokviz.formats.file_format import FileFormat, TokenizerFile, first_lines
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.definition import Definition, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints
from tokviz.offsets.from_ids import spans_from_ids
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

UNKNOWN = Piece(0, "<unk>", kind=PieceKind.UNKNOWN)


class LongestMatch(Backend):
    def __init__(self, spellings: Sequence[str], lowercase: bool) -> None:
        self._lowercase = lowercase
        self._table = [UNKNOWN, *(Piece(i, s, s.encode()) for i, s in enumerate(spellings, 1))]
        self._ids = {piece.spelling: piece.id for piece in self._table}
        longest_first = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, longest_first), "."]), re.DOTALL)
        # These ids have no gaps. With gaps, a backend must also override `pieces`.
        self.info = TokenizerInfo("toy", "Longest match", len(self._table), specials=[UNKNOWN])

    def piece(self, id: int) -> Piece | None:
        return self._table[id] if 0 <= id < len(self._table) else None

    def find(self, spelling: str) -> int | None:
        return self._ids.get(spelling)

    def encode(self, text: str, specials: bool) -> Ints:
        matches = self._pattern.findall(text.lower() if self._lowercase else text)
        return np.array([self._ids.get(match, UNKNOWN.id) for match in matches], np.int64)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        return spans_from_ids(text, self.encode(text, specials), self.piece_or_placeholder)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return "".join(self._table[id].spelling for id in ids)

    @cached_property
    def definition(self) -> Definition:
        """With this, `diff` and `check` compare all that could matter, not only texts."""
        steps = {
            Stage.NORMALIZER: [{"type": "Lowercase"}] if self._lowercase else [],
            Stage.MODEL: [{"type": "LongestMatch"}],
        }
        return Definition("toy", steps, self._ids, build=_build)


def _build(definition: Definition) -> Backend:
    """Make the tokenizer of an altered definition, so that `diff` can try one change at a time."""
    spellings = [spelling for spelling in definition.ids if spelling != UNKNOWN.spelling]
    return LongestMatch(spellings, lowercase=bool(definition.steps_of(Stage.NORMALIZER)))


def _open(file: TokenizerFile) -> Backend:
    spellings = [line for line in file.text.splitlines() if line][1:]
    if not spellings:
        raise TokvizError(f"{file.path}: it has no pieces. List one on each line after #toy.")
    limits.check_vocabulary(str(file.path), len(spellings), max(map(len, spellings)))
    # The file does not record this, so it is reported as assumed, and users can overrule it.
    return LongestMatch(spellings, file.assume.flag("lowercase", False, "as is usual"))


FORMAT = FileFormat(
    name="toy vocabulary",
    recognizes=lambda head: first_lines(head)[:1] == [b"#toy"],
    open=_open,
    file_names=("pieces.toy",),
)
