"""How an `exec:` command becomes a program's arguments, on Windows and elsewhere."""

import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokviz
from tokviz.analysis.stats.stats import stats
from tokviz.corpus.reading import Corpus
from tokviz.formats.engines import command
from tokviz.formats.engines.command import Command, split_command, with_file
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import DEMOS

PYTHON = r"C:\Program Files\Python\python.exe"
PATHS = st.text("aé \\:'#{}", min_size=1)


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(command, "sys", SimpleNamespace(platform="win32"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (rf'"{PYTHON}" tools\new.py', [PYTHON, r"tools\new.py"]),
        (rf" '{PYTHON}'  '' ", [PYTHON, ""]),
        (r'run --model="\\host\my models\" #1', ["run", "--model=\\\\host\\my models\\", "#1"]),
        (r"C:\O'Brien\run.exe C:\O'Brien\a", [r"C:\O'Brien\run.exe", r"C:\O'Brien\a"]),
        ("""python -c 'print("a")'""", ["python", "-c", 'print("a")']),
    ],
)
def test_quoted_paths_on_windows(text, words, windows):
    assert split_command(text) == words
    assert split_command(with_file(text, "unused")) == words


def test_an_unclosed_quote_on_windows(windows):
    with pytest.raises(TokvizError, match="No closing quotation"):
        Command(f'"{PYTHON} a')


@given(st.lists(st.text("aé \\:#", min_size=1).map(lambda path: path + "x"), min_size=1))
def test_it_reads_what_python_writes_for_windows(words):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "sys", SimpleNamespace(platform="win32"))
        assert split_command(subprocess.list2cmdline(words)) == words


@given(PATHS, st.sampled_from(["win32", "linux"]))
def test_any_path_survives_in_place_of_the_braces(path, platform):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "sys", SimpleNamespace(platform=platform))
        assert split_command(with_file("run {} --in={}", path)) == ["run", path, f"--in={path}"]


def test_stats_starts_its_engine_with_whole_paths_on_windows(windows, monkeypatch, tmp_path):
    started = []

    def refuse(words):
        started.append(words)
        raise FileNotFoundError(2, "No such file")

    monkeypatch.setattr(command, "Child", refuse)
    file = tmp_path / "O'Brien\\my tokenizer.json"
    file.write_bytes((DEMOS / "bpe" / "tokenizer.json").read_bytes())
    (tmp_path / "a.txt").write_text("a")
    with pytest.raises(TokvizError, match="cannot be started"):
        stats([tokviz.load(file)._handle], Corpus([tmp_path / "a.txt"]), via=f'"{PYTHON}" "{{}}"')
    assert started == [[PYTHON, str(file)]]
