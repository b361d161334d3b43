"""llama2.c's `tokenizer.bin`: the pieces and scores of a SentencePiece BPE, for `run.c`.

The file has the length of the longest piece, and then a score, a length and the bytes of each
piece. `run.c` puts a space before the text, and then joins the neighbours whose result has the
highest score, the leftmost first:

>>> merged(" abc", {" ": 0, "a": 0, "b": 0, "c": 0, "ab": -2, "bc": -1, " a": -3})
[' a', 'bc']

The sentencepiece library cannot run it: that reads a typed `▁` as a space, goes on past a NUL, and
lets a character that is no piece take part in merges.
"""

import re
import struct
from collections.abc import Mapping
from functools import cache, cached_property
from heapq import heapify, heappop, heappush
from itertools import chain
from pathlib import Path

import numpy as np

from tokviz.formats.file_format import FileFormat, TokenizerFile
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.definition import TEXT_SLOT, Definition, ModelRules, PreToken, PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind, fallback_piece
from tokviz.model.spans import TokenSpans, end_to_end, index_pieces
from tokviz.model.text import Ints
from tokviz.offsets.alignment import Alignment
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

_UNKNOWN = Piece(0, "<unk>", kind=PieceKind.UNKNOWN)
_BOS = Piece(1, "<s>", kind=PieceKind.SPECIAL)
_EOS = Piece(2, "</s>", kind=PieceKind.SPECIAL)
_SPECIALS = [_UNKNOWN, _BOS, _EOS]
_RESERVED = [*(piece.spelling for piece in _SPECIALS), *(f"<0x{byte:02X}>" for byte in range(256))]
"""The pieces that `run.c` knows by their ids."""
_NEVER = -1e10
"""`run.c` makes a piece only if its score is above this."""
_REMEDY = "Export it again with llama2.c's tokenizer.py."


def merged(word: str, scores: Mapping[str, float]) -> list[str]:
    """Merge a word's characters by score. A character that is no piece stays alone."""
    parts, size = list(word), len(word)
    before = list(range(-1, size))  # A part lies at the place of its first character.

    def pair_at(left: int) -> tuple[float, int, str] | None:
        right = left + len(parts[left])
        if right < size and scores.get(piece := parts[left] + parts[right], _NEVER) > _NEVER:
            both_known = parts[left] in scores and parts[right] in scores
            return (-scores[piece], left, piece) if both_known else None
        return None

    queue = [*filter(None, map(pair_at, range(size)))]
    heapify(queue)
    while queue:
        _, left, piece = heappop(queue)
        right = left + len(parts[left])
        if not parts[left] or right == size or parts[left] + parts[right] != piece:
            continue  # Another merge has taken one of the two.
        parts[left], parts[right] = piece, ""
        before[left + len(piece)] = left
        for place in (before[left], left):
            if place >= 0 and (pair := pair_at(place)):
                heappush(queue, pair)
    return [part for part in parts if part]


class Llama2c(Backend):
    """Encodes as `run.c` does. `scores` has the pieces that follow the reserved ones, in order."""

    def __init__(self, path: Path, scores: Mapping[str, float]) -> None:
        self._path, self._scores = path, scores
        self._spellings = [*_RESERVED, *scores]
        self._ids = {spelling: id for id, spelling in enumerate(self._spellings)}
        # Where no piece reaches from one word into the next, each distinct word is merged once.
        crosses = any(" " in piece.lstrip(" ") for piece in scores)
        self._word = re.compile(r"(?s).+" if crosses else r" +[^ ]*")
        self.info = TokenizerInfo(
            "llama2.c",
            "BPE",
            len(self._spellings),
            _SPECIALS,
            byte_fallback=True,
            bos=_BOS.id,
            eos=_EOS.id,
        )

    def piece(self, id: int) -> Piece | None:
        if not 0 <= id < len(self._spellings):
            return None
        spelling = self._spellings[id]
        if id >= len(_RESERVED):
            return Piece(id, spelling, spelling.encode())
        return _SPECIALS[id] if id < len(_SPECIALS) else fallback_piece(id, spelling)

    def find(self, spelling: str) -> int | None:
        return self._ids.get(spelling)

    def encode(self, text: str, specials: bool) -> Ints:
        words = map(cache(self._word_ids), self._word.findall(_normalized(text)))
        return np.fromiter(chain([_BOS.id] * specials, *words), np.int64)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        pieces, index = index_pieces(self.encode(text, False), self.piece_or_placeholder)
        lengths = np.array([len(piece.bytes) for piece in pieces], np.int64)[index]
        normalized = _normalized(text)
        edits = [(0, 0, len(normalized[:1])), (len(normalized[1:]), len(text), 0)]
        alignment = Alignment.from_edits(text, normalized, edits)
        return alignment.project(end_to_end(pieces, index, lengths)).surround([_BOS] * specials, [])

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        """Decode as after a BOS, with which `run.c` starts. A space that follows one is dropped."""
        parts = []
        for previous, id in zip([_BOS.id, *ids], ids, strict=False):
            piece = self.piece_or_placeholder(id)
            if piece.kind is PieceKind.NORMAL and previous == _BOS.id:
                parts.append(piece.bytes.removeprefix(b" "))
            elif piece.kind is not PieceKind.SPECIAL or keep_specials:
                parts.append(piece.bytes or piece.spelling.encode())
        return b"".join(parts).decode(errors="replace")

    def pre_tokenize(self, text: str) -> PreTokenized:
        normalized = _normalized(text)
        whole = PreToken(normalized.encode(), False, normalized, self.encode(text, False).tolist())
        return PreTokenized(normalized, [whole] if normalized else [])

    @cached_property
    def definition(self) -> Definition:
        return Definition(
            "llama2.c",
            {
                Stage.NORMALIZER: [{"type": "EndAtNul"}, {"type": "Prepend", "prepend": " "}],
                Stage.MODEL: [{"type": "BPE", "byte_fallback": True, "unk_token": "<unk>"}],
                Stage.POST_PROCESSOR: [{"type": "Template", "tokens": [_BOS.spelling, TEXT_SLOT]}],
            },
            self._ids,
            scores=dict.fromkeys(_RESERVED, 0.0) | dict(self._scores),
            added={piece.spelling: {"id": piece.id, "special": True} for piece in (_BOS, _EOS)},
            model_rules=ModelRules(merges_by_score=True, matches_added_tokens=True),
            build=self._build,
        )

    def _build(self, definition: Definition) -> Backend:
        reserved = set(_RESERVED)
        pieces = (piece for piece in definition.ids if piece not in reserved)
        return Llama2c(self._path, {piece: definition.scores.get(piece, 0.0) for piece in pieces})

    def _word_ids(self, word: str) -> list[int]:
        ids = []
        for part in merged(word, self._scores):
            if part in self._scores:
                ids.append(self._ids[part])
            else:
                ids += [len(_SPECIALS) + byte for byte in part.encode()]
        return ids


