"""What all of llama.cpp's tokenizers do around their model: added tokens, BOS, EOS and decoding."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tokviz.formats.gguf.partition import Part, Partitioner
from tokviz.formats.gguf.roles import Ends
from tokviz.formats.gguf.token_types import MATCHED_WHOLE
from tokviz.formats.gguf.vocabulary import Vocabulary
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.model.definition import TEXT_SLOT, Definition, PreToken, PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import (
    ByteStatus,
    TokenSpans,
    end_to_end,
    index_pieces_with_added,
    join_spans,
    reorder_runs,
    spans_in_words,
)
from tokviz.model.text import Ints, byte_offsets


class Reconstruction(Backend):
    """Cuts out the added tokens, and gives the *plain* text between them to a subclass's model."""

    original_keys: Mapping[int, bytes] = {}
    """By id, the `content_key` of a piece in the tokenizer that this one was converted from."""

    def __init__(
        self,
        path: Path,
        vocabulary: Vocabulary,
        ends: Ends,
        algorithm: str,
        spelling: Spelling,
        prefixed: bool,
        unknown_ids: Collection[int],
    ) -> None:
        """`prefixed` says whether the model puts a space before each plain text."""
        self.path, self.vocabulary, self.ends = path, vocabulary, ends
        self._spelling, self._prefixed, self._unknown_ids = spelling, prefixed, unknown_ids
        self._partitioner = Partitioner(vocabulary.added)
        specials = {token.id for token in vocabulary.added if token.special}.union(unknown_ids)
        self.info = TokenizerInfo(
            format="gguf",
            algorithm=algorithm,
            vocab_size=len(vocabulary.tokens),
            specials=[self.piece_or_placeholder(id) for id in sorted(specials)],
            byte_fallback=spelling.byte_fallback,
            byte_level=spelling.byte_level,
        )

    @abstractmethod
    def _encode_plain(self, texts: list[str]) -> EncodedBatch:
        """Return the model's ids for texts that hold no added token, and are not empty."""

    @abstractmethod
    def _plain_spans(self, text: str) -> TokenSpans:
        """Return the spans of the tokens that `_encode_plain` gives."""

    @abstractmethod
    def _plain_words(self, text: str) -> PreTokenized:
        """Return the pre-tokens of a plain text, with the ids that `_encode_plain` gives."""

    @abstractmethod
    def _describe(self) -> Definition:
        """Return the definition, but for the added tokens, the template and the token types."""

    @abstractmethod
    def _rebuilt(
        self, definition: Definition, vocabulary: Vocabulary, ends: Ends
    ) -> "Reconstruction":
        """Return a tokenizer of this kind that follows an altered definition."""

    @property
    @abstractmethod
    def approximation(self) -> Backend:
        """The same file as the tokenizers or sentencepiece library runs it by its own rules.

        `convert` writes that, and snapshots before version 3 hold its ids.
        """

    def piece(self, id: int) -> Piece | None:
        if not 0 <= id < len(self.vocabulary.tokens):
            return None
        piece = self.vocabulary.piece(id, self._spelling)
        return (
            Piece(id, piece.spelling, kind=PieceKind.UNKNOWN) if id in self._unknown_ids else piece
        )

    def find(self, spelling: str) -> int | None:
        return self.vocabulary.ids.get(spelling)

    def content_key(self, piece: Piece) -> bytes:
        return self.original_keys.get(piece.id) or super().content_key(piece)

    def encode(self, text: str, specials: bool) -> Ints:
        return self.encode_batch([text], specials).ids

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        before, after = ([Part(0, "", id) for id in ids if specials] for ids in self.ends)
        rows = [[*before, *self._parts(text), *after] for text in texts]
        ids, counts = self._encode_parts([part for row in rows for part in row])
        edges = np.append(0, np.cumsum(counts))[np.cumsum([0, *map(len, rows)])]
        return EncodedBatch(ids, np.diff(edges))

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return self.vocabulary.decode(ids, self._spelling, keep_specials, self._prefixed)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        before, after = (
            [self.piece_or_placeholder(id).as_special() for id in ids if specials]
            for ids in self.ends
        )
        return self._spans(text, self._parts(text)).surround(before, after)

    def pre_tokenize(self, text: str) -> PreTokenized:
        normalized: list[str] = []
        words: list[PreToken] = []
        for _, part, id in self._parts(text):
            if id is None:
                plain = self._plain_words(part)
            else:
                is_added = self.vocabulary.types[id] in MATCHED_WHOLE
                plain = PreTokenized(part, [PreToken(part.encode(), is_added, part, [id])])
            normalized.append(plain.normalized)
            words += plain.words
        return PreTokenized("".join(normalized), words)

    @cached_property
    def definition(self) -> Definition:
        described, tokens = self._describe(), self.vocabulary.tokens
        before, after = (
            [self.piece_or_placeholder(id).spelling for id in ids] for ids in self.ends
        )
        template = {"type": "Template", "tokens": [*before, TEXT_SLOT, *after]}
        # A tokenizer.json's steps go with its flags, two of which llama.cpp lacks.
        unused: dict[str, Any] = {"single_word": False, "normalized": False}
        unused = {} if described.family == "gguf-sentencepiece" else unused
        added = {
            tokens[token.id]: {k: v for k, v in vars(token).items() if k != "content"} | unused
            for token in self.vocabulary.added
        }
        return replace(
            described,
            steps={**described.steps, Stage.POST_PROCESSOR: [template] if before or after else []},
            added=added,
            token_types=self.vocabulary.type_names,
            build=self._build,
        )

    def _build(self, definition: Definition) -> Backend:
        vocabulary, ends = Vocabulary.of(definition), Ends([], [])
        for step in definition.steps_of(Stage.POST_PROCESSOR):
            ids = [vocabulary.ids.get(token, len(vocabulary.tokens)) for token in step["tokens"]]
            at = step["tokens"].index(TEXT_SLOT)
            ends = Ends(ids[:at], ids[at + 1 :])
        built = self._rebuilt(definition, vocabulary, ends)
        built.definition = replace(definition, build=built._build)
        return built

    def _parts(self, text: str) -> list[Part]:
        return self._partitioner.parts(text)

    def _encode_parts(self, parts: list[Part]) -> EncodedBatch:
        """Return the ids of each part."""
        texts = [part.text for part in parts if part.id is None]
        plain = self._encode_plain(texts) if texts else EncodedBatch.of([])
        if len(texts) == len(parts):
            return plain
        is_plain = np.array([part.id is None for part in parts])
        counts = np.ones(len(parts), np.int64)
        counts[is_plain] = plain.lengths
        ids, from_model = np.empty(counts.sum(), np.int64), np.repeat(is_plain, counts)
        ids[from_model] = plain.ids
        ids[~from_model] = [part.id for part in parts if part.id is not None]
        return EncodedBatch(ids, counts)

    def _spans(self, text: str, parts: list[Part]) -> TokenSpans:
        size = len(text.encode())
        starts: Ints = np.array([part.start for part in parts], np.int64)
        starts = byte_offsets(text)[starts] if starts.any() else starts
        # A byte-level model has quicker ways for one long text.
        is_worth_trying = self._spelling.byte_fallback or (self.info.byte_level and len(parts) > 1)
        if parts and is_worth_trying and (spans := self._spans_end_to_end(parts, starts, size)):
            return spans
        plain, whole = cache(self._plain_spans), cache(self._whole_spans)
        found = [plain(part.text) if part.id is None else whole(part.id) for part in parts]
        if len(found) == 1 and len(found[0].status) == size:
            return found[0]
        return join_spans([*zip(starts.tolist(), found, strict=True)], size, ByteStatus.DROPPED)

    def _spans_end_to_end(self, parts: list[Part], starts: Ints, size: int) -> TokenSpans | None:
        """Lay all parts' tokens end to end at once, or return None unless they spell the parts."""
        ids, counts = self._encode_parts(parts)
        is_whole = np.array([part.id is not None for part in parts])
        pieces, index = index_pieces_with_added(ids, np.repeat(is_whole, counts), self._as_matched)
        sizes = np.array([len(piece.surface) for piece in pieces], np.int64)
        table = np.frombuffer(b"".join(piece.surface for piece in pieces), np.uint8)
        prefix = " " * self._prefixed
        text = "".join(prefix + part.text if part.id is None else part.text for part in parts)
        if not sizes.all() or table[reorder_runs(sizes, index)].tobytes() != text.encode():
            return None
        lengths = sizes[index]
        lengths[(np.cumsum(counts) - counts)[~is_whole]] -= len(prefix)
        return spans_in_words(pieces, index, lengths, counts, starts, size)

    def _whole_spans(self, id: int) -> TokenSpans:
        piece = self._as_matched(id, is_whole=True)
        return end_to_end([piece], np.array([0]), np.array([len(piece.surface)]))

    def _as_matched(self, id: int, is_whole: bool) -> Piece:
        """Return an id's piece as it was cut out of the text, or else as the model made it."""
        piece = self.piece_or_placeholder(id)
        if is_whole:
            return piece.as_special() if piece.kind is PieceKind.UNKNOWN else piece
        if piece.kind in (PieceKind.SPECIAL, PieceKind.ADDED):  # As `▁<PRE>` is, of " <PRE>".
            return self._spelling.piece(id, piece.spelling)
        return piece
