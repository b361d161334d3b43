import json
import os
import re
import shlex
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokviz
from tests import real, zoo
from tests.contract import check_accounting, spans, texts
from tokviz.formats.engines import child
from tokviz.loading.handle import open_spec
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.tokenization import Tokenization
from tokviz.offsets.from_ids import spans_from_ids

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "engines"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def command(*words, python=sys.executable):
    return "exec:" + shlex.join(map(str, [python, *words]))


def answering(expression):
    """Return the name of an engine that answers each `text` with this Python expression."""
    loop = f"for text in map(json.loads, sys.stdin): print({expression}, flush=True)"
    return command("-c", f"import json, os, sys\n{loop}")


def is_running(pid):
    """Return whether the process lasts five more seconds. A killed one takes a moment to go."""
    for _ in range(100):
        try:
            os.kill(pid, 0)
            if ") Z" in Path(f"/proc/{pid}/stat").read_text():
                return False
        except ProcessLookupError:
            return False
        except FileNotFoundError:
            pass
        time.sleep(0.05)
    return True


@pytest.mark.slow
def test_transformers_differs_from_the_file_that_it_loads():
    folder = real.directory(SMOLLM2)
    in_file = tokviz.load(folder / "tokenizer.json").inspect("a  1")
    assert [t.piece for t in in_file.tokens] == ["a", "ĠĠ", "1"]
    result = tokviz.load(f"transformers:{folder}").inspect("a  1")
    assert spans(result) == [("a", 0, 1), ("Ġ", 1, 2), ("Ġ", 2, 3), ("1", 3, 4)]


@pytest.mark.slow
@pytest.mark.parametrize("repository", ["facebook/wav2vec2-base-960h", "google-t5/t5-small"])
def test_transformers_gives_its_own_ids_and_text(repository):
    folder, text = real.directory(repository), "HELLO wörld </s> 🦙"
    tokenizer, native = tokviz.load(f"transformers:{folder}"), real.auto_tokenizer(folder)
    result = tokenizer.inspect(text)
    assert result.ids == native.encode(text)
    assert tokenizer.decode(result.ids) == native.decode(result.ids, skip_special_tokens=True)
    check_accounting(result)


@pytest.mark.slow
def test_transformers_never_runs_a_directorys_code(tmp_path):
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"tokenizer_class": "Custom", "auto_map": {"AutoTokenizer": ["custom.Custom", None]}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="never runs"):
        tokviz.load(f"transformers:{tmp_path}")
    assert not (tmp_path / "ran").exists()


def test_one_child_answers_every_text():
    engine = tokviz.load(answering("[os.getpid(), len(text)]"))
    (pid, first), (same, second) = engine.encode("é\n\u2028"), engine.encode("")
    assert (pid, first, second) == (same, 3, 0)
    assert engine.encode_batch(["x" * 100] * 5000) == [[pid, 100]] * 5000
    result = engine.inspect("ab")
    assert "--vocabulary" in result.notices[0]
    check_accounting(result)
    del engine
    assert not is_running(pid)


@pytest.mark.slow
def test_a_vocabulary_spells_ids_that_it_would_not_give():
    engine = tokviz.load(answering("[50256, 71, 72, 99999, 612]"), vocabulary=real.path("gpt2"))
    result = engine.inspect("Hi🦙 there")
    expected = [("<|endoftext|>", 0, 0), ("h", 0, 1), ("i", 1, 2), ("<id 99999>", 2, 6)]
    assert spans(result) == [*expected, ("Ġthere", 6, 12)]
    assert result.losses == [("rewritten", 0, 1), ("unknown", 2, 6)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "bert", "mistral"])
