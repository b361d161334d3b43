"""The families that users train themselves, on examples small enough to check by hand."""

import json
import shutil

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import tokviz
from tests import real
from tests.contract import spans
from tokviz.building.training.small import train_small_bpe
from tokviz.runtime.resources import DEMOS


def from_json(tmp_path, **definition):
    path = tmp_path / "any name.data"
    path.write_text(json.dumps(definition))
    return tokviz.load(path)


def characters(tmp_path, itos, **more):
    stoi = {spelling: id for id, spelling in enumerate(itos)}
    return from_json(tmp_path, **{"type": "char", "itos": itos, "stoi": stoi, **more})


@pytest.mark.parametrize("flavor", ["unigram", "bpe", "pa"])
def test_flavors_add_bos_and_eos_on_request_and_skip_them_in_decoding(flavor):
    tokenizer = tokviz.load(f"demo:{flavor}")
    ids = tokenizer.encode("Hi  🦙\n")
    assert tokenizer.name == f"{flavor}_demo"
    assert [tokenizer.piece(id) for id in range(4)] == ["<unk>", "<bos>", "<eos>", "<pad>"]
    assert tokenizer.encode("Hi  🦙\n", bos=True, eos=True) == [1, *ids, 2]
    assert tokenizer.decode([1, *ids, 0, 2, 3]) == "Hi  🦙\n"


@pytest.mark.slow
def test_plain_entries_0_to_3_are_special_only_in_a_flavor_directory(tmp_path):
    pieces = ["<unk>", "<bos>", "<eos>", "<pad>", "Ġ", "a"]
    native = Tokenizer(models.BPE({piece: id for id, piece in enumerate(pieces)}, []))
    native.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    native.decoder = decoders.ByteLevel()
    native.post_processor = processors.TemplateProcessing("<bos> $A", special_tokens=[("<bos>", 1)])
    native.save(str(tmp_path / "tokenizer.json"))
    assert tokviz.load(tmp_path).decode([1, 5]) == "<bos>a"

    (tmp_path / "meta.json").write_text('{"flavor": "PA", "condition": "starved", "seed": 1}')
    tokenizer = tokviz.load(tmp_path)
    assert (tokenizer.name, tokenizer.decode([0, 1, 5, 2, 3])) == ("pa_starved", "a")
    assert tokenizer.encode("a") == [5]
    assert [t.kind for t in tokenizer.inspect_ids([0, 1, 2, 3]).tokens] == ["special"] * 4
    assert real.load("gpt2").decode([0, 1]) == '!"'


def test_a_flavor_directory_without_its_model_names_the_file(tmp_path):
    shutil.copy(DEMOS / "unigram" / "meta.json", tmp_path)
    with pytest.raises(ValueError, match=r"sp\.model: missing"):
        tokviz.load(tmp_path)


def test_characters_match_specials_in_stored_order_and_drop_the_unknown(tmp_path):
    tokenizer = characters(tmp_path, ["ա", "<", "<a", "<a>"], special_tokens=["<a>", "<a"])
    result = tokenizer.inspect("ա?<a><a<")
    assert spans(result) == [("ա", 0, 2), ("<a>", 3, 6), ("<a", 6, 8), ("<", 8, 9)]
    assert result.losses == [("dropped", 2, 3)]
    assert tokenizer.decode(result.ids) == "ա<a><a<"


def test_characters_need_no_specials(tmp_path):
    assert characters(tmp_path, ["\n", "a"]).encode("a\nb") == [1, 0]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"special_tokens": [""]}, "empty special"),
        ({"special_tokens": ["<x>"]}, "'<x>' has no id"),
        ({"stoi": {"a": 1}}, "gives 'a' the id 1"),
        ({"stoi": None}, '"stoi" must map'),
    ],
)
def test_a_bad_character_vocabulary(more, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        characters(tmp_path, ["a", ""], **more)


def test_code_points_count_from_one_and_cut_at_max_len(tmp_path):
    tokenizer = from_json(tmp_path, type="codepoint", id_to_char=["a", "é"])
    result = tokenizer.inspect("é😀aa", max_len=3)
    assert (result.ids, tokenizer.vocab_size) == ([2, 0, 1], 3)
    assert result.losses == [("unknown", 2, 6), ("truncated", 7, 8)]
    assert tokenizer.decode([2, 1, 0, 0]) == "éa"


@pytest.mark.parametrize("entries", [["a", "a"], ["<pad>", "a"], [1], ["\ud800"]])
def test_a_bad_code_point_vocabulary(entries, tmp_path):
    with pytest.raises(ValueError, match="id_to_char"):
        from_json(tmp_path, type="codepoint", id_to_char=entries)


def test_the_small_bpe_merges_across_a_gap_and_keeps_half_a_character(tmp_path):
    train_small_bpe(["ab ab é"], 2048, tmp_path)
    tokenizer = tokviz.load(tmp_path)
    gap, half = tokenizer.inspect("aXb"), tokenizer.inspect("ü")
    assert (spans(gap), gap.losses) == ([("Ġab", 0, 3)], [("dropped", 1, 2)])
    assert (half.tokens[-1].bytes[-1:], half.tokens[-1].partial) == (b"\xc3", True)
    assert half.losses == [("dropped", 1, 2)]
