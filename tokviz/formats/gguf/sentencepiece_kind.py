"""The vocabularies that came from SentencePiece: `llama` (BPE by score) and `t5` (Unigram)."""

from functools import cache

import numpy as np
from sentencepiece import sentencepiece_model_pb2

from tokviz.core.backend import Backend, Card
from tokviz.core.layout import Fate, Layout, chain, end_to_end
from tokviz.core.piece import Kind, Piece
from tokviz.core.text import Ints
from tokviz.formats.gguf.header import Header
from tokviz.formats.gguf.partition import Partitioner
from tokviz.formats.gguf.roles import Roles
from tokviz.formats.gguf.token_types import TokenType
from tokviz.formats.gguf.vocabulary import MARKER, PREFIX, Added, Vocabulary
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.formats.sentencepiece_model import SentencePieceModel

_SPELLING = Spelling(False, byte_fallback=True, marker=MARKER, continuation="", word_end="")
_UNIGRAM, _BPE = 1, 2


class GgufSentencePiece(Backend):
    """Cuts out the added tokens, and gives each stretch between them to `inner`."""

    def __init__(self, header: Header, vocabulary: Vocabulary, roles: Roles, unigram: bool) -> None:
        self.vocabulary = vocabulary
        self.roles = roles
        # llama.cpp's Unigram puts a marker before every word when it merges spaces.
        squeezes = unigram and header.get(f"{PREFIX}remove_extra_whitespaces", False)
        self._prefixed = header.get(f"{PREFIX}add_space_prefix", not unigram) or squeezes
        self.inner = SentencePieceModel(header.path, self._model(header, unigram, squeezes))
        self._partitioner = Partitioner(vocabulary.added)
        self.card = Card(
            format="gguf",
            algorithm=self.inner.card.algorithm,
            vocab_size=len(vocabulary.tokens),
            specials=[self.known_piece(token.id) for token in vocabulary.added if token.special],
            byte_fallback=self.inner.card.byte_fallback,
        )

    def piece(self, id: int) -> Piece | None:
        return self.vocabulary.piece(id, _SPELLING)

    def find(self, spelling: str) -> int | None:
        return self.vocabulary.ids.get(spelling)

    def encode(self, text: str, specials: bool) -> Ints:
        return self.encode_batch([text], specials)[0]

    def encode_batch(self, texts: list[str], specials: bool) -> list[Ints]:
        cut = [self._partitioner.parts(text) for text in texts]
        plain = [part.data.decode() for parts in cut for part in parts if not part.token]
        encoded = iter(self.inner.encode_batch(plain, False) if plain else [])
        before, after = (
            np.array(ids if specials else [], np.int64)
            for ids in (self.roles.before, self.roles.after)
        )
        runs = ([[p.token.id] if p.token else next(encoded) for p in parts] for parts in cut)
        return [np.concatenate([before, *run, after]) for run in runs]

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        text = self.vocabulary.decode(ids, _SPELLING, keep_specials)
        typed = ids and self.vocabulary.types[ids[0]] == TokenType.USER_DEFINED
        return text.removeprefix(" ") if self._prefixed and not typed else text

    def lay_out(self, text: str, specials: bool) -> Layout:
        plain, added = cache(self.inner.lay_out), cache(self._lay_out_added)
        parts = [
            (offset, added(token) if token else plain(data.decode(), False))
            for offset, data, token in self._partitioner.parts(text)
        ]
        layout = chain(parts, len(text.encode()), between=Fate.DROPPED)
        before, after = (
            [self.known_piece(id).as_special() for id in ids if specials]
            for ids in (self.roles.before, self.roles.after)
        )
        return layout.surround(before, after)

    def _lay_out_added(self, token: Added) -> Layout:
        piece = self.known_piece(token.id)
        piece = piece.as_special() if piece.kind is Kind.UNKNOWN else piece
        return end_to_end([piece], np.array([0]), np.array([len(piece.surface)]))

    def _model(self, header: Header, unigram: bool, squeezes: bool) -> bytes:
        model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        model.trainer_spec.model_type = _UNIGRAM if unigram else _BPE
        byte_fallback = not unigram and self.vocabulary.has_all_bytes
        model.trainer_spec.byte_fallback = byte_fallback
        model.normalizer_spec.add_dummy_prefix = self._prefixed
        model.normalizer_spec.remove_extra_whitespaces = squeezes
        character_map = header.numbers(f"{PREFIX}precompiled_charsmap", whole=True)
        if unigram and character_map is not None:
            model.normalizer_spec.precompiled_charsmap = character_map.tobytes()

        tokens, scores = list(self.vocabulary.tokens), self.vocabulary.scores
        types = self._inner_types(byte_fallback)
        for id in set(range(len(tokens))).difference(self.vocabulary.ids.values()):
            tokens[id] = f"<no text reaches {id}>"
        unknown = self.roles.unknown
        if unknown is None and not byte_fallback:
            raise header.damaged(f"it has neither byte tokens nor {PREFIX}unknown_token_id")
        if unknown is not None and (not byte_fallback or types[unknown] == TokenType.CONTROL):
            types[unknown] = TokenType.UNKNOWN
        else:  # The library insists on one, though with byte fallback it never uses it.
            tokens, scores = [*tokens, "<no text reaches this>"], [*scores, 0.0]
            types.append(TokenType.UNKNOWN)
        add = model.pieces.add
        for token, score, kind in zip(tokens, scores, types, strict=True):
            add(piece=token, score=score, type=kind)
        data: bytes = model.SerializeToString()
        return data

    def _inner_types(self, byte_fallback: bool) -> list[int]:
        """llama.cpp's model takes any token that it can spell, whatever its type."""
        vocabulary = self.vocabulary
        types = np.full(len(vocabulary.tokens), TokenType.CONTROL)
        types[list(vocabulary.ids.values())] = TokenType.NORMAL
        for token in vocabulary.added:
            if MARKER not in token.content:  # With one, text that has a space can still spell it.
                types[token.id] = TokenType.CONTROL if token.special else TokenType.USER_DEFINED
        if byte_fallback:
            types[[vocabulary.ids[f"<0x{byte:02X}>"] for byte in range(256)]] = TokenType.BYTE
        listed: list[int] = types.tolist()
        return listed
