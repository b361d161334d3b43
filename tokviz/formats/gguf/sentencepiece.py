"""BPE by the scores of pieces: the tokenizer model `llama`. The sentencepiece library runs it."""

import base64
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tokviz.formats.gguf.missing_symbols import MissingSymbols
from tokviz.formats.gguf.reconstruction import Reconstruction
from tokviz.formats.gguf.roles import Ends
from tokviz.formats.gguf.vocabulary import MARKER, NO_TEXT, Vocabulary
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.formats.sentencepiece import definitions
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.formats.sentencepiece.proto import ModelType, PieceType, new_model
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import Definition, PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import TokenSpans
from tokviz.runtime.errors import TokvizError

_SPELLING = Spelling(byte_fallback=True, marker=MARKER)


class Settings(NamedTuple):
    """What a vocabulary that came from SentencePiece needs besides its tokens."""

    model_type: ModelType
    unknown: int | None
    adds_prefix: bool
    merges_spaces: bool = False
    character_map: bytes = b""


class GgufSentencePiece(Reconstruction):
    def __init__(self, path: Path, vocabulary: Vocabulary, ends: Ends, settings: Settings) -> None:
        self._settings = settings
        algorithm = definitions.ALGORITHMS[settings.model_type]
        unknown = {t.id for t in vocabulary.added if vocabulary.types[t.id] == PieceType.UNKNOWN}
        # When llama.cpp merges spaces, it puts a marker before every word, the first too.
        prefixed = settings.adds_prefix or settings.merges_spaces
        super().__init__(path, vocabulary, ends, algorithm, _SPELLING, prefixed, unknown)
        self._byte_ids = _byte_ids(vocabulary) if settings.model_type == ModelType.BPE else {}
        self.info = replace(self.info, byte_fallback=len(self._byte_ids) == 256)
        if settings.unknown is None and not self.info.byte_fallback:
            raise TokvizError(
                f"{path}: a damaged GGUF file: it has neither byte tokens nor an unknown token. "
                "Download or convert the model again."
            )

    @cached_property
    def inner(self) -> SentencePieceModel:
        """The sentencepiece library's model of the plain text, with the file's ids."""
        return SentencePieceModel(self.path, self._proto().SerializeToString())

    @property
    def approximation(self) -> Backend:
        return self

    def _encode_plain(self, texts: list[str]) -> EncodedBatch:
        return self._model.encode(texts)

    def _plain_spans(self, text: str) -> TokenSpans:
        return self._model.spans(text)

    def _plain_words(self, text: str) -> PreTokenized:
        return self._model.words(text)

    def _describe(self) -> Definition:
        found, size = definitions.read(self._proto()), len(self.vocabulary.tokens)
        ids = {p: id for p, id in found.ids.items() if id < size or p.startswith(NO_TEXT)}
        scores = {piece: found.scores[piece] for piece in ids}
        return replace(found, family="gguf-sentencepiece", ids=ids, scores=scores)

    def _rebuilt(self, definition: Definition, vocabulary: Vocabulary, ends: Ends) -> Self:
        (normalizer,), (model,) = (definition.steps[s] for s in (Stage.NORMALIZER, Stage.MODEL))
        settings = Settings(
            self._settings.model_type,
            vocabulary.ids.get(model["unk_token"], self._settings.unknown),
            normalizer["add_dummy_prefix"],
            normalizer["remove_extra_whitespaces"],
            base64.b64decode(normalizer["precompiled_charsmap"]),
        )
        return type(self)(self.path, vocabulary, ends, settings)

    @cached_property
    def _model(self) -> MissingSymbols:
        def unknown(_: str) -> list[Piece]:
            id = self._settings.unknown or 0
            return [Piece(id, self.piece_or_placeholder(id).spelling, kind=PieceKind.UNKNOWN)]

        return MissingSymbols(self.inner, len(self.vocabulary.tokens), unknown)

    def _proto(self) -> Any:
        """Return a SentencePiece model that tokenizes as llama.cpp does."""
        vocabulary, settings, model = self.vocabulary, self._settings, new_model()
        model.trainer_spec.model_type = settings.model_type
        model.trainer_spec.byte_fallback = bool(self._byte_ids)
        model.normalizer_spec.add_dummy_prefix = self._prefixed
        model.normalizer_spec.remove_extra_whitespaces = settings.merges_spaces
        model.normalizer_spec.precompiled_charsmap = settings.character_map

        tokens, types = list(vocabulary.tokens), _piece_types(vocabulary)
        # A token that no text can reach, such as a duplicate, only keeps its id occupied.
        for id in set(range(len(tokens))).difference(vocabulary.ids.values()):
            tokens[id] = f"{NO_TEXT}{id}>"
        for byte in range(256) if self._byte_ids else ():
            if (id := self._byte_ids.get(byte, len(tokens))) == len(tokens):
                tokens, types = [*tokens, ""], [*types, 0]
            tokens[id], types[id] = f"<0x{byte:02X}>", PieceType.BYTE
        unknown = settings.unknown
        is_unigram = settings.model_type == ModelType.UNIGRAM
        if unknown is not None and (is_unigram or types[unknown] == PieceType.CONTROL):
            types[unknown] = PieceType.UNKNOWN
        else:  # The library insists on an unknown piece that no text spells.
            tokens, types = [*tokens, f"{NO_TEXT}this>"], [*types, PieceType.UNKNOWN]
        scores = vocabulary.scores + [0.0] * (len(tokens) - len(vocabulary.scores))
        add = model.pieces.add
        for token, score, kind in zip(tokens, scores, types, strict=True):
            add(piece=token, score=score, type=kind)
        return model


def _byte_ids(vocabulary: Vocabulary) -> dict[int, int]:
    """Return the id for each byte that has a token: `<0xNN>`, or else the bare byte."""
    found = ((byte, vocabulary.ids.get(f"<0x{byte:02X}>")) for byte in range(256))
    return vocabulary.bare_bytes | {byte: id for byte, id in found if id is not None}


def _piece_types(vocabulary: Vocabulary) -> list[int]:
    """Return the SentencePiece type of each token, by id.

    llama.cpp's model takes any token that it can spell, whatever its type in the file. So most
    tokens are normal, and those that the model must not produce are control pieces.
    """
    types = np.full(len(vocabulary.tokens), PieceType.CONTROL)
    types[list(vocabulary.ids.values())] = PieceType.NORMAL
    for token in vocabulary.added:
        if MARKER not in token.content:  # With one, text that has a space can still spell it.
            types[token.id] = PieceType.CONTROL if token.special else PieceType.USER_DEFINED
    listed: list[int] = types.tolist()
    return listed
