import json
import subprocess
import sys
from pathlib import Path

import pytest

import tokviz
from tests import gguf_files

ADAPTER = Path(__file__).parents[2] / "examples" / "engines" / "llama_tokenize.py"
TEXTS = ["ab a", "", "\n", "a\r\nb\n", "a\\nb", "--help", "<s>é\0😀\u2028"]


@pytest.fixture
def model(tmp_path):
    return gguf_files.write(tmp_path / "model.gguf", **gguf_files.small_sentencepiece())


def command(model, program, *options):
    return [sys.executable, ADAPTER, model, "--program", program, *options]


def failure(model, program):
    done = subprocess.run(command(model, program), input='"a"\n', capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--no-specials"]])
def test_each_line_is_answered_before_the_next(model, options):
    tokenizer = tokviz.load(model)
    arguments = command(model, gguf_files.llama_tokenize(), *options)
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as engine:
        for text in TEXTS:
            engine.stdin.write(json.dumps(text, ensure_ascii=False).encode() + b"\n")
            engine.stdin.flush()
            ids = json.loads(engine.stdout.readline())
            assert ids == tokenizer.encode(text, specials=not options)
    assert engine.returncode == 0


@pytest.mark.slow
def test_a_bad_model_is_reported(model):
    model.write_bytes(b"GGUF")
    assert "could not load model" in failure(model, gguf_files.llama_tokenize())


def test_a_missing_program_is_reported(model, tmp_path):
    assert "Install llama.cpp" in failure(model, tmp_path / "absent")
