"""Files and texts that panic, kill or stall a native library, under caps on memory and time."""

import json
import os
import resource
import subprocess

import pytest

from tests.processes import TOKVIZ

MEMORY = 2_000_000_000
LETTERS = {"type": "BPE", "vocab": {"a": 0, "!": 1}, "merges": []}
WORD_PIECE = {"type": "WordPiece", "vocab": {"a": 0, "##a": 1, "?": 2}, "unk_token": "?"}
PADDING = {"direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "a"}
BACKTRACKING = "(?:a|aa)+[bd]"
STALLING = ("a" * 28 + "!") * 270


def split(pattern):
    step = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    return {"pre_tokenizer": step}


def growing(steps, factor):
    step = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * factor}
    return {"normalizer": {"type": "Sequence", "normalizers": [step] * steps}}


UNDEFINED = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
CASES = {
    "empty character map": (
        {"normalizer": {"type": "Precompiled", "precompiled_charsmap": ""}},
        1,
        "not a valid tokenizer",
    ),
    "stride": (
        {"truncation": {"max_length": 2, "stride": 5, "strategy": "LongestFirst"}},
        9,
        "stride",
    ),
    "undefined template token": (
        {
            "post_processor": {"type": "TemplateProcessing", "special_tokens": {}}
            | {"single": UNDEFINED, "pair": UNDEFINED}
        },
        1,
        "template",
    ),
    "regex past the retry limit": (split(BACKTRACKING), 60, "retry-limit"),
    "regex below the retry limit": (split(BACKTRACKING), STALLING, "did not finish in time"),
    "padding": ({"padding": PADDING | {"strategy": {"Fixed": 10**11}}}, 1, "pads every text"),
    "id": ({"model": LETTERS | {"vocab": {"a": 4 * 10**9}}}, 1, "limit is 2,000,000 ids"),
    "piece": (
        {"model": {"type": "Unigram", "unk_id": 0, "vocab": [["a" * 200_000, -1.0]]}},
        1,
        "limit is 4,096",
    ),
    "word cap": (
        {
            "model": WORD_PIECE
            | {"continuing_subword_prefix": "##", "max_input_chars_per_word": 10**9}
        },
        100_000,
        "a word of 100,001 characters",
    ),
    "growing text": (growing(4, 1000), 1, "out of memory|did not finish in time"),
    "text size": ({}, 20_000_000, "limit of 20 MB"),
}


def run(*words, text=""):
    return subprocess.run(
        [*TOKVIZ, *map(str, words)],
        input=text,
        capture_output=True,
        text=True,
        timeout=120,
        env={**os.environ, "TOKVIZ_TIMEOUT": "4"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY)),
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_one_plain_message(name, tmp_path):
    change, text, cause = CASES[name]
    file = tmp_path / "tokenizer.json"
    file.write_text(json.dumps({"model": LETTERS} | change))
    done = run("show", tmp_path, "--json", text=text if isinstance(text, str) else "a" * text + "!")
    (message,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert any(part in message for part in cause.split("|"))
    assert str(file) in message or name == "text size"


@pytest.mark.slow
def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "tokenizer.json").open("wb") as file:
        file.truncate(50 * MEMORY)
    assert "limit of 200 MB" in run("show", tmp_path).stderr


@pytest.mark.slow
def test_the_limits_leave_room_for_large_tokenizers(tmp_path):
    pieces = [["a" * 4096, -1.0], *([f"{number:x}", -2.0] for number in range(500_000))]
    model = {"type": "Unigram", "unk_id": 1, "vocab": pieces}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model}))
    (result,) = json.loads(run("show", tmp_path, "--json", text="a" * 4096).stdout)["results"]
    assert [token["id"] for token in result["tokens"]] == [0]


def test_nothing_in_the_directory_is_imported(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": LETTERS}))
    (tmp_path / "pickle.py").write_text("open('ran', 'w')")
    command = [TOKVIZ[0], "-P", *TOKVIZ[1:], "show", ".", "--text", "a"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert not (tmp_path / "ran").exists()
