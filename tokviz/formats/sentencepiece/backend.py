"""SentencePiece models, of any algorithm."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

from tokviz.formats.sentencepiece import definitions
from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.model.definition import Definition, PreToken, PreTokenized
from tokviz.model.piece import Piece, PieceKind, fallback_piece
from tokviz.model.spans import ByteStatus, TokenSpans, end_to_end, index_pieces
from tokviz.model.text import Ints
from tokviz.offsets.alignment import Alignment, Edit
from tokviz.offsets.word_spans import match_word
from tokviz.runtime import limits
from tokviz.runtime.errors import native_errors

_MARKER = "▁"
_NORMAL, _BYTE = 1, 6
_REMEDY = "Copy or download it again."
_KINDS = {2: PieceKind.UNKNOWN, 3: PieceKind.SPECIAL, 4: PieceKind.ADDED}


class SentencePieceModel(Backend):
    def __init__(self, path: Path, data: bytes) -> None:
        self._path = path
        self._model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        with native_errors(f"{path}: a damaged or cut SentencePiece model", _REMEDY):
            self._model.ParseFromString(data)
            limits.check_vocabulary(str(path), len(self._model.pieces) - 1, 0)
            notable = [  # In one pass, which is most of the time that loading takes.
                (id, len(entry.piece))
                for id, entry in enumerate(self._model.pieces)
                if entry.type != _NORMAL or len(entry.piece) > limits.PIECE_CHARACTERS
            ]
            limits.check_vocabulary(str(path), 0, max((size for _, size in notable), default=0))
            self._native = SentencePieceProcessor(model_proto=data)
            pieces = [self.piece_or_placeholder(id) for id, _ in notable]
        specials = [
            piece for piece in pieces if piece.kind in (PieceKind.SPECIAL, PieceKind.UNKNOWN)
        ]
        self._vanishes = cache(self._normalizes_to_nothing)
        bos, eos, pad = self._native.bos_id(), self._native.eos_id(), self._native.pad_id()
        self.info = TokenizerInfo(
            format="sentencepiece",
            algorithm=definitions.ALGORITHMS[self._model.trainer_spec.model_type],
            vocab_size=len(self._model.pieces),
            specials=specials,
            byte_fallback=self._model.trainer_spec.byte_fallback,
            bos=bos if bos >= 0 else None,
            eos=eos if eos >= 0 else None,
            pad=pad if pad >= 0 else None,
        )

    def piece(self, id: int) -> Piece | None:
        if not 0 <= id < len(self._model.pieces):
            return None
        entry = self._model.pieces[id]
        if entry.type == _BYTE:
            return fallback_piece(id, entry.piece)
        kind = _KINDS.get(entry.type, PieceKind.NORMAL)
        if kind in (PieceKind.SPECIAL, PieceKind.UNKNOWN):
            return Piece(id, entry.piece, kind=kind)
        return Piece(id, entry.piece, entry.piece.replace(_MARKER, " ").encode(), kind)

    @cached_property
    def pieces(self) -> list[Piece]:
        return [
            Piece(id, entry.piece, entry.piece.replace(_MARKER, " ").encode())
            if entry.type == _NORMAL
            else self.piece_or_placeholder(id)
            for id, entry in enumerate(self._model.pieces)
        ]

    def find(self, spelling: str) -> int | None:
        id: int = self._native.piece_to_id(spelling)
        return id if self._model.pieces[id].piece == spelling else None

    def encode(self, text: str, specials: bool) -> Ints:
        return np.array(self._native.encode(text), np.int64)

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        return EncodedBatch.of(self._native.encode(texts))

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        text: str = self._native.decode(ids)
        return text

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        alignment = self._normalize(text)
        normalized = alignment.text.encode()
        pieces, index = index_pieces(self.encode(text, specials), self.piece_or_placeholder)
        lengths = np.array([len(piece.bytes) for piece in pieces], np.int64)[index]
        unknown = np.array([piece.kind is PieceKind.UNKNOWN for piece in pieces], bool)[index]
        if unknown.any():  # Asked for pieces, the library gives an unknown one's text.
            spelled = self._native.encode(text, return_type=str)
            lengths[unknown] = [
                len(spelled[n].replace(_MARKER, " ").encode()) for n in np.flatnonzero(unknown)
            ]
        if lengths.sum() == len(normalized):
            spans = end_to_end(pieces, index, lengths)
            spans.status[np.repeat(unknown, lengths)] = ByteStatus.UNKNOWN
        else:
            ranges, status = match_word(
                normalized, [pieces[row] for row in index], byte_level=False
            )
            start, end = np.array(ranges, np.int64).reshape(-1, 2).T
            spans = TokenSpans(pieces, index, start, end, np.frombuffer(status, np.uint8))
        return alignment.project(spans)

    def pre_tokenize(self, text: str) -> PreTokenized:
        spelled = self._native.normalize(text)
        normalized = spelled.replace(_MARKER, " ")
        word = PreToken(normalized.encode(), False, spelled, self._native.encode(text))
        return PreTokenized(normalized, [word] if normalized else [])

    @cached_property
    def definition(self) -> Definition:
        def build(definition: Definition) -> Backend:
            return SentencePieceModel(self._path, definitions.write(definition))

        return replace(definitions.read(self._model), build=build)

    def _normalize(self, source: str) -> Alignment:
        """The text as the model sees it, with a space for each marker."""
        marked, offsets = self._native.normalize(source, with_offsets=True)
        text = marked.replace(_MARKER, " ")
        origins = np.array(offsets[: len(text)], np.int64)
        before: list[Edit] = []
        after: list[Edit] = []
        body = slice(None)
        if text and self._model.normalizer_spec.add_dummy_prefix:
            if self._model.trainer_spec.treat_whitespace_as_suffix:
                after, body = [(len(source), len(source), 1)], slice(-1)
            else:
                before, body = [(0, 0, 1)], slice(1, None)
        edits = [*before, *self._edits(source, text[body], origins[body]), *after]
        return Alignment.from_edits(source, text, edits)

    def _edits(self, source: str, text: str, origins: Ints) -> Iterator[Edit]:
        """The library gives only the start of each character's origin, so a character that it
        deletes seems to belong to the one before."""
        firsts = np.flatnonzero(np.diff(origins, prepend=-1))
        starts = np.append(origins[firsts], len(source))
        counts = np.diff(firsts, append=len(text))
        yield 0, int(starts[0]), 0
        for unit in np.flatnonzero((np.diff(starts) != 1) | (counts != 1)).tolist():
            start, end, count = int(starts[unit]), int(starts[unit + 1]), int(counts[unit])
            if source.startswith(text[firsts[unit] : firsts[unit] + count], start, end):
                yield start + count, end, 0
                continue
            solid = end
            while solid > start + 1 and self._vanishes(source[solid - 1]):
                solid -= 1
            yield start, solid, count
            yield solid, end, 0

    def _normalizes_to_nothing(self, character: str) -> bool:
        return bool(self._native.normalize(f"-{character}") == self._native.normalize("-"))
