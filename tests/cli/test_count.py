import io
import sys

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

import tokviz
from tokviz.cli import options
from tokviz.corpus import lines
from tokviz.runtime import limits
from tokviz.runtime.resources import DEMOS

TEXT = "The naïve cat\r\n\r\nनमस्ते <s>\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(TEXT.encode("utf-8-sig"))
    return tmp_path / "a.jsonl"


def test_each_file_is_one_text_as_the_library_counts_it(run, file, tmp_path):
    native = SentencePieceProcessor(model_file=str(DEMOS / "unigram" / "sp.model"))
    (empty := tmp_path / "empty").touch()
    tokens = len(native.encode(TEXT))
    status, result = run("count", "demo:unigram", file, empty, file, "--json")
    assert (status, result["version"], result["tokens"]) == (0, 1, 2 * tokens)
    assert result["files"] == [
        {"file": str(path), "tokens": count}
        for path, count in [(file, tokens), (empty, 0), (file, tokens)]
    ]
    lines = run("count", "demo:unigram", file, empty)[1].splitlines()
    assert lines[:2] == [f"{tokens}  {file}", f" 0  {empty}"]
    assert lines[2].startswith(f"{tokens} tokens in 2 files")


@pytest.mark.parametrize("limit", ["none", "truncation", "padding"])
def test_no_template_truncation_or_padding(limit, run, file, tmp_path):
    native = Tokenizer.from_file(str(DEMOS / "chat" / "tokenizer.json"))
    tokens = len(native.encode(TEXT, add_special_tokens=False))
    if limit == "truncation":
        native.enable_truncation(4)
    if limit == "padding":
        native.enable_padding(length=500)
    assert len(native.encode(TEXT)) != tokens
    native.save(str(tmp_path / "tokenizer.json"))
    assert run("count", tmp_path / "tokenizer.json", file, "--json")[1]["tokens"] == tokens


@pytest.mark.parametrize("files", [[], ["-"]])
def test_standard_input_in_another_encoding(files, run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode("utf-16"))))
    result = run("count", "bytes", *files, "--encoding", "utf-16", "--json")[1]
    assert result["files"] == [{"file": "-", "tokens": len(TEXT.encode())}]


def test_a_wrong_encoding_names_the_flag(run, file):
    file.write_bytes(TEXT.encode("utf-16"))
    status, output = run("count", "bytes", file)
    assert (status, "--encoding" in output) == (2, True)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["absent"], "no such file"),
        (["."], "it is a directory"),
        (["-", "-"], "only once"),
    ],
)
def test_a_refusal_comes_before_any_work(names, message, run, file, monkeypatch):
    monkeypatch.chdir(file.parent)
    monkeypatch.delattr(options, "open_handles")
    status, output = run("count", "bytes", file, *names)
    assert (status, message in output) == (2, True), output


def test_a_file_past_the_limit_for_one_text_is_counted_in_parts(run, file, monkeypatch):
    file.write_bytes((text := "The rivers, नमस्ते  12\r\n" * 400).encode())
    monkeypatch.setattr(limits, "TEXT_BYTES", 2000)
    monkeypatch.setattr(lines, "CHARACTERS", 333)
    status, output = run("count", "demo:bpe", file, "--json")
    assert (status, output["tokens"]) == (0, len(tokviz.load("demo:bpe").encode(text)))
