"""The protobuf message in a SentencePiece model file, as far as tokviz reads or writes it.

The sentencepiece package has generated classes for it, but they refuse to import with a protobuf
older than the one that generated them, and TensorFlow and gRPC hold protobuf back. Classes built
from the description below work with any version. A field that is not described is carried along
unread, so a model that is parsed and serialized again loses nothing.

>>> model = new_model()
>>> _ = model.pieces.add(piece="a")
>>> model.SerializeToString().hex(" ")  # Field 1 of 3 bytes, which holds field 1 of 1 byte: "a".
'0a 03 0a 01 61'
>>> PieceType(model.pieces[0].type), model.trainer_spec.unk_piece
(<PieceType.NORMAL: 1>, '<unk>')
"""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple


class PieceType(IntEnum):
    """What a piece is for. Only `NORMAL` pieces are learned from text."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class ModelType(IntEnum):
    """The algorithm that splits a text into pieces."""

    UNIGRAM = 1
    BPE = 2
    WORD = 3
    CHAR = 4


_ENUMS = (PieceType, ModelType)


class _Field(NamedTuple):
    """One field of a message. Its type and default are spelled as in a `.proto` file."""

    number: int
    name: str
    type: str
    default: str | None = None
    repeated: bool = False


_MESSAGES = {
    "ModelProto": [
        _Field(1, "pieces", "SentencePiece", repeated=True),
        _Field(2, "trainer_spec", "TrainerSpec"),
        _Field(3, "normalizer_spec", "NormalizerSpec"),
        _Field(5, "denormalizer_spec", "NormalizerSpec"),
    ],
    "SentencePiece": [
        _Field(1, "piece", "string"),
        _Field(2, "score", "float"),
        _Field(3, "type", "PieceType", default="NORMAL"),
    ],
    "TrainerSpec": [
        _Field(3, "model_type", "ModelType", default="UNIGRAM"),
        _Field(24, "treat_whitespace_as_suffix", "bool", default="false"),
        _Field(35, "byte_fallback", "bool", default="false"),
        _Field(44, "unk_surface", "string", default=" \N{DOUBLE QUESTION MARK} "),
        _Field(45, "unk_piece", "string", default="<unk>"),
        _Field(46, "bos_piece", "string", default="<s>"),
        _Field(47, "eos_piece", "string", default="</s>"),
        _Field(48, "pad_piece", "string", default="<pad>"),
    ],
    "NormalizerSpec": [
        _Field(2, "precompiled_charsmap", "bytes"),
        _Field(3, "add_dummy_prefix", "bool", default="true"),
        _Field(4, "remove_extra_whitespaces", "bool", default="true"),
        _Field(5, "escape_whitespaces", "bool", default="true"),
    ],
}


def new_model(**fields: Any) -> Any:
    """Return a `ModelProto` message."""
    return _model_class()(**fields)


@cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # Slow to import.

    file = descriptor_pb2.FileDescriptorProto(
        name="model.proto", package="sentencepiece", syntax="proto2"
    )
    for enum in _ENUMS:
        values = file.enum_type.add(name=enum.__name__).value
        for member in enum:
            values.add(name=member.name, number=member.value)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, key, type, default, repeated in fields:
            field = message.field.add(number=number, name=key, default_value=default)
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            if type.islower():
                field.type = field.Type.Value(f"TYPE_{type.upper()}")
            else:
                is_enum = any(type == enum.__name__ for enum in _ENUMS)
                field.type, field.type_name = (
                    field.TYPE_ENUM if is_enum else field.TYPE_MESSAGE,
                    type,
                )
    # sentencepiece and transformers register the same names in the default pool.
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("sentencepiece.ModelProto"))