def _normalized(text: str) -> str:
    """Return what `run.c` merges: a space, and the text up to a NUL, which ends a C string."""
    text = text.partition("\0")[0]
    return text and f" {text}"


def _read_entries(path: Path, data: bytes) -> list[tuple[str, float]]:
    """Return each piece with its score. The file has no count, so they go on to its end."""
    entries: list[tuple[str, float]] = []
    (longest,), at = struct.unpack_from("<I", data), 4
    while at < len(data):
        id, start = len(entries), at + 8
        score, length = struct.unpack("<fI", data[at:start].ljust(8, b"\0"))
        at = start + length
        piece = data[start:at]
        if start > len(data) or (length <= longest and at > len(data)):
            raise TokvizError(f"{path}: it ends within piece {id:,}. Copy or download it again.")
        if not 0 < length <= longest:
            raise TokvizError(f"{path}: the length of piece {id:,} is damaged. {_REMEDY}")
        try:
            entries.append((piece.decode(), score))
        except UnicodeError as error:
            raise TokvizError(f"{path}: piece {id:,} is not UTF-8. {_REMEDY}") from error
        limits.check_vocabulary(str(path), id, len(entries[-1][0]))
    return entries


def _check_reserved(path: Path, stored: list[str]) -> None:
    """Refuse a file whose first pieces are not those that `run.c` takes them for."""
    if len(stored) < len(_RESERVED):
        raise TokvizError(
            f"{path}: it has only {len(stored)} pieces, and llama2.c needs {len(_RESERVED)} for "
            "the special tokens and the bytes. If it was cut, copy it again."
        )
    for id, (piece, expected) in enumerate(zip(stored, _RESERVED, strict=False)):
        if piece.strip("\n") != expected:
            raise TokvizError(
                f"{path}: piece {id} is {piece[:40]!r}, where llama2.c expects {expected}. "
                "Export it with today's tokenizer.py, from a model with byte fallback."
            )


def _check_pieces(path: Path, reserved: list[str], pieces: list[str]) -> None:
    """Refuse the vocabularies for which `run.c`'s ids are arbitrary or stand for other text."""
    known = set(reserved)
    for piece in pieces:
        if piece in known or "\0" in piece:
            fault = "occurs twice" if piece in known else "holds a NUL"
            raise TokvizError(f"{path}: the piece {piece[:40]!r} {fault}. {_REMEDY}")
        known.add(piece)
    if " " not in known:
        raise TokvizError(
            f"{path}: no piece is a space, which llama2.c puts before each text. If the file was "
            "cut, copy it again."
        )
    # `run.c` merges by spelling, so it would take `<0x41>` for those six characters.
    in_merges = (
        piece
        for piece in (*reserved, *(piece for piece in pieces if "<" in piece))
        for cut in range(1, len(piece))
        if piece[:cut] in known
        and piece[cut:] in known
        and any(part in reserved for part in (piece, piece[:cut], piece[cut:]))
    )
    if clash := next(in_merges, None) or next((p for p in _RESERVED[1:3] if p in pieces), None):
        raise TokvizError(
            f"{path}: with the piece {clash[:40]!r}, ordinary text can be mistaken for a special "
            "token or a byte, which tokviz does not follow. Open the SentencePiece model that it "
            "was exported from, or run llama2.c as an exec: engine."
        )


def _open(file: TokenizerFile) -> Backend:
    entries = _read_entries(file.path, file.data)
    spellings, count = [spelling for spelling, _ in entries], len(_RESERVED)
    _check_reserved(file.path, spellings)
    _check_pieces(file.path, spellings[:count], spellings[count:])
    return Llama2c(file.path, dict(entries[count:]))


# It claims no name. The app would upload every `.bin` of a folder, and most of those are weights.
FORMAT = FileFormat(
    name="llama2.c tokenizer",
    recognizes=lambda head: head[8:17] == b"\x05\0\0\0<unk>",
    open=_open,
    records_roles=True,
)
