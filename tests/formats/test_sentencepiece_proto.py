"""tokviz's description of `ModelProto` agrees with the classes that sentencepiece generates."""

import subprocess
import sys
from pathlib import Path

import pytest
from sentencepiece import sentencepiece_model_pb2 as generated

from tokviz.formats.sentencepiece.proto import new_model

MODEL = Path(__file__).parents[2] / "tokviz" / "demos" / "unigram" / "sp.model"


def field_pairs(described, reference):
    """Each described field, at any depth, with the generated field of the same name."""
    for field in described.fields:
        expected = reference.fields_by_name[field.name]
        yield pytest.param(field, expected, id=field.full_name)
        if field.message_type:
            yield from field_pairs(field.message_type, expected.message_type)


def facts(field):
    values = field.enum_type.values if field.enum_type else []
    enum = {value.name: value.number for value in values}
    return field.number, field.type, field.is_repeated, field.default_value, enum


@pytest.mark.parametrize(
    ("field", "expected"), [*field_pairs(new_model().DESCRIPTOR, generated.ModelProto.DESCRIPTOR)]
)
def test_a_field_has_the_generated_number_type_and_default(field, expected):
    assert facts(field) == facts(expected)


def test_an_edit_keeps_the_fields_that_are_not_described():
    edited = new_model().FromString(MODEL.read_bytes())
    expected = generated.ModelProto.FromString(MODEL.read_bytes())
    assert expected.trainer_spec.HasField("vocab_size")
    assert not hasattr(edited.trainer_spec, "vocab_size")
    for model in (edited, expected):
        model.pieces.add(piece="<new>", type=4)
        model.trainer_spec.unk_surface = "?"
    assert generated.ModelProto.FromString(edited.SerializeToString()) == expected


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_it_can_be_imported_beside_the_generated_classes(order):
    modules = ["tokviz.formats.sentencepiece.proto", "sentencepiece.sentencepiece_model_pb2"]
    subprocess.run([sys.executable, "-c", f"import {', '.join(modules[::order])}"], check=True)