def test_any_ids_account_for_any_text(name):
    backend = open_spec(TokenizerSpec(real.path(name))).backend

    @given(text=texts, other=texts)
    def check(text, other):
        for ids in (backend.encode(text, True), backend.encode(other, True)):
            spans = spans_from_ids(text, ids, backend.piece_or_placeholder)
            assert np.array_equal(spans.ids, ids)
            check_accounting(Tokenization("", "", 0, text, spans, "", []))

    check()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("sys.exit('no model here')", "status 1 before it answered, saying 'no model here'"),
        pytest.param("time.sleep(600)", "no answer in 2 seconds", marks=pytest.mark.slow),
        ("print('Loading…', flush=True); time.sleep(600)", "it answered 'Loading…'"),
        ("print([1.5], flush=True); time.sleep(600)", "it answered"),
        ("print([-1], flush=True); time.sleep(600)", "it answered"),
        ("print('[' * 99999, flush=True); time.sleep(600)", "it answered"),
        ("print('[:AQA=]', flush=True); time.sleep(600)", "not ids in base64"),
        ("os.close(1); time.sleep(600)", "closed its output"),
        ("print('[1]\\n[2]', flush=True); time.sleep(600)", "one answer too many|no answer"),
    ],
)
def test_a_bad_child_is_reported_and_ended_with_its_children(body, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKVIZ_TIMEOUT", "2")
    start = (
        "import os, subprocess, sys, time\n"
        "helper = subprocess.Popen(['sleep', '600'], stdout=subprocess.DEVNULL)\n"
        "open(sys.argv[1], 'w').write(f'{os.getpid()} {helper.pid}')\n"
    )
    engine = tokviz.load(command("-c", start + body, tmp_path / "pids"))
    with pytest.raises(ValueError, match=cause):
        [engine.encode("a") for _ in range(3)]
    pids = (tmp_path / "pids").read_text().split()
    assert [is_running(int(pid)) for pid in pids] == [False, False]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("exec:", "no command"), ("exec:'a", "Quote it"), ("exec:/no/such", "cannot be started")],
)
def test_a_bad_command(name, cause):
    with pytest.raises(ValueError, match=cause):
        tokviz.load(name).encode("a")


def test_the_adapter_for_a_class(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Shift:\n"
        "    def __init__(self, by): self.by = int(by); print('ready')\n"
        "    def encode(self, text): return [b + self.by for b in text.encode()]\n"
    )
    engine = command(EXAMPLES / "python_class.py", f"{tmp_path / 'mine.py'}:Shift", 1)
    assert tokviz.load(engine, vocabulary="bytes").inspect("HAL").decoded == "IBM"


@pytest.mark.slow
@pytest.mark.parametrize("python", [sys.executable, ROOT / ".venv/tokenizers-1/bin/python"])
def test_the_adapter_for_the_tokenizers_library(python):
    if not Path(python).exists():
        pytest.skip("`make engines` installs tokenizers 1.0")
    file, text = real.path("bert"), "Naïve नमस्ते 🦙"
    engine = command(EXAMPLES / "tokenizers_library.py", file, python=python)
    result = tokviz.load(engine, vocabulary=file).inspect(text)
    assert result.tokens == real.load("bert").inspect(text).tokens


@pytest.mark.parametrize("pads", [False, True])
def test_the_adapter_gives_each_text_of_a_batch_the_ids_that_it_has_alone(pads, tmp_path):
    native, file = zoo.fallback_bpe("abc"), tmp_path / "tokenizer.json"
    if pads:
        native.enable_padding()
    native.save(str(file))
    batch = ["a", "", "abc\né"] * 50
    engine = tokviz.load(command(EXAMPLES / "tokenizers_library.py", file))
    assert engine.encode_batch(batch) == [native.encode(text).ids for text in batch]


ANSWERS = [
    "[]",
    "[ ]",
    "[1,2]",
    " [ 1 ,\t20,  3 ]\r",
    "[1 2]",
    "[1,]",
    "[[1]]",
    f"[{2**32}]",
    f"[{10**30}]",
]


@given(st.lists(st.text("[], \t019-.", max_size=8) | st.sampled_from(ANSWERS), max_size=4))
def test_answers_are_read_as_json_reads_them(lines):
    def by_json(line):
        ids = json.loads(re.sub(r"(?<![0-9])0+(?=[0-9])", "", line))  # Leading zeros do no harm.
        if "-" in line or not all(type(id) is int and id < 2**32 for id in ids):
            raise ValueError(line)
        return ids

    try:
        expected = [by_json(line) for line in lines]
    except (ValueError, TypeError):
        with pytest.raises(ValueError, match="it answered"):
            child._parse([line.encode() for line in lines])
    else:
        parsed = child._parse([line.encode() for line in lines])
        assert [ids.tolist() for ids in parsed.split()] == expected
