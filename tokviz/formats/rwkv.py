r"""RWKV's world vocabulary: an id, a Python literal and its length in bytes on each line.

    98 'a' 1
    257 '\t\t' 2
    3319 b'\xe2\x80' 2

Encoding takes the longest piece that fits the text's bytes, from left to right. Id 0 has no line:
it ends a text. RWKV runs each literal as code. Here it must be one plain literal, and is parsed.
"""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from tokviz.formats.bare.builder import lines
from tokviz.formats.file_format import FileFormat, TokenizerFile, first_lines
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.byte_alphabet import spell_bytes, unspell_bytes
from tokviz.model.definition import Definition, PreToken, PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints
from tokviz.offsets.from_ids import spans_from_ids
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

_END = Piece(0, "<|endoftext|>", kind=PieceKind.SPECIAL)
_ESCAPE = r"""\\(?:[\\'"abfnrtv]|x[0-9a-fA-F]{2}|[0-3][0-7]{2}|0(?![0-7]))"""
_UNICODE_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})"
_LINE = (
    r"""[ \t]*([0-9]{1,18})[ \t]+((b)?(['"])"""
    rf"((?:(?!\4)[^\\]|{_ESCAPE}|(?(3)(?!)|{_UNICODE_ESCAPE}))++)"
    r"\4)[ \t]+([0-9]{1,9})[ \t]*"
)
_ONLY_A_START = -1


class LongestMatch(Backend):
    """Takes the longest piece that fits. Pieces are spelled in the byte-level alphabet."""

    def __init__(self, path: Path, ids: Mapping[bytes, int]) -> None:
        self._path, self._ids = path, ids
        self._bytes = {id: data for data, id in ids.items()}
        self._specials = [] if _END.id in self._bytes else [_END]
        self.info = TokenizerInfo(
            "rwkv",
            "Longest match",
            len(ids) + len(self._specials),
            self._specials,
            byte_level=True,
            eos=_END.id if self._specials else None,
        )

    def piece(self, id: int) -> Piece | None:
        if (data := self._bytes.get(id)) is None:
            return _END if id == _END.id else None
        return Piece(id, spell_bytes(data), data, byte_piece=len(data) == 1)

    @cached_property
    def pieces(self) -> list[Piece]:
        return [self.piece_or_placeholder(id) for id in sorted({_END.id, *self._bytes})]

    def find(self, spelling: str) -> int | None:
        is_end = self._specials and spelling == _END.spelling
        return self._ids.get(unspell_bytes(spelling), _END.id if is_end else None)

    def encode(self, text: str, specials: bool) -> Ints:
        data, lookup, ids = text.encode(), self._beginnings.get, []
        start, size = 0, len(data)
        while start < size:
            longest, stop, end = _ONLY_A_START, start, start + 1
            while end <= size and (id := lookup(data[start:end])) is not None:
                if id != _ONLY_A_START:
                    longest, stop = id, end
                end += 1
            if stop == start:
                raise TokvizError(
                    f"{self._path}: it has no piece for the byte 0x{data[start]:02X}, so RWKV "
                    "cannot encode this text. If the file was cut, copy it again."
                )
            ids.append(longest)
            start = stop
        return np.array(ids, np.int64)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        return spans_from_ids(text, self.encode(text, specials), self.piece_or_placeholder)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        end = _END.surface if keep_specials else b""
        return b"".join(self._bytes.get(id, end) for id in ids).decode(errors="replace")

    def pre_tokenize(self, text: str) -> PreTokenized:
        data = text.encode()
        whole = PreToken(data, False, spell_bytes(data), self.encode(text, False).tolist())
        return PreTokenized(text, [whole] if text else [])

    @cached_property
    def definition(self) -> Definition:
        model = {"type": "LongestMatch"}
        ids = {spell_bytes(data): id for id, data in sorted(self._bytes.items())}
        return Definition("rwkv", {Stage.MODEL: [model]}, ids, build=self._build)

    def _build(self, definition: Definition) -> Backend:
        pieces = map(unspell_bytes, definition.ids)
        return LongestMatch(self._path, {data: id for id, data in enumerate(pieces, 1)})

    @cached_property
    def _beginnings(self) -> dict[bytes, int]:
        """Each piece with its id, and every other beginning of a piece."""
        table = dict(self._ids)
        for data in self._ids:
            while (data := data[:-1]) and data not in table:
                table[data] = _ONLY_A_START
        return table


def _parse_line(line: str) -> tuple[int, bytes]:
    """Return a line's id and bytes, or raise a `ValueError` with a clause that says why not."""
    if not (match := re.fullmatch(_LINE, line)):
        raise ValueError("it is not an id, a piece in quotes and a length")
    id, literal, is_bytes, _, value, length = match.groups()
    try:
        if is_bytes or "\\" in value:
            from ast import literal_eval

            value = literal_eval(literal)
        data = value if isinstance(value, bytes) else value.encode()
    except (SyntaxError, ValueError) as error:
        raise ValueError("its piece is not a valid literal") from error
    if len(data) != int(length):
        raise ValueError(f"it gives the length as {length}, but the piece's is {len(data)}")
    return int(id), data


def _recognizes(head: bytes) -> bool:
    """Tell whether most of the first lines are sound, down to their lengths."""
    start, sound = first_lines(head), 0
    for line in start:
        if line.rstrip()[-1:].isdigit() and (b"'" in line or b'"' in line):
            try:
                _parse_line(line.decode())
            except ValueError:
                continue
            sound += 1
    return len(start) > 3 and 2 * sound > len(start)


def _open(file: TokenizerFile) -> Backend:
    path, ids, taken = file.path, dict[bytes, int](), set[int]()
    for number, line in enumerate(lines(file.text), 1):
        if not line.strip():
            continue
        try:
            id, data = _parse_line(line)
            if data in ids or id in taken:
                raise ValueError(f"an earlier line has the same {'piece' if data in ids else 'id'}")
        except ValueError as fault:
            raise TokvizError(
                f"{path}, line {number}: {fault}. Correct it or, if the file was cut, copy it "
                "again."
            ) from fault
        ids[data] = id
        taken.add(id)
    limits.check_vocabulary(str(path), max(taken, default=0), max(map(len, ids), default=0))
    return LongestMatch(path, ids)


FORMAT = FileFormat(
    name="RWKV vocabulary",
    recognizes=_recognizes,
    open=_open,
    file_names=("rwkv_vocab_v20230424.txt",),
    has_signature=False,
)
