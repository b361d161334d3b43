"""The vocabularies that came from SentencePiece: `llama` (BPE by score) and `t5` (Unigram)."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from tokviz.formats.gguf.header import Header
from tokviz.formats.gguf.model_proto import adds_prefix, model_proto
from tokviz.formats.gguf.partition import Part, Partitioner
from tokviz.formats.gguf.roles import Roles
from tokviz.formats.gguf.vocabulary import MARKER, Vocabulary
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.model.definition import TEXT_SLOT, Definition, PreToken, PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, covered, end_to_end, index_pieces, join_spans
from tokviz.model.text import Ints

_SPELLING = Spelling(False, byte_fallback=True, marker=MARKER, continuation="", word_end="")


class GgufSentencePiece(Backend):
    """Cuts out the added tokens, and gives each stretch between them to `inner`."""

    def __init__(self, header: Header, vocabulary: Vocabulary, roles: Roles, unigram: bool) -> None:
        self.vocabulary = vocabulary
        self.roles = roles
        self.inner = SentencePieceModel(
            header.path, model_proto(header, vocabulary, roles, unigram)
        )
        self._prefixed = adds_prefix(header, unigram)
        self._partitioner = Partitioner(vocabulary.added)
        self.info = TokenizerInfo(
            format="gguf",
            algorithm=self.inner.info.algorithm,
            vocab_size=len(vocabulary.tokens),
            specials=[
                self.piece_or_placeholder(token.id) for token in vocabulary.added if token.special
            ],
            byte_fallback=self.inner.info.byte_fallback,
        )

    def piece(self, id: int) -> Piece | None:
        return self.vocabulary.piece(id, _SPELLING)

    def find(self, spelling: str) -> int | None:
        return self.vocabulary.ids.get(spelling)

    def encode(self, text: str, specials: bool) -> Ints:
        return self.encode_batch([text], specials).ids

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        runs = self._ids_by_part([self._partitioner.parts(text) for text in texts])
        before, after = (
            np.array(ids if specials else [], np.int64)
            for ids in (self.roles.before, self.roles.after)
        )
        return EncodedBatch.of([np.concatenate([before, *run, after]).tolist() for run in runs])

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return self.vocabulary.decode(ids, _SPELLING, keep_specials, self._prefixed)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        parts, size = self._partitioner.parts(text), len(text.encode())
        lossless = self.info.byte_fallback and MARKER in self.vocabulary.ids
        if parts and lossless and MARKER not in text:
            spans = self._spans_end_to_end(parts, size)
        else:
            plain, added = cache(self.inner.encode_with_spans), cache(self._added_spans)
            placed = [
                (offset, added(token.id) if token else plain(data.decode(), False))
                for offset, data, token in parts
            ]
            spans = join_spans(placed, size, between=ByteStatus.DROPPED)
        before, after = (
            [self.piece_or_placeholder(id).as_special() for id in ids if specials]
            for ids in (self.roles.before, self.roles.after)
        )
        return spans.surround(before, after)

    def pre_tokenize(self, text: str) -> PreTokenized:
        words: list[PreToken] = []
        for _, data, token in self._partitioner.parts(text):
            if token:
                words.append(PreToken(data, True, token.content, [token.id]))
            else:
                words += self.inner.pre_tokenize(data.decode()).words
        return PreTokenized(b"".join(word.data for word in words).decode(), words)

    @cached_property
    def definition(self) -> Definition:
        inner, tokens = self.inner.definition, self.vocabulary.tokens
        before, after = (
            [tokens[id] for id in ids] for ids in (self.roles.before, self.roles.after)
        )
        template = {"type": "Template", "tokens": [*before, TEXT_SLOT, *after]}
        added = {
            token.content: {key: value for key, value in vars(token).items() if key != "content"}
            for token in self.vocabulary.added
        }
        steps = {**inner.steps, Stage.POST_PROCESSOR: [template] if before or after else []}
        return replace(inner, family="gguf-sentencepiece", steps=steps, added=added, build=None)

    def _spans_end_to_end(self, parts: list[Part], size: int) -> TokenSpans:
        """Lay all parts' tokens end to end at once, for a text with nothing lost or rewritten."""
        [runs] = self._ids_by_part([parts])
        counts = np.array([len(run) for run in runs])
        typed = np.array([part.token is not None for part in parts])
        pieces, index = index_pieces(
            np.concatenate(runs) * 2 + np.repeat(typed, counts),
            lambda key: (self._typed_piece if key % 2 else self.inner.piece_or_placeholder)(
                key // 2
            ),
        )
        lengths = np.array([len(piece.surface) for piece in pieces], np.int64)[index]
        first = np.cumsum(counts) - counts
        lengths[first[~typed]] -= self._prefixed
        start = np.cumsum(lengths) - lengths
        start += np.repeat([part.offset for part in parts] - start[first], counts)
        status = np.where(
            covered(start, start + lengths, size), ByteStatus.KEPT, ByteStatus.DROPPED
        )
        return TokenSpans(pieces, index, start, start + lengths, status.astype(np.uint8))

    def _added_spans(self, id: int) -> TokenSpans:
        piece = self._typed_piece(id)
        return end_to_end([piece], np.array([0]), np.array([len(piece.surface)]))

    def _typed_piece(self, id: int) -> Piece:
        piece = self.piece_or_placeholder(id)
        return piece.as_special() if piece.kind is PieceKind.UNKNOWN else piece

    def _ids_by_part(self, texts: list[list[Part]]) -> list[list[Ints]]:
        """Return the ids of each part of each text."""
        plain = [part.data.decode() for parts in texts for part in parts if not part.token]
        encoded = iter(self.inner.encode_batch(plain, False).split() if plain else [])
        return [
            [np.array([part.token.id]) if part.token else next(encoded) for part in parts]
            for parts in texts
        ]
