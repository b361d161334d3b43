"""Help, suggestions, completion, streams that fail, and results that are printed in Python."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import tokviz
from tokviz.cli import parsing
from tokviz.cli.commands import COMMANDS
from tokviz.runtime.resources import FAULTY_DATA, SAMPLE_TEXTS

TOKVIZ = shlex.join([sys.executable, "-m", "tokviz"])
PARALLEL = SAMPLE_TEXTS / "parallel"
CHATS = FAULTY_DATA / "chats.jsonl"


@pytest.mark.parametrize("word", ["help", "--help", "-h"])
def test_help_has_each_command_with_an_example(word, run):
    status, text = run(word)
    assert status == 0
    assert all(f"tokviz {name} {command.example}" in text for name, command in COMMANDS.items())


@pytest.mark.parametrize("name", COMMANDS)
def test_each_example_parses(name):
    words = shlex.split(COMMANDS[name].example.partition(" >>")[0])
    assert parsing.parse([name, *words]).command == name


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("dif a b", "`tokviz diff`"),
        ("help Lnt", "`tokviz lint`"),
        ("encode bytes", "`tokviz show`"),
        ("stats bytes --corpsu a", "--corpus"),
        ("show bytes --max_len=3", "--max-len"),
        ("show bytes -json", "--json"),
        ("--verison", "--version"),
    ],
)
def test_a_typo_gets_a_suggestion(words, meant, run):
    status, message = run(*words.split())
    assert (status, message.count("\n")) == (2, 1)
    assert message.endswith(f"Did you mean {meant}?\n")


def test_a_flag_can_stand_before_the_files(run):
    status, result = run("count", "bytes", "--json", CHATS)
    assert (status, result["tokens"]) == (0, CHATS.stat().st_size)


def test_bash_completes_a_flag(run, tmp_path):
    (script := tmp_path / "script").write_text(run("completion", "bash")[1])
    typed = 'COMP_WORDS=(tokviz edit --joi); COMP_CWORD=2; _shtab_tokviz; echo "${COMPREPLY[@]}"'
    done = subprocess.run(["bash", "-c", f". {script}; {typed}"], capture_output=True, text=True)
    assert done.stdout == "--join-marks\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("words", "status", "lines"),
    [
        ("show bytes --text a >/dev/full", 2, 1),
        ("lint demo:bpe --json >/dev/full", 2, 1),
        ("help show >/dev/full", 2, 1),
        ("--help >&-", 2, 1),
        ("diff demo:bpe demo:bpe 2>&- <&-", 0, 0),
        ("diff demo:bpe demo:regressed 2>&-", 1, 0),
        ("show /nowhere --text a 2>/dev/full", 2, 0),
    ],
)
@pytest.mark.slow
def test_a_stream_that_fails(words, status, lines):
    done = subprocess.run(f"{TOKVIZ} {words}", shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (status, lines)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (
            lambda: tokviz.show("demo:bpe", "bytes", text="é a"),
            ["show", "demo:bpe", "bytes", "--text", "é a"],
        ),
        (lambda: tokviz.load("bytes").inspect("é"), ["show", "bytes", "--text", "é"]),
        (lambda: tokviz.load("bytes").inspect_ids([97]), ["show", "bytes", "--ids", "97"]),
        (lambda: tokviz.show("bytes", ids=[97]), ["show", "bytes", "--ids", "97"]),
        (lambda: tokviz.diff("demo:bpe", "demo:regressed"), ["diff", "demo:bpe", "demo:regressed"]),
        (lambda: tokviz.history("demo:bpe", "demo:bpe"), ["history", "demo:bpe", "demo:bpe"]),
        (lambda: tokviz.lint("demo:chat"), ["lint", "demo:chat"]),
        (lambda: tokviz.stats("bytes", corpus=PARALLEL), ["stats", "bytes", "--corpus", PARALLEL]),
        (lambda: tokviz.audit("demo:instruct", CHATS), ["audit", "demo:instruct", CHATS]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_print_shows_what_the_terminal_shows(result, words, run):
    assert f"{result()}\n" == run(*words)[1]


def test_a_long_text_has_its_summary_and_the_way_to_the_rest(run):
    text = run("show", "bytes", "--text", "a" * 5000 + "Z")[1]
    assert ("Z" in text, "5,001 tokens" in text, "and 4,801 more" in text) == (False, True, True)
    assert "│Z│" in run("show", "bytes", "--text", "a" * 5000 + "Z", "--all")[1]
