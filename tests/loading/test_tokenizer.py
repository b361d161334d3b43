import re
import subprocess
import sys
import tracemalloc
import unicodedata

import pytest
from hypothesis import given

import tokviz
from tests import real
from tests.contract import check_accounting, spans, texts
from tokviz.loading.ids import parse_ids
from tokviz.runtime import limits

BYTES = tokviz.load("bytes")


@pytest.mark.slow
def test_pieces():
    gpt2, mistral = real.load("gpt2"), real.load("mistral")
    assert (gpt2.name, gpt2.vocab_size) == ("gpt2", 50257)
    assert (gpt2.piece(262), gpt2.piece_bytes(262), gpt2.is_byte_piece(262)) == (
        "Ġthe",
        b" the",
        False,
    )
    assert (mistral.piece(13), mistral.piece_bytes(13), mistral.is_byte_piece(13)) == (
        "<0x0A>",
        b"\n",
        True,
    )
    assert not mistral.is_byte_piece(mistral.encode("xq")[-1])


@pytest.mark.slow
@pytest.mark.parametrize("id", [-1, 50257, 2**40, 2**70])
def test_an_id_outside_the_vocabulary_is_refused(id):
    gpt2 = real.load("gpt2")
    for call in (gpt2.piece, lambda id: gpt2.decode([id]), lambda id: gpt2.inspect_ids([id])):
        with pytest.raises(ValueError, match=f"no id {id}"):
            call(id)


@pytest.mark.slow
def test_bos_and_eos_are_added_once():
    roberta = real.load("roberta")
    assert roberta.encode("a", bos=True, eos=True) == [0, 102, 2]
    assert roberta.encode("a", eos=True, specials=False) == [102, 2]
    assert real.load("mistral").encode_batch(["", "a"], bos=True) == [[1], [1, 264]]
    assert real.load("gpt2").inspect("a", eos=True).tokens[-1][:5] == (
        50256,
        "<|endoftext|>",
        b"",
        1,
        1,
    )
    with pytest.raises(ValueError, match="bytes has no BOS"):
        BYTES.encode("a", bos=True)


@pytest.mark.slow
def test_a_config_file_names_the_eos():
    assert tokviz.load("hf:HuggingFaceTB/SmolLM2-135M-Instruct").encode("", eos=True) == [2]


@pytest.mark.slow
@pytest.mark.parametrize("text", ["", "é😀"])
def test_tensors(text):
    import torch

    tensor = BYTES.encode_tensor(text)
    assert (tensor.dtype, tensor.ndim, tensor.tolist()) == (torch.int64, 1, list(text.encode()))
    assert BYTES.decode(tensor) == BYTES.decode(iter(tensor)) == text


@pytest.mark.slow
def test_a_tensor_of_bytes_costs_about_its_own_size():
    BYTES.encode_tensor("")  # Imports torch, which must not count.
    text = "a" * 5_000_000
    tracemalloc.start()
    BYTES.encode_tensor(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * 8 * len(text)


@pytest.mark.slow
@pytest.mark.parametrize("ids", [[[1]], 1])
def test_tensors_of_other_shapes_are_refused(ids):
    import torch

    with pytest.raises(ValueError, match="Expected"):
        BYTES.decode(torch.tensor(ids))


@pytest.mark.parametrize("ids", [[[1]], [1.5], "1"])
def test_other_shapes_are_refused(ids):
    with pytest.raises(ValueError, match="Expected"):
        BYTES.decode(ids)


def test_broken_utf8_is_replaced():
    assert BYTES.decode([97, 0xC3]) == "a\ufffd"
    result = BYTES.inspect_ids([97, 0xC3, 98, 0xC3, 0xA9])
    assert [token[3:5] for token in result.tokens] == [(0, 1), (1, 4), (4, 5), (5, 6), (6, 7)]
    assert result.losses == [("rewritten", 1, 4)]


@pytest.mark.slow
def test_ids_get_spans_in_their_decoded_text():
    result = real.load("bert").inspect_ids([101, 7592, 2015, 2088])
    assert result.decoded == "[CLS] hellos world"
    assert spans(result) == [("[CLS]", 0, 5), ("hello", 6, 11), ("##s", 11, 12), ("world", 13, 18)]
    assert "other ids" in real.load("gpt2").inspect_ids([83, 258]).notices[-1]


@pytest.mark.parametrize(
    "pasted",
    [
        *["1 2 3", "[1, 2, 3]", "1,2,3,", "1;2;3", "\ufeff1\r\n2\r\n\r\n3", "(1,\t2, 3)"],
        *["tensor([[1, 2, 3]], device='cuda:0')", "array([1, 2, 3], dtype=int32)"],
        "[np.int64(1), np.int64(2), np.int64(3)]",
        '{"count": 3, "max_model_len": 8192, "tokens": [1, 2, 3], "token_strs": null}',
        '{"tokens": [{"id": 1, "piece": "["}, {"id": 2, "piece": [9]}, {"id": 3, "piece": "]"}]}',
        '[{"id": 1, "text": "a"}, {"id": 2, "text": "b"}, {"id": 3, "text": "c"}]',
        "{'input_ids': tensor([[1, 2, 3]]), 'token_type_ids': tensor([[0, 0, 0]])}",
    ],
)
def test_ids_as_people_paste_them(pasted):
    assert parse_ids(pasted) == [1, 2, 3]


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        *[("1 x", "'x'"), ("1.5", "1.5"), ("[1, ..., 2]", "shortened"), ("[[1],[2]]", "several")],
        *[('{"ids": [1]}\n{"ids": [2]}', "several"), ('{"input_ids": [[1], [2]]}', "several")],
        *[('{"tokens": ["a"]}', "not an id"), ('{"tokens": [1, "a"]}', "not an id")],
    ],
)
def test_what_is_not_a_list_of_ids(pasted, cause):
    with pytest.raises(ValueError, match=cause):
        parse_ids(pasted)


@given(texts)
def test_preparations_follow_their_definition(text):
    match = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    no_punctuation = " ".join(re.sub(r"[^\w\s]", " ", match).split())
    for name, expected in (("match", match), ("match-nopunct", no_punctuation)):
        result = BYTES.inspect(text, preprocess=name)
        assert bytes(result.ids).decode() == expected
        check_accounting(result)


def test_a_preparation_shows_in_the_original_text():
    result = BYTES.inspect(" Aﬁ,b!", preprocess="match-nopunct")
    assert spans(result) == [("a", 1, 2), ("f", 2, 5), ("i", 2, 5), (" ", 5, 6), ("b", 6, 7)]
    assert result.losses == [("dropped", 0, 1), ("rewritten", 1, 6), ("dropped", 7, 8)]


def test_too_long_a_text_is_refused():
    with pytest.raises(ValueError, match="limit of 20 MB"):
        BYTES.inspect("a" * (limits.TEXT_BYTES + 1))


@pytest.mark.slow
@pytest.mark.parametrize("text", ["", "a😀"])
def test_the_frame_has_the_json_fields(text):
    result = real.load("gpt2").inspect(text)
    assert result.to_frame().to_dict("records") == result.to_dict()["tokens"]


def test_start_up_imports_stay_light():
    code = (
        "import sys, tokviz.cli.main; light = set(sys.modules); import tokviz.ui.app;"
        "print(light & {'pandas', 'streamlit', 'altair', 'huggingface_hub'},"
        "set(sys.modules) & {'torch', 'pandas', 'altair'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set() set()\n"
