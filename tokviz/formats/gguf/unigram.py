"""Unigram: the tokenizer model `t5`.

llama.cpp adds up scores in double precision, as the tokenizers library does and sentencepiece does
not, so the former finds the best segmentation. The latter applies the character map.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, models

from tokviz.formats.gguf.header import readable
from tokviz.formats.gguf.roles import Ends
from tokviz.formats.gguf.sentencepiece import GgufSentencePiece, Settings
from tokviz.formats.gguf.vocabulary import MARKER, NO_TEXT, Vocabulary
from tokviz.formats.sentencepiece.proto import PieceType, new_model
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import PreToken, PreTokenized
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, end_to_end, index_pieces
from tokviz.offsets.alignment import Alignment, Edit
from tokviz.offsets.tracing import trace
from tokviz.runtime.errors import native_errors

_UNKNOWN_PENALTY = 10
_CHOSEN_TYPES = (PieceType.NORMAL, PieceType.USER_DEFINED, PieceType.UNUSED)
_EXTRA_SPACES = re.compile(r"\A +| +\Z|(?<= ) +")
_BROKEN = "\U0010ffff"
"""Stands for bytes that are no character. It is in no vocabulary."""


class GgufUnigram(GgufSentencePiece):
    def __init__(self, path: Path, vocabulary: Vocabulary, ends: Ends, settings: Settings) -> None:
        super().__init__(path, vocabulary, ends, settings)
        self._character_map = _character_map(path, settings.character_map)
        stored = vocabulary.stored_types
        kept = [
            t.content.encode() for t in vocabulary.added if stored[t.id] == PieceType.USER_DEFINED
        ]
        self._kept_prefixes = {token[:end] for token in kept for end in range(1, len(token) + 1)}
        first_bytes = b"".join(sorted({re.escape(token[:1]) for token in kept}))
        self._kept_start = re.compile(b"[" + first_bytes + b"]") if kept else None

    @cached_property
    def approximation(self) -> Backend:
        return GgufSentencePiece(self.path, self.vocabulary, self.ends, self._settings)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        """Keep the first space of a text that has nothing else, since that got no prefix."""
        text = super().decode(ids, keep_specials)
        if text.strip(" ") or self._settings.unknown in ids:
            return text
        return self.vocabulary.decode(ids, self._spelling, keep_specials, prefixed=False)

    def _encode_plain(self, texts: list[str]) -> EncodedBatch:
        marked = [self._normalize(text).replace(" ", MARKER) for text in texts]
        return EncodedBatch.of([found.ids for found in self._library.encode_batch_fast(marked)])

    def _plain_words(self, text: str) -> PreTokenized:
        marked = self._normalize(text).replace(" ", MARKER)
        normalized, ids = marked.replace(MARKER, " "), self._encode_plain([text]).ids.tolist()
        whole = PreToken(normalized.encode(), False, marked, ids)
        return PreTokenized(normalized, [whole] if normalized else [])

    def _plain_spans(self, text: str) -> TokenSpans:
        mapped = trace(text, [self._map_characters])
        spaced = self._fix_spaces(mapped.text)
        edits = [*self._space_edits(mapped.text, spaced)]
        alignment = mapped.then(
            Alignment.from_edits(mapped.text, spaced.replace(MARKER, " "), edits)
        )
        (found,) = self._library.encode_batch([spaced.replace(" ", MARKER)])
        ids = np.array(found.ids, np.int64)
        pieces, index = index_pieces(ids, self._chosen_piece)
        lengths = np.array([len(piece.bytes) for piece in pieces], np.int64)[index]
        is_unknown = ids == self._settings.unknown
        if is_unknown.any():  # The library spells an unknown token as its text.
            spelled = found.tokens
            texts = (spelled[place] for place in np.flatnonzero(is_unknown))
            lengths[is_unknown] = [len(text.replace(MARKER, " ").encode()) for text in texts]
        spans = end_to_end(pieces, index, lengths)
        spans.status[np.repeat(is_unknown, lengths)] = ByteStatus.UNKNOWN
        return alignment.project(spans)

    def _spans_end_to_end(self, *_: object) -> None:
        """Decline: nearly every text is rewritten, so trying would only encode it twice."""

    def _chosen_piece(self, id: int) -> Piece:
        token = readable(self.vocabulary.tokens[id])
        if id == self._settings.unknown:
            return Piece(id, token, kind=PieceKind.UNKNOWN)
        return Piece(id, token, token.replace(MARKER, " ").encode())

    def _normalize(self, text: str) -> str:
        return self._fix_spaces(self._map_characters(text))

    def _fix_spaces(self, text: str) -> str:
        if self._settings.merges_spaces:
            text = " ".join(filter(None, text.split(" ")))
        return f" {text}" if self._prefixed and text.strip(" ") else text

    def _space_edits(self, text: str, spaced: str) -> Iterator[Edit]:
        """Yield the edits by which `_fix_spaces` made `spaced` of the text."""
        if self._prefixed and spaced.strip(" "):
            yield 0, 0, 1
        if self._settings.merges_spaces:
            yield from ((*extra.span(), 0) for extra in _EXTRA_SPACES.finditer(text))

    def _map_characters(self, text: str) -> str:
        """Apply the character map, but not where a user-defined token begins.

        llama.cpp copies as many bytes as fit such a token, even part of a character. Each further
        byte of that character then becomes U+FFFD, and the first of those is lost as unknown.
        """
        data, done, parts = text.encode() if self._kept_start else b"", 0, []
        while self._kept_start and (found := self._kept_start.search(data, done)):
            start, end = found.span()
            while end < len(data) and data[start : end + 1] in self._kept_prefixes:
                end += 1
            parts.append(self._character_map.normalize(data[done:start].decode()))
            parts.append(data[start:end].decode(errors="ignore"))
            done = end
            while done < len(data) and data[done] & 0xC0 == 0x80:
                parts.append(_BROKEN if done == end else "\ufffd")
                done += 1
        rest: str = self._character_map.normalize(data[done:].decode() if done else text)
        return "".join(parts) + rest

    @cached_property
    def _library(self) -> Tokenizer:
        """The model. It scores unknown text by its lowest score, which must be a normal token's."""
        vocabulary = self.vocabulary
        stored, scores = np.array(vocabulary.stored_types), np.array(vocabulary.scores)
        is_user_defined = (stored == PieceType.USER_DEFINED) | (
            np.array(vocabulary.types) == PieceType.USER_DEFINED
        )
        lowest = np.float32(scores[stored == PieceType.NORMAL].min(initial=0))
        unknown_score = float(lowest - np.float32(_UNKNOWN_PENALTY))
        scores[is_user_defined] = 0
        # A token that loses to unknown characters is never chosen, as is true of [PAD32100].
        lengths = np.array([len(token) for token in vocabulary.tokens])
        can_win = np.isin(stored, _CHOSEN_TYPES) & (
            (scores >= lengths * unknown_score) | (lengths == 1)
        )
        is_reached = np.zeros(len(stored), bool)
        is_reached[[*vocabulary.ids.values()]] = True
        table = [*zip(vocabulary.tokens, scores.tolist(), strict=True)]
        for id in np.flatnonzero(~(can_win & is_reached)).tolist():
            table[id] = f"{NO_TEXT}{id}>", unknown_score + _UNKNOWN_PENALTY
        with native_errors(f"{self.path}: a damaged GGUF file"):
            return Tokenizer(models.Unigram(table, self._settings.unknown, False))


def _character_map(path: Path, data: bytes) -> SentencePieceProcessor:
    """Return a processor whose `normalize` applies the map, and leaves spaces as they are."""
    model = new_model()
    model.pieces.add(piece="<unk>", type=PieceType.UNKNOWN)
    model.pieces.add(piece="a")
    spec = model.normalizer_spec
    spec.add_dummy_prefix = spec.remove_extra_whitespaces = spec.escape_whitespaces = False
    spec.precompiled_charsmap = data
    with native_errors(f"{path}: its character map is damaged", "Convert the model again."):
        return SentencePieceProcessor(model_proto=model.SerializeToString())
