"""Recognise and run SentencePiece models, of any algorithm."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from tokviz.formats.corpus_encoding import cuts
from tokviz.formats.file_format import FileFormat
from tokviz.formats.sentencepiece import definitions
from tokviz.formats.sentencepiece.proto import PieceType, new_model
from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.model.definition import Definition, PreToken, PreTokenized
from tokviz.model.piece import Piece, PieceKind, fallback_piece, normal_pieces
from tokviz.model.spans import ByteStatus, TokenSpans, end_to_end, index_pieces, join_spans
from tokviz.model.text import Ints
from tokviz.offsets.alignment import Alignment, Edit
from tokviz.offsets.word_spans import match_word
from tokviz.runtime import limits
from tokviz.runtime.errors import native_errors

_MARKER = "▁"  # How SentencePiece spells a space.
# Plain ints, which are quicker than enum members in a loop over a vocabulary.
_NORMAL, _BYTE = PieceType.NORMAL.value, PieceType.BYTE.value
_REMEDY = "Copy or download it again."
# Protobuf's tags for field 1 with a length, field 2 with a float, and field 3 with a number.
_PIECE_TAG, _SCORE_TAG, _TYPE_TAG = b"\x0a", b"\x15", b"\x18"
_KINDS = {
    PieceType.UNKNOWN: PieceKind.UNKNOWN,
    PieceType.CONTROL: PieceKind.SPECIAL,
    PieceType.USER_DEFINED: PieceKind.ADDED,
}


class SentencePieceModel(Backend):
    """A tokenizer that the sentencepiece library runs.

    `data` is the serialized model, and `path` only names it in messages. The library encodes and
    decodes; the pieces and settings come from the parsed `ModelProto`.
    """

    def __init__(self, path: Path, data: bytes) -> None:
        from sentencepiece import SentencePieceProcessor  # Every command imports this module.

        self.path = path
        self._model = new_model()
        with native_errors(f"{path}: a damaged or cut SentencePiece model", _REMEDY):
            self._model.ParseFromString(data)
            highest_id = len(self._model.pieces) - 1
            limits.check_vocabulary(str(path), highest_id, longest_piece=0)
            # One pass finds both the special and the overlong pieces, since a pass over the
            # vocabulary is most of the time that loading takes.
            unusual = [
                (id, len(entry.piece))
                for id, entry in enumerate(self._model.pieces)
                if entry.type != _NORMAL or len(entry.piece) > limits.PIECE_CHARACTERS
            ]
            longest_piece = max((length for _, length in unusual), default=0)
            limits.check_vocabulary(str(path), highest_id, longest_piece)
            self._native = SentencePieceProcessor(model_proto=data)
            pieces = [self.piece_or_placeholder(id) for id, _ in unusual]
        specials = [
            piece for piece in pieces if piece.kind in (PieceKind.SPECIAL, PieceKind.UNKNOWN)
        ]
        self._unusual = pieces
        self._is_deleted = cache(self._normalizes_to_nothing)
        bos, eos, pad = self._native.bos_id(), self._native.eos_id(), self._native.pad_id()
        named = {"bos_token": bos, "eos_token": eos, "unk_token": self._native.unk_id()}
        self.info = TokenizerInfo(
            format="sentencepiece",
            algorithm=definitions.ALGORITHMS[self._model.trainer_spec.model_type],
            vocab_size=len(self._model.pieces),
            specials=specials,
            byte_fallback=self._model.trainer_spec.byte_fallback,
            bos=bos if bos >= 0 else None,
            eos=eos if eos >= 0 else None,
            pad=pad if pad >= 0 else None,
            named_tokens={n: self._model.pieces[id].piece for n, id in named.items() if id >= 0},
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
        spellings = [entry.piece for entry in self._model.pieces]
        datas = [spelling.replace(_MARKER, " ").encode() for spelling in spellings]
        pieces = normal_pieces(range(len(spellings)), spellings, datas)
        for piece in self._unusual:
            pieces[piece.id] = piece
        return pieces

    def find(self, spelling: str) -> int | None:
        id: int = self._native.piece_to_id(spelling)
        return id if self._model.pieces[id].piece == spelling else None

    def encode(self, text: str, specials: bool) -> Ints:
        return np.array(self._native.encode(text, return_type="numpy"), np.int64)

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        if len(texts) == 1:  # For a list, the library starts a thread.
            return super().encode_batch(texts, specials)
        return EncodedBatch.of(self._native.encode(texts))

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        """Decode many ids in parts, each after the last token of the one before.

        That token must be a plain one, as then no space or character spans the two parts.
        """
        texts, start, end = [], 0, cuts.PART_LENGTH
        while end < len(ids) and not self._model.denormalizer_spec.precompiled_charsmap:
            last = self._model.pieces[ids[end - 1]]
            if last.type == _NORMAL and last.piece.strip(_MARKER):
                texts.append(self._decode_after(ids, start, end))
                start, end = end, end + cuts.PART_LENGTH
            else:
                end += 1
        return "".join([*texts, self._decode_after(ids, start, len(ids))])

    def _decode_after(self, ids: list[int], start: int, end: int) -> str:
        before = ids[max(start - 1, 0) : start]
        text: str = self._native.decode(before + ids[start:end])
        return text[len(self._native.decode(before)) :] if before else text

    def spell(self, text: str) -> list[str]:
        """Return the spelling of each token. That of an unknown one is its text."""
        spellings: list[str] = self._native.encode(text, return_type=str)
        return spellings

    def decode_spellings(self, spellings: list[str]) -> str:
        """Decode pieces by their spelling. One that the model lacks stands for itself."""
        text: str = self._native.decode(spellings)
        return text

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        """Encode a long text in parts, each after the last character of the one before."""
        first, *later = parts = cuts.parts(self, text)
        found, size = [(0, self._spans(first))], len(first.encode())
        for before, part in pairwise(parts):
            spans, skip = self._spans(before[-1] + part), len(self._native.encode(before[-1]))
            shift = len(before[-1].encode())
            start, end = spans.start[skip:] - shift, spans.end[skip:] - shift
            own = TokenSpans(spans.pieces, spans.index[skip:], start, end, spans.status[shift:])
            found.append((size, own))
            size += len(own.status)
        return join_spans(found, size, ByteStatus.KEPT) if later else found[0][1]

    def _spans(self, text: str) -> TokenSpans:
        """Place the tokens in the normalized text, then map their spans back to the input."""
        alignment = self._normalize(text)
        normalized = alignment.text.encode()
        pieces, index = index_pieces(self.encode(text, specials=False), self.piece_or_placeholder)
        lengths = np.array([len(piece.bytes) for piece in pieces], np.int64)[index]
        unknown = np.array([piece.kind is PieceKind.UNKNOWN for piece in pieces], bool)[index]
        if unknown.any():  # Asked for pieces, the library gives an unknown one's text.
            spelled = self.spell(text)
            lengths[unknown] = [
                len(spelled[n].replace(_MARKER, " ").encode()) for n in np.flatnonzero(unknown)
            ]
        if lengths.sum() == len(normalized):  # The pieces spell the whole text, as is usual.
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
        """Return the whole text as one pre-token, since SentencePiece has no pre-tokenizer."""
        spelled = self._native.normalize(text)
        normalized = spelled.replace(_MARKER, " ")
        whole = PreToken(normalized.encode(), False, spelled, self._native.encode(text))
        return PreTokenized(normalized, [whole] if normalized else [])

    @cached_property
    def definition(self) -> Definition:
        def build(definition: Definition) -> Backend:
            return SentencePieceModel(self.path, definitions.write(definition))

        return replace(definitions.read(self._model), build=build)

    def _normalize(self, source: str) -> Alignment:
        """Normalize a text, with a space for each marker, and align the result with it."""
        marked, offsets = self._native.normalize(source, with_offsets=True)
        text = marked.replace(_MARKER, " ")
        origins = np.array(offsets[: len(text)], np.int64)
        if not text or not self._model.normalizer_spec.add_dummy_prefix:
            edits = list(self._edits(source, text, origins))
        elif self._model.trainer_spec.treat_whitespace_as_suffix:
            dummy_suffix = (len(source), len(source), 1)
            edits = [*self._edits(source, text[:-1], origins[:-1]), dummy_suffix]
        else:
            dummy_prefix = (0, 0, 1)
            edits = [dummy_prefix, *self._edits(source, text[1:], origins[1:])]
        return Alignment.from_edits(source, text, edits)

    def _edits(self, source: str, text: str, origins: Ints) -> Iterator[Edit]:
        """Yield the edits that turn `source` into its normalized `text`.

        `origins` says where in the source each character of the text starts. The library gives no
        ends, so a character that it deletes seems to belong to the one before. If "ﬁ" and a control
        character become "fi", the origins are [0, 0]; the edits are (0, 1, 2) for the ligature and
        (1, 2, 0) for the deleted character.
        """
        # A run is a stretch of the text whose characters have the same origin.
        text_starts = np.flatnonzero(np.diff(origins, prepend=-1))
        source_starts = np.append(origins[text_starts], len(source))
        counts = np.diff(text_starts, append=len(text))
        yield 0, int(source_starts[0]), 0  # Whatever precedes the first origin was deleted.
        one_for_one = (np.diff(source_starts) == 1) & (counts == 1)
        for run in np.flatnonzero(~one_for_one).tolist():
            start, end = int(source_starts[run]), int(source_starts[run + 1])
            count = int(counts[run])
            if source.startswith(text[text_starts[run] : text_starts[run] + count], start, end):
                yield start + count, end, 0
                continue
            deleted_from = end
            while deleted_from > start + 1 and self._is_deleted(source[deleted_from - 1]):
                deleted_from -= 1
            yield start, deleted_from, count
            yield deleted_from, end, 0

    def _normalizes_to_nothing(self, character: str) -> bool:
        return bool(self._native.normalize(f"-{character}") == self._native.normalize("-"))


def _recognizes(head: bytes) -> bool:
    """Look for the first piece, with which a model opens: a spelling, then a score or a type."""
    if len(head) < 4 or head[0:1] != _PIECE_TAG or head[2:3] != _PIECE_TAG:
        return False
    entry_length, spelling_length = head[1], head[3]
    next_tag = head[4 + spelling_length : 5 + spelling_length]
    return spelling_length < entry_length and next_tag in (_SCORE_TAG, _TYPE_TAG)


FORMAT = FileFormat(
    name="SentencePiece",
    recognizes=_recognizes,
    open=lambda file: SentencePieceModel(file.path, file.data),
    file_names=(
        "tokenizer.model",
        "sp.model",
        "spiece.model",
        "sentencepiece.bpe.model",
        "sentencepiece.model",
        "spm.model",
        "spm_char.model",
        "source.spm",
    ),
    records_roles=True,
)
