"""Texts on which the libraries' own offsets or flags mislead, with the right answers."""

import json

import pytest
import tokenizers

import tokviz
from tests import real, zoo
from tests.contract import check_contract, spans


def bare(name, text):
    return real.load(name).inspect(text, specials=False)


def from_zoo(name, tmp_path):
    return tokviz.load(zoo.build(name, tmp_path))


def edited(name, tmp_path, change):
    definition = json.loads(real.path(name).read_text(encoding="utf-8"))
    change(definition)
    (tmp_path / "tokenizer.json").write_text(json.dumps(definition))
    return tokviz.load(tmp_path)


@pytest.mark.slow
def test_tokens_that_split_a_character_each_get_their_own_bytes():
    assert bare("gpt2", "a😀").tokens == [
        (64, "a", b"a", 0, 1, "normal", True, False, False),
        (47249, "ðŁĺ", b"\xf0\x9f\x98", 1, 4, "normal", False, True, False),
        (222, "Ģ", b"\x80", 4, 5, "normal", True, True, False),
    ]


@pytest.mark.slow
def test_fallback_pieces_each_get_their_own_byte():
    result = bare("mistral", "🦙")
    assert spans(result) == [
        ("▁", 0, 0),
        *[(f"<0x{byte:02X}>", at, at + 1) for at, byte in enumerate("🦙".encode())],
    ]
    assert [token.kind for token in result.tokens] == ["normal", *["byte_fallback"] * 4]
    assert result.losses == []
    assert result.round_trip


@pytest.mark.slow
def test_roberta_spans_are_not_trimmed():
    result = real.load("roberta").inspect("a  b")
    assert spans(result) == [("<s>", 0, 0), ("a", 0, 1), ("Ġ", 1, 2), ("Ġb", 2, 4), ("</s>", 4, 4)]
    assert result.round_trip


@pytest.mark.slow
def test_spans_do_not_shift_after_a_missing_byte():
    result = bare("smollm2", "a\x04!b")
    assert spans(result) == [("a", 0, 1), ("!", 2, 3), ("b", 3, 4)]
    assert result.losses == [("dropped", 1, 2)]
    assert result.mismatch[:2] == (1, "line 1, column 2")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "t5-spm", "xlmr", "xlmr-spm"])
def test_spans_do_not_shift_after_a_deleted_first_character(name):
    result = bare(name, "\x01the cat")
    assert spans(result) == [("▁the", 1, 4), ("▁cat", 4, 8)]
    assert result.losses == [("dropped", 0, 1)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "t5-spm"])
def test_an_expansion_shares_its_span(name):
    result = bare(name, "½")
    assert spans(result) == [("▁1", 0, 2), ("<unk>", 0, 2), ("2", 0, 2)]
    assert result.losses == [("unknown", 0, 2)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "t5-spm"])
def test_an_unknown_shows_its_stored_piece_and_covers_its_text(name):
    result = bare(name, "a日本b")
    assert [t[:6] for t in result.tokens if t.kind == "unknown"] == [
        (2, "<unk>", b"", 1, 7, "unknown")
    ]
    assert result.losses == [("unknown", 1, 7)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["xlmr", "xlmr-spm"])
def test_a_composed_letter_covers_its_accents(name):
    result = bare(name, "Vie\u0323\u0302t")
    assert result.tokens[-1].end == 8
    assert result.losses == [("rewritten", 2, 7)]


@pytest.mark.slow
def test_the_two_files_of_one_directory_differ():
    assert spans(bare("xlmr-spm", "Vie\u0323\u0302t")) == [("▁Việt", 0, 8)]
    assert bare("xlmr", "Vie\u0323\u0302t").decoded == "Viẹt"
    assert [token.kind for token in bare("t5", "a</s>b").tokens].count("special") == 1
    assert "special" not in [token.kind for token in bare("t5-spm", "a</s>b").tokens]
    assert [token.piece for token in bare("smollm2", "a  1").tokens] == ["a", "ĠĠ", "1"]


@pytest.mark.slow
def test_bert_reports_each_change_and_no_other():
    result = bare("bert", "Cats  中\x00\nxyzzy")
    assert spans(result) == [
        *[("cats", 0, 4), ("中", 6, 9)],
        *[("x", 11, 12), ("##y", 12, 13), ("##zzy", 13, 16)],
    ]
    assert result.tokens[-1].bytes == b"zzy"
    assert result.losses == [
        *[("rewritten", 0, 1), ("separator", 4, 6)],
        *[("dropped", 9, 10), ("separator", 10, 11)],
    ]


@pytest.mark.slow
def test_a_typed_special_is_special_and_not_inserted():
    result = bare("gpt2", "!<|endoftext|>")
    assert [(t.kind, t.bytes, t.start, t.end) for t in result.tokens] == [
        ("normal", b"!", 0, 1),
        ("special", b"", 1, 14),
    ]
    assert result.round_trip


@pytest.mark.slow
def test_a_typed_unknown_token_loses_nothing():
    result = bare("bert", "[UNK]🦙")
    assert [(t.id, t.kind) for t in result.tokens] == [(100, "special"), (100, "unknown")]
    assert result.losses == [("unknown", 5, 9)]


@pytest.mark.slow
def test_swallowed_white_space_is_a_loss():
    result = bare("roberta", "a  <mask>")
    assert spans(result) == [("a", 0, 1), ("<mask>", 3, 9)]
    assert result.losses == [("dropped", 1, 3)]


