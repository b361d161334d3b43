"""Vocabularies that need assumptions, and the files that complete or contradict a tokenizer."""

import json

import pytest
import tiktoken
from tokenizers import Tokenizer

import tokviz
from tests import real
from tests.formats.bare_cases import CONFIG, PAIR, gpt2_ranks, rank_lines
from tokviz.loading.discovery import discover

GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-uncased"
SMOLLM2, WHISPER = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai/whisper-tiny"
BYTES = {bytes([byte]): byte for byte in range(256)}
TEXT = "Hello naïve ## world 12345\n"


def notices(tokenizer):
    return " ".join(tokenizer.inspect("").notices)


def save(folder, name, value):
    (folder / name).write_text(value if isinstance(value, str) else json.dumps(value), "utf-8")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "names"), [("gpt2", PAIR), ("roberta", PAIR), ("bert", ["vocab.txt"])]
)
def test_renamed_files_with_a_bom_and_cr_lf(model, names, tmp_path):
    whole = tokviz.load(real.abridged(model) / "tokenizer.json")
    for number, name in enumerate(names):
        data = (real.abridged(model) / name).read_bytes().replace(b"\n", b"\r\n")
        (tmp_path / f"é '{number}'").write_bytes(b"\xef\xbb\xbf" + data + b"\r\n\r\n")
    for name in (tmp_path, *tmp_path.iterdir()):
        assert tokviz.load(name).encode(TEXT) == whole.encode(TEXT)


def test_only_the_version_line_is_skipped(tmp_path):
    save(tmp_path, "vocab.json", {"#": 0, "a": 1, "##": 2, "\u2028": 3, "a\u2028": 4})
    save(tmp_path, "merges.txt", "#version: 0.2\n# #\na \u2028\n")
    assert tokviz.load(tmp_path).encode("##") == [2]


def test_a_piece_can_hold_a_line_separator(tmp_path):
    save(tmp_path, "vocab.txt", "[UNK]\n\u2028\n##\x85\n\na\n")
    tokenizer = tokviz.load(tmp_path)
    assert tokenizer.encode("a") == [4]
    assert "1 empty line, the first at line 4" in notices(tokenizer)


@pytest.mark.slow
def test_assumptions_are_stated_and_can_be_changed(tmp_path):
    folder = real.copy(BERT, tmp_path, "vocab.txt")
    assert "lowercase=yes (by its pieces)" in notices(tokviz.load(folder))
    cased = tokviz.load(folder, assume={"lowercase": False})
    assert cased.encode("The the", specials=False) == [100, 1996]
    assert "lowercase=no (as chosen)" in notices(cased)
    with pytest.raises(ValueError, match="lowercase cannot be 'maybe'"):
        tokviz.load(folder, assume={"lowercase": "maybe"})
    with pytest.raises(ValueError, match=r"no assumption called 'case'.*lowercase"):
        tokviz.load(folder, assume={"case": "no"})


@pytest.mark.slow
@pytest.mark.parametrize("repository", [SMOLLM2, WHISPER])
def test_config_files_complete_a_bare_vocabulary(repository, tmp_path):
    whole = real.abridged("smollm2") if repository == SMOLLM2 else real.directory(repository)
    names = [file.name for file in whole.iterdir() if file.name != "tokenizer.json"]
    bare = tokviz.load(real.copy(whole, tmp_path, *names))
    text = "<|im_start|>a<|im_end|><|en|><|0.02|> b<|endoftext|>"
    native = Tokenizer.from_file(str(whole / "tokenizer.json"))
    assert bare.encode(text, specials=False) == native.encode(text, add_special_tokens=False).ids
    assert bare.encode("", eos=True)[-1] == real.auto_tokenizer(whole).eos_token_id


def test_added_ids_keep_their_gaps_and_a_chat_template_names_specials(tmp_path):
    save(tmp_path, "vocab.json", {"a": 0, "b": 1, "<|turn|>": 2})
    save(tmp_path, "merges.txt", "#version: 0.2\n")
    save(tmp_path, "added_tokens.json", {"<x>": 70})
    save(tmp_path, "chat_template.jinja", "<|turn|>{{ messages }}")
    tokens = tokviz.load(tmp_path).inspect("<x><|turn|>").tokens
    assert [(token.id, token.kind) for token in tokens] == [(70, "added"), (2, "special")]


@pytest.mark.slow
@pytest.mark.parametrize("repository", [GPT2, BERT, SMOLLM2, WHISPER, "google-t5/t5-small"])
def test_files_that_agree_raise_no_notice(repository):
    assert notices(tokviz.load(real.directory(repository) / "tokenizer.json")) == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "notice"),
    [
        (CONFIG, {"do_lower_case": True}, "has do_lower_case on"),
        (CONFIG, {"add_prefix_space": True}, "has add_prefix_space on"),
        (CONFIG, {"add_bos_token": True, "bos_token": "<|endoftext|>"}, "does not add <|endof"),
        (CONFIG, {"eos_token": "<end>"}, "makes <end> the EOS token"),
        (
            CONFIG,
            {"added_tokens_decoder": {"50256": {"content": "<|endoftext|>", "rstrip": True}}},
            "other flags: <|endoftext|> (rstrip)",
        ),
        ("added_tokens.json", {"<|endoftext|>": 7}, "7 instead of 50256"),
        ("added_tokens.json", {"<new>": 50257}, "does not: <new>"),
        ("special_tokens_map.json", "{", "It was ignored"),
    ],
)
def test_a_tokenizer_json_is_never_overridden(name, content, notice, tmp_path):
    save(real.copy(GPT2, tmp_path, "tokenizer.json"), name, content)
    tokenizer = tokviz.load(tmp_path / "tokenizer.json")
    text = "Hello<new><|endoftext|> <end>"
    assert tokenizer.encode(text) == real.load("gpt2").encode(text)
    assert notice in " ".join([notices(tokenizer), *tokenizer._handle.info.config_conflicts])


