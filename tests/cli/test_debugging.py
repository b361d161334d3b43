"""TOKVIZ_DEBUG shows what went wrong inside a worker, and without it there is one plain line."""

import json
import os
import subprocess
import sys

import pytest

from tests.scale import thorough

LETTERS = {"type": "BPE", "vocab": {"a": 0, "!": 1}, "merges": []}
BACKTRACKING = {
    "type": "Split",
    "pattern": {"Regex": "(?:a|aa)+[bd]"},
    "behavior": "Isolated",
    "invert": False,
}
# A change to the tokenizer, a text, the plain message, and what only the worker can tell.
FAILURES = {
    "error": (
        {"normalizer": {"type": "NoSuchStep"}},
        "a",
        "not a valid tokenizer",
        ["In worker", "Tokenizer.from_str", "was the direct cause of"],
    ),
    "panic": ({"pre_tokenizer": BACKTRACKING}, "a" * 60 + "!", "retry-limit", ["panicked at"]),
    "hang": (
        {"pre_tokenizer": BACKTRACKING},
        ("a" * 28 + "!") * 2000,
        "did not finish in time",
        ["most recent call first", "in encode_with_spans"],
    ),
}


def python(*words, debug, text=""):
    env = {**os.environ, "TOKVIZ_TIMEOUT": "4", "TOKVIZ_DEBUG": debug}
    if debug is None:
        del env["TOKVIZ_DEBUG"]
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=120, env=env)


def show(folder, failure, debug):
    change, text, message, _ = FAILURES[failure]
    (folder / "tokenizer.json").write_text(json.dumps({"model": LETTERS} | change))
    done = python("-m", "tokviz", "show", folder, "--json", debug=debug, text=text)
    assert (done.returncode, done.stdout) == (2, "")
    assert any(line.startswith("tokviz: ") and message in line for line in done.stderr.splitlines())
    return done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("failure", FAILURES)
def test_the_worker_tells_what_happened(failure, tmp_path):
    printed = show(tmp_path, failure, debug="1")
    for detail in FAILURES[failure][3]:
        assert detail in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "debug"),
    [("error", None), ("panic", None), thorough("hang", None), ("panic", ""), ("panic", "0")],
)
def test_without_it_there_is_one_line(failure, debug, tmp_path):
    assert len(show(tmp_path, failure, debug).splitlines()) == 1


@pytest.mark.slow
def test_a_run_that_succeeds_prints_nothing_more(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": LETTERS}))
    done = python("-m", "tokviz", "show", tmp_path, "--json", debug="1", text="a!")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(json.loads(done.stdout)["results"][0]["tokens"]) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only there is a worker's memory capped")
@pytest.mark.parametrize(
    ("job", "detail"),
    [("os.abort", "Fatal Python error: Aborted"), ("partial(bytearray, 2**50)", "MemoryError")],
)
@pytest.mark.parametrize("debug", ["1", None])
def test_a_worker_that_dies(job, detail, debug):
    imports = "import os; from functools import partial; from tokviz.runtime.workers import Pool"
    done = python("-c", f"{imports}; Pool(1).run({job}, 'the job')", debug=debug)
    assert "the job: the tokenizer crashed or ran out of memory" in done.stderr
    assert (detail in done.stderr) == bool(debug)


@pytest.mark.parametrize("debug", ["1", None])
def test_a_worker_that_prints_and_then_meets_a_bug(debug):
    program = """
from contextlib import suppress
from functools import partial
from tokviz.runtime.workers import Pool

pool = Pool(1)
pool.run(partial(print, "chatter", flush=True), "the job")
with suppress(RuntimeError):
    pool.run(partial(divmod, 1, 0), "the job")
"""
    done = python("-c", program, debug=debug)
    assert (done.returncode, done.stdout) == (0, "")
    if debug:
        assert "chatter" in done.stderr
        assert "ZeroDivisionError" in done.stderr
    else:
        assert done.stderr == ""


@pytest.mark.parametrize("debug", ["1", None])
def test_an_error_outside_any_worker(debug, tmp_path):
    done = python("-m", "tokviz", "show", tmp_path / "missing", debug=debug)
    assert done.stderr.splitlines()[-1].startswith("tokviz: ")
    assert ("Traceback" in done.stderr) == bool(debug)


@pytest.mark.slow
@pytest.mark.parametrize("debug", ["1", None])
def test_an_engine_that_crashes(debug, tmp_path):
    engine = tmp_path / "engine.py"
    engine.write_text("def lookup():\n    raise KeyError('no such piece')\nlookup()")
    done = python("-m", "tokviz", "show", f"exec:{sys.executable} {engine}", debug=debug, text="a")
    assert "KeyError: 'no such piece'" in done.stderr.splitlines()[-1]
    assert ("in lookup" in done.stderr) == bool(debug)
