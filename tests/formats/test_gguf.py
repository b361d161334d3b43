"""GGUF vocabularies: llama.cpp's ids, and every byte accounted for."""

import os
import struct

import pytest
import tokenizers
from hypothesis import example, given
from hypothesis import strategies as st

import tokviz
from tests import gguf_files, real, slow
from tests.contract import TRAPS, check_accounting, check_contract, spans, texts
from tests.gguf_files import CONTROL, NORMAL, UNKNOWN, small_bpe, small_sentencepiece, write
from tests.scale import few_examples
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.gguf.backend import RECONSTRUCTION, open_gguf
from tokviz.formats.gguf.header import read_header

PUBLISHED = ["bert-bge", "deepseek-coder", "falcon", "gpt-2", "llama-spm", "starcoder"]
KINDS = {
    **{name: lambda name=name: gguf_files.TINY[name] for name in gguf_files.TINY},
    "smollm2": lambda: gguf_files.converted_bpe("smollm2", "smollm"),
    "every-pair": lambda: {**gguf_files.merging_everything(TRAPS), "pre": "deepseek-llm"},
    "gemma4": lambda: {**gguf_files.merging_everything(TRAPS, False), "model": "gemma4"},
    "bert": gguf_files.converted_bert,
    "mistral": lambda: gguf_files.converted_sentencepiece("mistral-v3"),
    "phi-3": lambda: {**small_sentencepiece(user_defined=["  ", "<|user|>", "é"]), "name": "Phi3"},
    "t5": lambda: gguf_files.converted_sentencepiece("t5-spm"),
}


@pytest.fixture
def load(tmp_path):
    def load(fields, assume=None, **changes):
        return tokviz.load(write(tmp_path / "model.gguf", **fields | changes), assume=assume)

    return load


@pytest.fixture(scope="module", params=slow.params(KINDS, quick=[*gguf_files.TINY, "phi-3"]))
def any_kind(request, tmp_path_factory):
    return tokviz.load(write(tmp_path_factory.mktemp("gguf") / "a", **KINDS[request.param]()))


def pieces(tokenizer, text, specials=False):
    return [tokenizer.piece(id) for id in tokenizer.encode(text, specials=specials)]


def losses(result):
    return [(loss.kind, loss.start, loss.end) for loss in result.losses]


def check_published(tokenizer, stem):
    inputs = stem.with_suffix(".gguf.inp").read_bytes().decode()
    cases = inputs.split("\n__ggml_vocab_test__\n")[:-1]
    lines = stem.with_suffix(".gguf.out").read_text().splitlines()
    expected = [[*map(int, line.split())] for line in lines]
    assert len(cases) == 46
    assert tokenizer.encode_batch(cases, specials=False) == expected
    for text, ids in zip(cases, expected, strict=True):
        result = tokenizer.inspect(text, specials=False)
        assert result.ids == ids
        check_contract(result)


@pytest.mark.parametrize("name", PUBLISHED)
def test_llama_cpps_own_cases(outside_data, name):
    file = outside_data / "llama-cpp-vocabs" / f"ggml-vocab-{name}.gguf"
    check_published(tokviz.load(file), file)


def test_llama_cpps_cases_for_a_converted_roberta(outside_data, load):
    tokenizer = load(gguf_files.converted_bpe("roberta", "roberta-bpe"))
    check_published(tokenizer, outside_data / "llama-cpp-vocabs" / "ggml-vocab-roberta-bpe.gguf")


@few_examples
@given(text=texts, specials=st.booleans())
@example(text="", specials=True)
@example(text="".join(TRAPS), specials=True)
@example(text=" ".join(TRAPS).replace("▁", ""), specials=False)
@example(text="\u0301a", specials=False)
def test_exact_spans(any_kind, text, specials):
    result = any_kind.inspect(text, specials=specials)
    assert result.ids == any_kind.encode(text, specials=specials)
    check_contract(result)
    check_accounting(any_kind.inspect_ids(result.ids[::-1]))


def test_it_is_labelled_a_reconstruction(any_kind):
    result = any_kind.inspect("a")
    assert result.format == "gguf"
    assert RECONSTRUCTION in result.notices


@pytest.mark.slow
def test_a_conversion_gives_the_ids_of_its_original(load):
    text = "Héllo, wörld!  It's 2024.\n\tunaffable 中文"
    for name, fields in [("bert", KINDS["bert"]()), ("smollm2", KINDS["smollm2"]())]:
        native = tokenizers.Tokenizer.from_file(str(real.path(name)))
        assert load(fields).encode(text) == native.encode(text).ids


