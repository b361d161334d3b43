"""Turn a GGUF vocabulary into a SentencePiece model that tokenizes as llama.cpp does."""

import numpy as np

from tokviz.formats.gguf.header import Header
from tokviz.formats.gguf.roles import Roles
from tokviz.formats.gguf.token_types import TokenType
from tokviz.formats.gguf.vocabulary import MARKER, PREFIX, Vocabulary
from tokviz.formats.sentencepiece.proto import ModelProto, ModelType


def model_proto(header: Header, vocabulary: Vocabulary, roles: Roles, unigram: bool) -> bytes:
    """Return the serialized model, Unigram or else BPE, in which each token keeps its GGUF id."""
    model = ModelProto()
    model.trainer_spec.model_type = ModelType.UNIGRAM if unigram else ModelType.BPE
    byte_fallback = not unigram and vocabulary.has_all_bytes
    model.trainer_spec.byte_fallback = byte_fallback
    model.normalizer_spec.add_dummy_prefix = adds_prefix(header, unigram)
    model.normalizer_spec.remove_extra_whitespaces = _removes_extra_spaces(header, unigram)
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
    if unknown is not None and (not byte_fallback or types[unknown] == TokenType.CONTROL):
        types[unknown] = TokenType.UNKNOWN
    else:  # The library insists on an unknown piece, though with byte fallback it never uses it.
        tokens, scores = [*tokens, "<no text reaches this>"], [*scores, 0.0]
        types.append(TokenType.UNKNOWN)
    add = model.pieces.add
    for token, score, kind in zip(tokens, scores, types, strict=True):
        add(piece=token, score=score, type=kind)
    data: bytes = model.SerializeToString()
    return data


def _piece_types(vocabulary: Vocabulary, byte_fallback: bool) -> list[int]:
    """Return the SentencePiece type of each token, by id.

    llama.cpp's model takes any token that it can spell, whatever its type in the file. So most
    tokens are normal, and those that the model must not produce are control pieces.
    """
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
    """Return whether llama.cpp puts a space marker before the text.

    When it merges spaces, it puts a marker before every word, the first too.
    """
    declared = header.get(f"{PREFIX}add_space_prefix", not unigram)
    return declared or _removes_extra_spaces(header, unigram)


def _removes_extra_spaces(header: Header, unigram: bool) -> bool:
    return unigram and header.get(f"{PREFIX}remove_extra_whitespaces", False)