@pytest.mark.slow
def test_added_is_not_special_and_a_piece_can_be_empty():
    whisper = real.load("whisper")
    assert [(t.kind, t.bytes) for t in bare("whisper", "<|0.00|><|en|>").tokens] == [
        ("added", b"<|0.00|>"),
        ("special", b""),
    ]
    assert (whisper.piece(50256), whisper.piece_bytes(50256)) == ("", b"")


@pytest.mark.slow
def test_user_defined_pieces_match_and_control_pieces_do_not():
    result = bare("mistral-v3", "[REFERENCE_DOC_0][INST]")
    assert [t[3:6] for t in result.tokens if t.kind != "normal"] == [(0, 17, "added")]
    assert result.losses == []


@pytest.mark.slow
def test_an_added_token_is_plain_text_and_its_id_can_also_be_a_byte(tmp_path):
    native = tokenizers.Tokenizer.from_file(str(real.path("gpt2")))
    native.add_tokens(["é", "Ġx y"])
    native.save(str(tmp_path / "tokenizer.json"))
    result = tokviz.load(tmp_path).inspect("éĠx y鬱")
    assert [token.bytes for token in result.tokens[:3]] == ["é".encode(), "Ġx y".encode(), b"\xe9"]
    assert result.tokens[0].id == result.tokens[2].id
    assert result.losses == []


@pytest.mark.slow
def test_renumbered_added_tokens_have_the_native_ids(tmp_path):
    def add_far_id(definition):
        definition["added_tokens"].append({**definition["added_tokens"][0], "id": 60000})
        definition["added_tokens"][-1]["content"] = "<far>"

    assert edited("gpt2", tmp_path, add_far_id).inspect("\x00<far>").ids == [188, 50257]


def test_ids_can_have_holes(tmp_path):
    model = tokenizers.models.WordLevel({"?": 0, "a": 7}, unk_token="?")
    tokenizers.Tokenizer(model).save(str(tmp_path / "tokenizer.json"))
    tokenizer = tokviz.load(tmp_path)
    assert (tokenizer.inspect("a").ids, tokenizer.vocab_size) == ([7], 2)
    with pytest.raises(ValueError, match="no id 1"):
        tokenizer.piece(1)


@pytest.mark.slow
def test_both_spellings_of_merges_agree(tmp_path):
    def as_pairs(definition):
        definition["model"]["merges"] = [m.split(" ") for m in definition["model"]["merges"]]

    text = "She gazed out."
    assert edited("gpt2", tmp_path, as_pairs).inspect(text).tokens == bare("gpt2", text).tokens


@pytest.mark.slow
def test_dropout_is_switched_off_with_a_notice(tmp_path):
    tokenizer = edited("gpt2", tmp_path, lambda d: d["model"].update(dropout=0.9))
    text = "Tokenizers everywhere"
    assert tokenizer.encode(text) == tokenizer.inspect(text).ids == bare("gpt2", text).ids
    assert "dropout" in tokenizer.inspect(text).notices[0]


@pytest.mark.parametrize(
    ("name", "kept", "lost"), [("cut-right", (0, 11), (11, 19)), ("cut-left", (7, 19), (0, 7))]
)
def test_stored_truncation_is_a_loss(name, kept, lost, tmp_path):
    result = from_zoo(name, tmp_path).inspect("a " * 9 + "a")
    real_tokens = [token for token in result.tokens if not token.inserted]
    assert (real_tokens[0].start, real_tokens[-1].end) == kept
    assert result.losses == [("truncated", *lost)]
    assert (len(result.tokens), result.counts.special) == (12, 6)


def test_word_splitting_loses_the_spacing(tmp_path):
    result = from_zoo("word-split-bytes", tmp_path).inspect("a  a\na")
    assert spans(result) == [("Ġa", 0, 1), ("Ġa", 3, 4), ("Ġa", 5, 6)]
    assert result.losses == [("separator", 1, 3), ("separator", 4, 5)]


def test_removed_text_is_not_mistaken_for_the_word_after_it(tmp_path):
    result = from_zoo("removing", tmp_path).inspect("aba")
    assert (spans(result), result.losses) == ([("a", 2, 3)], [("dropped", 0, 2)])


@pytest.mark.slow
def test_a_literal_marker_is_rewritten_but_a_space_is_not(tmp_path):
    for tokenizer in (from_zoo("llama", tmp_path), real.load("mistral")):
        assert tokenizer.inspect("a b▁c").losses == [("rewritten", 3, 6)]


def test_a_word_end_suffix_stands_for_nothing(tmp_path):
    token = from_zoo("word-end", tmp_path).inspect("the").tokens[0]
    assert (token.piece, token.bytes) == ("the</w>", b"the")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "mistral"])
def test_a_lone_surrogate_is_replaced_with_a_notice(name):
    result = bare(name, "a\nb\ud83dc")
    assert result.text == "a\nb\ufffdc"
    assert "U+D83D at character 3 (line 2, column 2)" in result.notices[-1]
    check_contract(result)
    with pytest.warns(UnicodeWarning, match="surrogate"):
        assert real.load(name).encode("a\nb\ud83dc") == result.ids


@pytest.mark.slow
def test_a_panic_in_the_library_is_a_plain_error(tmp_path):
    truncation = {"max_length": 2, "stride": 5, "strategy": "LongestFirst", "direction": "Right"}
    with pytest.raises(ValueError, match="tokenizer.json"):  # noqa: RUF043
        edited("gpt2", tmp_path, lambda d: d.update(truncation=truncation)).inspect("a b c d e f g")
