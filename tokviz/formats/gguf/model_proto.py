"""A vocabulary as the SentencePiece model that behaves like llama.cpp."""

import numpy as np
from sentencepiece import sentencepiece_model_pb2

from tokviz.formats.gguf.header import Header
from tokviz.formats.gguf.roles import Roles
from tokviz.formats.gguf.token_types import TokenType
from tokviz.formats.gguf.vocabulary import MARKER, PREFIX, Vocabulary

_UNIGRAM, _BPE = 1, 2


def model_proto(header: Header, vocabulary: Vocabulary, roles: Roles, unigram: bool) -> bytes:
    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    model.trainer_spec.model_type = _UNIGRAM if unigram else _BPE
    byte_fallback = not unigram and vocabulary.has_all_bytes
    model.trainer_spec.byte_fallback = byte_fallback
    model.normalizer_spec.add_dummy_prefix = adds_prefix(header, unigram)
    model.normalizer_spec.remove_extra_whitespaces = _squeezes(header, unigram)
    character_map = header.numbers(f"{PREFIX}precompiled_charsmap", whole=True)
    if unigram and character_map is not None:
        model.normalizer_spec.precompiled_charsmap = character_map.tobytes()

    tokens, scores = list(vocabulary.tokens), vocabulary.scores
    types = _types(vocabulary, byte_fallback)
    for id in set(range(len(tokens))).difference(vocabulary.ids.values()):
        tokens[id] = f"<no text reaches {id}>"
    unknown = roles.unknown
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


def _types(vocabulary: Vocabulary, byte_fallback: bool) -> list[int]:
    """llama.cpp's model takes any token that it can spell, whatever its type."""
    types = np.full(len(vocabulary.tokens), TokenType.CONTROL)
    types[list(vocabulary.ids.values())] = TokenType.NORMAL
    for token in vocabulary.added:
        if MARKER not in token.content:  # With one, text that has a space can still spell it.
            types[token.id] = TokenType.CONTROL if token.special else TokenType.USER_DEFINED
    if byte_fallback:
        types[[vocabulary.ids[f"<0x{byte:02X}>"] for byte in range(256)]] = TokenType.BYTE
    listed: list[int] = types.tolist()
    return listed


def adds_prefix(header: Header, unigram: bool) -> bool:
    # When it merges spaces, llama.cpp puts a marker before every word, the first too.
    return header.get(f"{PREFIX}add_space_prefix", not unigram) or _squeezes(header, unigram)


def _squeezes(header: Header, unigram: bool) -> bool:
    return unigram and header.get(f"{PREFIX}remove_extra_whitespaces", False)