@pytest.mark.slow
def test_a_directory_offers_each_of_its_tokenizers():
    labels = [*discover(real.directory(GPT2)).values()]
    assert labels == [GPT2, f"{GPT2}/vocab.json"]


def test_a_multilingual_ctc_vocabulary(tmp_path):
    languages = {"deu": {"|": 0, "ä": 1, "<unk>": 2}, "eng": {"a": 0, "|": 1, "<unk>": 2}}
    save(tmp_path, "vocab.json", languages)
    assert tokviz.load(tmp_path).encode("ä a") == [1, 0, 2]
    english = tokviz.load(tmp_path, assume={"language": "eng", "collapse-repeats": "yes"})
    assert (english.encode("aa a"), english.decode([0, 0, 1, 0])) == ([0, 0, 1, 0], "a a")


def test_a_rank_file_takes_its_pattern_and_specials_from_where_it_can(tmp_path):
    file = tmp_path / "ranks"
    file.write_bytes(b"\xef\xbb\xbf" + rank_lines(BYTES | {b"1234": 256}).replace(b"\n", b"\r\n"))
    assert "pattern=cl100k (a guess)" in notices(tokviz.load(file))
    assert tokviz.load(file).encode("1234") == [49, 50, 51, 52]
    chosen = tokviz.load(file, assume={"pattern": r"\d+", "specials": '{"<e>": 300}'})
    result = chosen.inspect("1234 <e>")
    assert (result.ids, result.losses) == ([256, 300], [("dropped", 4, 5)])
    save(tmp_path, CONFIG, {"pat_str": ".+", "added_tokens_decoder": {"257": {"content": "<e>"}}})
    assert tokviz.load(file).encode("1234<e>") == [256, 257]


def test_an_edited_rank_file_is_read_again(tmp_path):
    file = tmp_path / "a.tiktoken"
    for rank in (256, 257):
        file.write_bytes(rank_lines(BYTES | {b"ab": rank}))
        assert tokviz.load(file).encode("ab") == [rank]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cl100k", "o200k"])
def test_named_patterns_cut_as_tiktokens_own(name, tmp_path, monkeypatch):
    from tiktoken_ext import openai_public

    from tests.contract import TRAPS

    ranks = gpt2_ranks()
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ranks)
    native = tiktoken.Encoding(**getattr(openai_public, f"{name}_base")())
    (tmp_path / "ranks").write_bytes(rank_lines(ranks))
    tokenizer = tokviz.load(tmp_path / "ranks", assume={"pattern": name, "specials": name})
    texts = [a + b + c for a in TRAPS for b in TRAPS for c in ("", "\n ")]
    assert tokenizer.encode_batch(texts) == [native.encode(t, allowed_special="all") for t in texts]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"vocab.json": {"a": 0, "b": 1, "ab": 2}}, "merges.txt is missing"),
        ({"merges.txt": "#version: 0.2\na b\n"}, "vocab.json is missing"),
        ({"vocab.json": {"a": 0, "b": 1}, "merges.txt": "a b"}, "line 1: the merge needs 'ab'"),
        ({"vocab.json": {"a": 0, "b": 1}, "merges.txt": "\na"}, "line 2: 'a' is not a merge"),
        ({"vocab.json": {"a": 0, "b": 1}, "merges.txt": "version https://git-lfs"}, "lfs pull"),
        ({"vocab.json": {"a": 0, "b": 1, "c": "2"}}, "id of 'c'"),
        ({"vocab.json": {"a": 0, "b": 4_000_000_000}}, "the limit is 2,000,000 ids"),
        ({"vocab.txt": "a\nb\n"}, "no line holds the unknown token"),
        ({"vocab.txt": "<!DOCTYPE html>"}, "a web page"),
        ({CONFIG: {"tokenizer_class": "GPT2Tokenizer"}}, "the vocabulary is missing"),
        ({"x.tiktoken": rank_lines(BYTES).decode() + "YWI"}, "line 257: it is not a piece"),
        ({"x.tiktoken": rank_lines(BYTES).decode() + "YWI= 3"}, "the same rank"),
        ({"x.tiktoken": rank_lines(BYTES).decode() + "YWI= 9999999999"}, "the limit is"),
        ({"x.tiktoken": rank_lines(BYTES).decode()[:300].rpartition("\n")[0]}, "byte 0x61"),
        ({"tekken.json": {"config": {}, "vocab": []}}, "lacks 'default_vocab_size'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_directory_names_the_file_and_the_cause(files, cause, tmp_path):
    for name, content in files.items():
        save(tmp_path, name, content)
    with pytest.raises(ValueError, match=cause) as error:
        tokviz.load(tmp_path).encode("a")
    assert str(tmp_path) in str(error.value)
