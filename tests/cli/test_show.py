import io
import json
import os
import socket
import subprocess

import pytest
from tokenizers import Tokenizer

import tokviz
from tests import real, zoo
from tests.processes import TOKVIZ
from tokviz.cli.main import main


@pytest.fixture
def show(capsys):
    def run(*words):
        assert main(["show", *map(str, words), "--json"]) == 0
        output = json.loads(capsys.readouterr().out)
        assert output["version"] == 1
        return output["results"]

    return run


def ids(result):
    return [token["id"] for token in result["tokens"]]


@pytest.mark.slow
def test_json(show):
    token = {"id": 64, "piece": "a", "bytes": "61", "start": 0, "end": 1, "kind": "normal"}
    flags = {"byte_piece": True, "partial": False, "inserted": False}
    assert show(real.path("gpt2"), "--text", "a") == [
        {"name": "gpt2", "format": "huggingface", "vocab_size": 50257, "tokens": [token | flags]}
        | {"losses": [], "decoded": "a", "round_trip": True, "notices": []}
    ]


def test_bytes_per_token_leaves_out_what_max_len_cuts(run):
    assert (
        "3 tokens, 1.00 bytes per token"
        in run("show", "bytes", "--text", "a" * 99, "--max-len", 3)[1]
    )


@pytest.mark.parametrize("name", ["cut-left", "cut-right"])
def test_bytes_per_token_leaves_out_what_stored_truncation_cuts(name, tmp_path):
    file, text = zoo.build(name, tmp_path), "the cat sat on the mat " * 20 + "today"
    native = Tokenizer.from_file(str(file)).encode(text)
    starts, ends = zip(*(span for span in native.offsets if span != (0, 0)), strict=True)
    expected = (max(ends) - min(starts)) / len(native.ids)
    assert tokviz.load(file).inspect(text).counts.bytes_per_token == expected


def test_a_file_loses_its_bom_and_keeps_cr_lf(show, tmp_path):
    (tmp_path / "text").write_bytes(b"\xef\xbb\xbfa\r\n")
    assert ids(show("bytes", "--file", tmp_path / "text")[0]) == [97, 13, 10]


def test_standard_input_is_read_like_a_file():
    output = subprocess.check_output(
        [*TOKVIZ, "show", "bytes", "--json"], input=b"\xef\xbb\xbfa\r\n"
    )
    assert ids(json.loads(output)["results"][0]) == [97, 13, 10]


@pytest.mark.slow
def test_options(show):
    assert ids(show(real.path("bert"), "--text", "a", "--no-specials")[0]) == [1037]
    assert ids(show("demo:pa", "--text", "", "--bos", "--eos")[0]) == [1, 2]
    assert ids(show("demo:yaml", "--text", "a" * 256, "--role", "value")[0]) == [3]
    assert ids(show("bytes", "--text", "A.B", "--preprocess", "match", "--max-len", 2)[0]) == [
        97,
        46,
    ]
    assert [r["decoded"] for r in show("bytes", real.path("gpt2"), "--ids", "[72]")] == ["H", "i"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("show nowhere --text a", "nowhere: no such file"),
        ("show bytes --file nowhere", "nowhere: cannot be read"),
        ("show bytes --ids 256", "no id 256"),
        ("show bytes --ids 1 --bos", "--bos applies to a text"),
        ("show bytes --text a --max-len -1", "negative"),
        ("show bytes --text a --role key", "[LONG_VALUE]"),
        ("nowhere", "nowhere: no such file"),
        ("serve --port 70000", "70000"),
    ],
)
def test_bad_input_is_one_line_and_status_2(words, cause, capsys):
    assert main(words.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err


def test_a_taken_port_is_reported(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["--port", str(taken.getsockname()[1])]) == 2
    assert "in use" in capsys.readouterr().err


def test_the_terminal_shows_statuses_losses_and_disagreements(capsys):
    main(["show", "demo:unigram", "demo:char", "--text", "ա🦙"])
    out = capsys.readouterr().out
    for expected in (
        "F0│9F│A6│99",
        "byte fallback",
        "dropped bytes 2–6",
        "not round-trip",
        "disagree",
    ):
        assert expected in out


def test_colour_is_ours_and_never_the_texts():
    command = [*TOKVIZ, "show", "demo:char", "bytes", "--text", "\x1b[2J\x9b[red]x"]
    environment = {**os.environ, "FORCE_COLOR": "1", "TERM": "xterm-256color"}
    out = subprocess.check_output(command, env=environment).decode()
    assert "\x1b[30;48;5;153m" in out
    assert "⟨ESC⟩[2J⟨U+009B⟩[red]x" in out
    assert "\x1b[2J" not in out


def test_another_encoding_is_named_and_can_be_given(show, tmp_path, capsys):
    (tmp_path / "text").write_text("é", encoding="utf-16")
    assert main(["show", "bytes", "--file", str(tmp_path / "text")]) == 2
    assert "not UTF-8 text (byte 0xFF on line 1). Name its encoding" in capsys.readouterr().err
    assert ids(show("bytes", "--file", tmp_path / "text", "--encoding", "UTF-16")[0]) == [195, 169]


def test_an_assumption_reaches_the_tokenizer_that_makes_it(show, tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\na\n")
    results = show(tmp_path, "bytes", "--text", "A", "--assume", "lowercase=no")
    assert [*map(ids, results)] == [[0], [65]]


def test_an_engine_is_spelled_by_the_tokenizer_beside_it(show):
    engine = "exec:sh -c 'while read text; do echo [104]; done'"
    assert show(engine, "bytes", "--text", "h")[0]["tokens"][0]["piece"] == "h"


def test_ids_from_a_file_or_standard_input_with_masked_labels(run, tmp_path, monkeypatch):
    (tmp_path / "labels.txt").write_bytes(b"\xef\xbb\xbf[-100, -100,\r\n 72, 105]\r\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"-100 -100 72 105")))
    for given in (tmp_path / "labels.txt", "-", "-100 -100 72 105"):
        (result,) = run("show", "bytes", "--ids", given, "--json")[1]["results"]
        assert result["decoded"] == "Hi"
        assert result["notices"][0].startswith("Left out 2 labels of -100")
