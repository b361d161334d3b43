"""A new format takes one module and one line of the registry, and then works everywhere."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tokviz
from tokviz.runtime.resources import SAMPLE_TEXTS

pytestmark = pytest.mark.slow

PIECES = ["a", "b", " ", "ab", " ab", "é"]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Run Python on a copy of the package that has the toy format."""
    root = tmp_path_factory.mktemp("with_toy")
    formats = shutil.copytree(Path(tokviz.__file__).parent, root / "tokviz") / "formats"
    shutil.copytree(SAMPLE_TEXTS, root / "sample_texts")
    shutil.copy(Path(__file__).with_name("toy_format.py"), formats / "toy.py")
    registry = formats / "registry.py"
    registry.write_text(registry.read_text().replace("_MODULES = {", '_MODULES = {"toy": 5,'))

    def python(*words):
        return subprocess.run(
            [sys.executable, *map(str, words)],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root)},
            capture_output=True,
            text=True,
            timeout=120,
        )

    return python


@pytest.fixture
def command(python):
    def command(*words):
        done = python("-m", "tokviz", *words, "--json")
        return done.returncode, json.loads(done.stdout) if done.stdout else done.stderr

    return command


def toy(folder, pieces=PIECES, name="pieces.toy"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text("\n".join(["#toy", *pieces]), encoding="utf-8")
    return folder


def test_tokviz_itself_does_not_know_the_toy(tmp_path):
    with pytest.raises(ValueError, match="no tokenizer"):
        tokviz.load(toy(tmp_path))


@pytest.mark.parametrize("name", ["pieces.toy", "any name.txt"])
def test_show_finds_it_in_a_directory(command, tmp_path, name):
    status, shown = command("show", toy(tmp_path, name=name), "--text", "ab abé?")
    tokens = shown["results"][0]["tokens"]
    assert status == 0
    assert [(token["id"], token["start"], token["end"]) for token in tokens] == [
        (4, 0, 2),
        (5, 2, 5),
        (6, 5, 7),
        (0, 7, 8),
    ]


def test_it_takes_assumptions(command, tmp_path):
    _, shown = command("show", toy(tmp_path), "--text", "AB", "--assume", "lowercase=yes")
    assert [token["id"] for token in shown["results"][0]["tokens"]] == [4]


def test_its_error_reaches_the_user(command, tmp_path):
    status, message = command("show", toy(tmp_path, pieces=[]), "--text", "a")
    assert status == 2
    assert "pieces.toy: it has no pieces" in message


def test_diff_and_check_see_a_new_piece(python, command, tmp_path):
    old, new = toy(tmp_path / "old"), toy(tmp_path / "new", [*PIECES, "ba"])
    status, diff = command("diff", old, new)
    assert (status, diff["verdict"]) == (1, "different")
    assert [cause["stage"] for cause in diff["causes"]] == ["model"]
    snapshot = tmp_path / "snapshot.json"
    assert python("-m", "tokviz", "snapshot", old, "--out", snapshot).returncode == 0
    assert [command("check", folder, snapshot)[0] for folder in (old, new)] == [0, 1]


def test_diff_tells_two_changes_at_one_stage_apart(command, tmp_path):
    old, new = toy(tmp_path / "old", [*PIECES, "bb"]), toy(tmp_path / "new", [*PIECES, "ba"])
    _, diff = command("diff", old, new)
    assert sorted(cause["witness"] for cause in diff["causes"]) == ["ba", "bb"]
    assert [change["exercised"] for change in diff["changes"]] == [True, True]


def test_stats_and_lint_take_it(command, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text("ab ab\nabba\n")
    folder = toy(tmp_path / "toy")
    _, stats = command("stats", folder, "--corpus", corpus)
    assert stats["rows"][0]["tokens"] == 5
    _, lint = command("lint", folder)
    assert "lossy-round-trip" in [finding["code"] for finding in lint["findings"]]


def test_the_app_and_the_hub_learn_its_names(python, tmp_path):
    program = """
import sys
from tokviz.loading import hub
from tokviz.ui.state import receiving
from tokviz.ui.state.open_tokenizers import open_handle
from tokviz.ui.state.tokenizer_list import TokenizerList

from tokviz.ui.state.roles import Role
listed = TokenizerList([sys.argv[1]], Role.OWNER)
print(open_handle(listed.specs[listed.launched[0]]).info.format)
print("toy" in receiving.TOKENIZER_TYPES, "pieces.toy" in hub.TOKENIZER_FILES)
"""
    assert python("-c", program, toy(tmp_path)).stdout.split() == ["toy", "True", "True"]
