"""The command line, Python and the app take the same words to the same tokenizer."""

import errno
from pathlib import Path

import pytest
from tokenizers import BertWordPieceTokenizer

import tokviz
from tests.app_state import opened
from tokviz.formats.detect import tokenizer_files
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.versions import checkpoints
from tokviz.runtime.errors import TransientError
from tokviz.ui.state import actions
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import State
from tokviz.ui.state.visitor import Visitor

TEXT = "café"


@pytest.fixture
def bert(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\ncafe\ncafé\n", encoding="utf-8")
    return tmp_path


def in_the_terminal(run, folder, key, value):
    status, shown = run("show", folder, "--text", TEXT, "--assume", f"{key}={value}", "--json")
    if status:
        raise ValueError(shown)
    return [token["id"] for token in shown["results"][0]["tokens"]]


def in_python(run, folder, key, value):
    return list(tokviz.load(folder, assume={key: value}).encode(TEXT))


def in_the_app(run, folder, key, value):
    visitor = Visitor([str(folder)], Role.OWNER)
    (name,) = visitor.tokenizer_list.launched
    state = actions.set_options(State(), name, assume={key: value})
    return opened(visitor, name, state).backend.encode(TEXT, specials=True).tolist()


WAYS = [in_the_terminal, in_python, in_the_app]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("key", ["strip-accents", "strip_accents", "Strip_Accents"])
@pytest.mark.parametrize(("value", "strips"), [("no", False), ("yes", True), (False, False)])
def test_an_assumption_is_read_alike(run, bert, way, key, value, strips):
    native = BertWordPieceTokenizer(str(bert / "vocab.txt"), strip_accents=strips)
    assert way(run, bert, key, value) == native.encode(TEXT).ids


@pytest.mark.parametrize("way", WAYS)
def test_a_bad_value_is_refused_alike(run, bert, way):
    with pytest.raises(ValueError, match=r"strip-accents.*maybe"):
        way(run, bert, "strip_accents", "maybe")


def test_a_machine_that_cannot_list_a_directory_is_not_the_directorys_fault(tmp_path, monkeypatch):
    def out_of_files(_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(Path, "iterdir", out_of_files)
    with pytest.raises(TransientError, match="Too many open files"):
        tokenizer_files(tmp_path)
    with pytest.raises(TransientError, match="Too many open files"):
        checkpoints(TokenizerSpec(tmp_path))
