"""The vocabularies that came from SentencePiece: `llama` (BPE by score) and `t5` (Unigram)."""

from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from tokviz.formats.gguf.header import Header
from tokviz.formats.gguf.partition import Part, Partitioner
from tokviz.formats.gguf.roles import Roles
from tokviz.formats.gguf.vocabulary import MARKER, PREFIX, Vocabulary
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.formats.sentencepiece.proto import ModelProto, ModelType, PieceType
from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.model.definition import TEXT_SLOT, Definition, PreToken, PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import (
    ByteStatus,
    TokenSpans,
    end_to_end,
    index_pieces_with_added,
    join_spans,
    spans_in_words,
)
from tokviz.model.text import Ints

_SPELLING = Spelling(byte_fallback=True, marker=MARKER)


class GgufSentencePiece(Backend):
    """Cuts out the added tokens, and gives each stretch between them to `inner`."""

    def __init__(self, header: Header, vocabulary: Vocabulary, roles: Roles, unigram: bool) -> None:
        self.vocabulary = vocabulary
        self._ends = roles.before, roles.after
        model = _model_proto(header, vocabulary, roles, unigram)
        self.inner = SentencePieceModel(header.path, model.SerializeToString())
        self._prefixed: bool = model.normalizer_spec.add_dummy_prefix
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
        before, after = (np.array(ids if specials else [], np.int64) for ids in self._ends)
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
            for ids in self._ends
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
        before, after = ([tokens[id] for id in ids] for ids in self._ends)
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
        ids, is_added = np.concatenate(runs), np.repeat(typed, counts)
        pieces, index = index_pieces_with_added(ids, is_added, self._piece_as_matched)
        lengths = np.array([len(piece.surface) for piece in pieces], np.int64)[index]
        lengths[(np.cumsum(counts) - counts)[~typed]] -= self._prefixed
        offsets = np.array([part.offset for part in parts])
        return spans_in_words(pieces, index, lengths, counts, offsets, size)

    def _added_spans(self, id: int) -> TokenSpans:
        piece = self._piece_as_matched(id, matched_as_added=True)
        return end_to_end([piece], np.array([0]), np.array([len(piece.surface)]))

    def _piece_as_matched(self, id: int, matched_as_added: bool) -> Piece:
        if not matched_as_added:
            return self.inner.piece_or_placeholder(id)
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


def _model_proto(header: Header, vocabulary: Vocabulary, roles: Roles, unigram: bool) -> Any:
    """Return a SentencePiece model that tokenizes as llama.cpp does, with the GGUF file's ids."""
    model = ModelProto()
    model.trainer_spec.model_type = ModelType.UNIGRAM if unigram else ModelType.BPE
    byte_fallback = not unigram and vocabulary.has_all_bytes
    model.trainer_spec.byte_fallback = byte_fallback
    adds_prefix = header.get(f"{PREFIX}add_space_prefix", not unigram)
    merges_spaces = unigram and header.get(f"{PREFIX}remove_extra_whitespaces", False)
    # When llama.cpp merges spaces, it puts a marker before every word, the first too.
    model.normalizer_spec.add_dummy_prefix = adds_prefix or merges_spaces
    model.normalizer_spec.remove_extra_whitespaces = merges_spaces
    character_map = header.numbers(f"{PREFIX}precompiled_charsmap", whole=True)
    if unigram and character_map is not None:
        model.normalizer_spec.precompiled_charsmap = character_map.tobytes()

    tokens, scores = list(vocabulary.tokens), vocabulary.scores
    types = _piece_types(vocabulary, byte_fallback)
    # A token that no text can reach, such as a duplicate, only keeps its id occupied.
    for id in set(range(len(tokens))).difference(vocabulary.ids.values()):
        tokens[id] = f"<no text reaches {id}>"
    unknown = roles.unknown
    if unknown is None and not byte_fallback:
        raise header.damaged(f"it has neither byte tokens nor {PREFIX}unknown_token_id")
    if unknown is not None and (not byte_fallback or types[unknown] == PieceType.CONTROL):
        types[unknown] = PieceType.UNKNOWN
    else:  # The library insists on an unknown piece, though with byte fallback it never uses it.
        tokens, scores = [*tokens, "<no text reaches this>"], [*scores, 0.0]
        types.append(PieceType.UNKNOWN)
    add = model.pieces.add
    for token, score, kind in zip(tokens, scores, types, strict=True):
        add(piece=token, score=score, type=kind)
    return model


def _piece_types(vocabulary: Vocabulary, byte_fallback: bool) -> list[int]:
    """Return the SentencePiece type of each token, by id.

    llama.cpp's model takes any token that it can spell, whatever its type in the file. So most
    tokens are normal, and those that the model must not produce are control pieces.
    """
    types = np.full(len(vocabulary.tokens), PieceType.CONTROL)
    types[list(vocabulary.ids.values())] = PieceType.NORMAL
    for token in vocabulary.added:
        if MARKER not in token.content:  # With one, text that has a space can still spell it.
            types[token.id] = PieceType.CONTROL if token.special else PieceType.USER_DEFINED
    if byte_fallback:
        types[[vocabulary.ids[f"<0x{byte:02X}>"] for byte in range(256)]] = PieceType.BYTE
    listed: list[int] = types.tolist()
    return listed