@pytest.mark.slow
def test_wordpiece_keeps_the_stored_spellings(load):
    bert = load(KINDS["bert"]())
    result = bert.inspect("Hello hellos")
    assert spans(result) == [
        *[("[CLS]", 0, 0), ("▁hello", 0, 5), ("▁hello", 5, 11), ("s", 11, 12), ("[SEP]", 12, 12)]
    ]
    assert result.decoded == "hello hellos"


def test_wordpiece_is_never_cased(load):
    """Build 9222 does not know the key."""
    cased = load(gguf_files.TINY["wordpiece"], **{"normalizer.lowercase": False})
    assert pieces(cased, "Á") == ["▁a"]
    assert any("lowercase" in notice for notice in cased.inspect("").notices)


@pytest.mark.parametrize(("pre", "warning"), [("new-2031", "UNKNOWN"), (None, "MISSING")])
def test_a_pre_tokenizer_is_never_guessed_quietly(load, pre, warning):
    fields = small_bpe(["1 2"]) | {"pre": pre}
    guessed, chosen = load(fields), load(fields, assume={"pre-tokenizer": "qwen2"})
    assert (pieces(guessed, "12"), pieces(chosen, "12")) == (["12"], ["1", "2"])
    for tokenizer, used in [(guessed, "'default'"), (chosen, "'qwen2'")]:
        [notice] = [n for n in tokenizer.inspect("").notices if n.startswith(warning)]
        assert used in notice
        assert (pre or "none") in notice


def test_a_known_pre_tokenizer_needs_no_assumption(tmp_path):
    assume = Assumptions()
    assert open_gguf(write(tmp_path / "a", **small_bpe()), assume).info.notices == [RECONSTRUCTION]
    assert assume.made == []


def test_a_setting_that_is_not_followed_gets_a_notice(load):
    tokenizer = load(small_sentencepiece(), **{"metaspace.prepend_scheme": "first"})
    assert any("prepend_scheme" in notice for notice in tokenizer.inspect("").notices)


def test_llama_3_takes_a_known_word_whole_and_adds_bos(load):
    fields = small_bpe(normal=["cab"])
    assert pieces(load(fields), "cab", specials=True) == ["c", "ab"]
    assert pieces(load(fields, pre="llama-bpe"), "cab", specials=True) == ["<s>", "cab"]
    changed = load(fields, pre="llama-bpe", add_bos_token=False, add_eos_token=True)
    assert pieces(changed, "cab", specials=True) == ["cab", "</s>"]


def test_user_defined_tokens_are_plain_text(load):
    result = load(small_bpe(user_defined=["  ", "    "])).inspect("a       b")
    assert spans(result) == [("a", 0, 1), ("    ", 1, 5), ("  ", 5, 7), ("Ġ", 7, 8), ("b", 8, 9)]
    assert result.tokens[1].kind == "added"
    assert result.round_trip


def test_merges_stop_at_a_byte_that_the_vocabulary_lacks(load):
    fields = small_bpe()
    fields["tokens"][fields["tokens"].index("x")] = "<unused>"
    result = load(fields).inspect("axb")
    assert spans(result) == [("a", 0, 1), ("b", 2, 3)]
    assert losses(result) == [("dropped", 1, 2)]


def test_the_first_of_equal_merges_counts(load):
    assert pieces(load(small_bpe(["a b", "b c", "a b"])), "abc") == ["ab", "c"]


def test_a_merge_can_start_like_a_version_line(load):
    merges = ["# v", "#v e", "#ve r", "#ver s", "#vers i", "#versi o", "#versio n", "#version s"]
    assert pieces(load(small_bpe(merges), pre="qwen2"), "#versions") == ["#versions"]


@pytest.mark.parametrize("merge", ["a c", "xy z", "nospace", "", "a b c", "abc abc", b"\xff a"])
def test_an_odd_merge_is_harmless(load, merge, capfd):
    result = load(small_bpe(), merges=["a b", merge, "ab c"]).inspect("abc")
    assert spans(result) == [("abc", 0, 3)]
    assert "panicked" not in capfd.readouterr().err


def test_a_merge_outside_the_vocabulary_applies(load):
    tokenizer = load(small_bpe(["b c"], normal=["xyz"]), merges=["a b", "b c", "x y", "xy z"])
    assert spans(tokenizer.inspect("abc")) == [("a", 0, 1), ("b", 1, 2), ("c", 2, 3)]
    assert pieces(tokenizer, "xyz") == ["xyz"]


