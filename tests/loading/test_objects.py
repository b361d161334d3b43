"""Tokenizers that are in memory, against the objects' own ids."""

import gc

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, normalizers

import tokviz
from tests import byte_level, folders, real
from tests.building.written import TEXTS
from tests.scale import thorough


def native_tokenizer():
    return Tokenizer.from_str(folders._tokenizer_json("byte-level"))


def test_a_tokenizers_object_is_taken_as_it_is_at_that_moment():
    native = native_tokenizer()
    before = tokviz.load(native)
    assert tokviz.diff(before, native).verdict == "identical"
    native.add_tokens(["total"])
    (cause,) = tokviz.diff(before, native).causes
    assert cause.stage == "added_tokens"
    assert cause.new_ids == native.encode(cause.witness).ids != before.encode(cause.witness)
    assert tokviz.show([native], text=TEXTS[0]).results[0].ids == native.encode(TEXTS[0]).ids


def test_a_sentencepiece_processor():
    model = folders.sentencepiece_model("llama")
    processor = SentencePieceProcessor(model_proto=model)
    assert tokviz.load(processor).encode_batch(TEXTS) == processor.encode(TEXTS)
    with_bos = SentencePieceProcessor(model_proto=model, add_bos=True)
    assert "add_bos" in tokviz.show(with_bos, text="a").results[0].notices[0]


def test_a_tiktoken_encoding_needs_no_assumption():
    encoding = byte_level.ENGLISH.encoding()
    text = f"the xyz{byte_level.END}"
    (result,) = tokviz.show(encoding, text=text).results
    assert (result.ids, result.notices) == (encoding.encode(text, allowed_special="all"), [])


def test_its_files_go_with_the_tokenizer():
    folder = (tokenizer := tokviz.load(native_tokenizer()))._handle.spec.path
    assert folder.is_dir()
    del tokenizer
    gc.collect()
    assert not folder.exists()


@pytest.mark.parametrize("value", [5, None, [[]], b"bytes", {"a": 1}.values()])
def test_anything_else_is_refused(value):
    with pytest.raises(ValueError, match="is no tokenizer"):
        tokviz.show(value, text="a")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert", thorough("t5"), thorough("smollm2")])
@pytest.mark.usefixtures("fewer_probes")
def test_transformers_before_and_after_add_tokens(name, tmp_path):
    native = real.auto_tokenizer(real.abridged(name))
    native("a b c d e", truncation=True, max_length=4)  # This stays in its backend.
    before = tokviz.load(native)
    assert native.backend_tokenizer.truncation
    assert before.encode_batch(TEXTS) == native(TEXTS).input_ids
    native.add_tokens(["tokviz"])
    result = tokviz.diff(before, native, allow_new_tokens=True)
    assert (result.verdict, result.passed) == ("different", True)
    assert result.causes[0].new_ids == native(result.causes[0].witness).input_ids
    assert tokviz.edit(native, tmp_path / "out", add_special="<x>").new_tokens[0].id == len(native)


@pytest.mark.slow
def test_a_pipeline_that_was_changed_in_memory_counts_in_a_chat():
    native = real.auto_tokenizer(real.directory(real.HUB["smollm2"][0]))
    native.backend_tokenizer.normalizer = normalizers.Lowercase()
    messages = [{"role": "user", "content": "HELLO"}]
    expected = native.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert tokviz.chat(native, messages=messages).to_dict()["results"][0]["ids"] == expected


@pytest.mark.slow
def test_a_python_class_is_run_itself():
    from transformers import ByT5Tokenizer

    before = tokviz.load(native := ByT5Tokenizer())
    native.add_tokens(["total"])
    assert tokviz.load(native).encode_batch(TEXTS) == native(TEXTS).input_ids
    assert tokviz.diff(before, native, text=TEXTS[0]).verdict == "different"