@pytest.mark.parametrize("fields", [small_bpe(), small_sentencepiece()], ids=["bpe", "spm"])
def test_odd_tokens_keep_their_ids(load, fields):
    size = len(fields["tokens"])
    tokens = [*fields["tokens"], "", b"\xff\xfe", "xx\0y", "b"]
    tokenizer = load(fields, tokens=tokens, token_type=None, scores=None)
    assert tokenizer.vocab_size == size + 4
    assert [tokenizer.piece(size + n) for n in range(4)] == [
        f"[EMPTY_{size}]",
        r"\xff\xfe",
        "xx",
        "b",
    ]
    assert tokenizer.piece_bytes(size + 1) == b"\xff\xfe"
    assert tokenizer.piece(tokens.index("b")) == "b"
    result = tokenizer.inspect("b")
    assert result.ids[-1] == size + 3
    assert any("2 of the tokens" in notice for notice in result.notices)


def test_an_end_of_turn_is_special_whatever_its_type(load):
    [token] = load(small_bpe(normal=["<|im_end|>"])).inspect("<|im_end|>").tokens
    assert token.kind == "special"


def test_sentencepiece_breaks_ties_leftmost(load):
    tokenizer = load(
        small_sentencepiece(["a", "b", "ba", "ab"]), scores=None, add_space_prefix=False
    )
    assert (pieces(tokenizer, "aba"), pieces(tokenizer, "bab")) == (["ab", "a"], ["ba", "b"])


def test_sentencepiece_puts_a_space_after_each_special(load):
    result = load(small_sentencepiece()).inspect("a<unk>bé")
    assert spans(result) == [
        *[("<s>", 0, 0), ("▁a", 0, 1), ("<unk>", 1, 6), ("▁", 6, 6), ("b", 6, 7)],
        *[("<0xC3>", 7, 8), ("<0xA9>", 8, 9)],
    ]


def test_the_longest_added_token_beats_an_earlier_one(load):
    tokenizer = load(small_sentencepiece(user_defined=["xy", "yzz"]), add_space_prefix=False)
    assert pieces(tokenizer, "xyzz") == ["<0x78>", "yzz"]


def test_phi_3_swallows_white_space_after_most_specials(load):
    fields = small_sentencepiece(user_defined=["<|user|>", "[PAD1]"])
    fields["token_type"][-2:] = [CONTROL, UNKNOWN]
    phi = load(fields, name="Phi3")
    result = phi.inspect("<|user|> \na", specials=False)
    assert spans(result) == [("<|user|>", 0, 8), ("▁a", 10, 11)]
    assert losses(result) == [("dropped", 8, 10)]
    assert pieces(phi, "<s> a") == ["<s>", "▁", "▁a"]
    assert pieces(load(fields), "<|user|> a") == ["<|user|>", "▁", "▁a"]


def test_sentencepiece_needs_no_unknown_token(load):
    fields = small_sentencepiece()
    fields["token_type"][0] = NORMAL
    assert load(fields).inspect("aé").round_trip


def test_big_endian_and_version_2_read_the_same(tmp_path):
    fields = small_sentencepiece()
    little = write(tmp_path / "little", **fields)
    big = write(tmp_path / "big", big_endian=True, **fields)
    old = tmp_path / "old"
    old.write_bytes(b"GGUF\x02" + little.read_bytes()[5:])
    assert big.read_bytes() != little.read_bytes()
    for file in (little, big, old):
        assert pieces(tokviz.load(file), "ab", specials=True) == ["<s>", "▁a", "b"]


@given(st.lists(st.sampled_from([b"", b"\0", b"a\0", b"a" * 256, b"\xc3"]) | st.binary(max_size=9)))
def test_odd_strings_among_many(tmp_path, odd):
    strings = [b"caf\xc3\xa9"] * 520 + odd + [b"z"] * 3
    file = tmp_path / "model.gguf"
    file.write_bytes(
        struct.pack("<4sIQQQcIIQ", b"GGUF", 3, 0, 1, 1, b"k", 9, 8, len(strings))
        + b"".join(struct.pack("<Q", len(string)) + string for string in [*strings, b"next"])
    )
    assert read_header(file).strings("k") == [s.decode(errors="surrogateescape") for s in strings]


def test_weights_are_not_read(tmp_path):
    file = write(tmp_path / "model.gguf", **small_bpe())
    os.truncate(file, 10**12)  # Sparse, and more than any memory.
    try:
        assert pieces(tokviz.load(file), "abc") == ["abc"]
    finally:
        file.unlink()


def test_roles_and_chat_template_come_from_the_file(tmp_path):
    plain = write(tmp_path / "plain", **small_bpe() | {"bos_token_id": 2**32 - 1})
    other = {"tokenizer.chat_template": "{{ messages }}"}
    chat = write(tmp_path / "chat", other=other, padding_token_id=1, **small_bpe())
    info = open_gguf(chat, Assumptions()).info
    assert (info.bos, info.eos, info.pad, info.chat_template) == (0, 1, 1, "{{ messages }}")
    assert open_gguf(plain, Assumptions()).info.bos is None
