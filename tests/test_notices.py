"""A message that can reach the app names no flag there."""

import ast
import pickle
import re
import shutil
from pathlib import Path

import pytest

import tokviz
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice, Option, in_app
from tokviz.runtime.resources import DEMOS

PACKAGE = Path(tokviz.__file__).parent
SURFACES = ("cli/", "ui/", "render/terminal/", "runtime/notices.py")
OF_OTHER_PROGRAMS = "analysis/verify/remedies.py"
FLAG = re.compile(r"(?<![\w-])--[a-z]|`tokviz(?![.\w])")

ONLY_IN_THE_TERMINAL = {
    # The app has no cluster, no second engine, no snapshots and no `count`.
    "--scheduler needs Dask. Run `pip install distributed`.",
    ". Run without --via, or find the cause with `tokviz diff`.",
    " MB of it at once, as for one huge word or run of white space. Split it, or count it by lines "
    "with `tokviz stats --corpus`.",
    "Restore it, or write it again with `tokviz snapshot`.",
    ". Decoding was not compared. `tokviz diff` on the two tokenizers tries more.",
    ": not a snapshot. `tokviz snapshot` writes one.",
    " that tokviz wrote. Name another file for the output, or add --force to replace it.",
    "`tokviz edit --fix` mends ",  # It has a button at each finding.
    # It offers each of these options only with the flavor that takes it.
    "--dev",
    "--special",
    "--preprocess",
    "That fails the check, unless --allow-unexercised is given.",
}


def strings(file):
    """Return a module's strings, and the literal parts of its f-strings, but for docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
    return [value for value in constants if isinstance(value, str)]


def test_only_an_option_names_a_flag():
    found = {
        text
        for file in PACKAGE.rglob("*.py")
        if not file.relative_to(PACKAGE).as_posix().startswith((*SURFACES, OF_OTHER_PROGRAMS))
        for text in strings(file)
        if FLAG.search(text)
    }
    assert found == ONLY_IN_THE_TERMINAL


def test_a_remedy_names_only_other_programs_flags():
    def flags(*files):
        return {*re.findall(r"--[a-z-]+", " ".join(text for f in files for text in strings(f)))}

    named = flags(PACKAGE / OF_OTHER_PROGRAMS)
    assert named
    assert named.isdisjoint(flags(*PACKAGE.glob("cli/*.py")))


@pytest.mark.parametrize("option", Option)
def test_each_surface_spells_an_option_even_from_another_process(option):
    error = pickle.loads(pickle.dumps(TokvizError("It is bad.", option)))
    notice = str(error).about("a.txt")
    assert notice == f"a.txt: It is bad. {option.value[0]}"
    assert in_app(notice).startswith("a.txt: It is bad.")
    assert not FLAG.search(in_app(notice))


def test_a_users_text_that_spells_a_flag_stays_as_it_is():
    text = Option.ASSUME.value[0]
    assert in_app(text) == in_app(Notice("quoted", text)) == text


def test_only_a_tokenizer_that_was_passed_over_gets_a_notice(tmp_path):
    shutil.copy(DEMOS / "chat" / "tokenizer.json", tmp_path)
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\na\n##a\n")
    assert tokviz.load(tmp_path).inspect("a").notices == []
    shutil.copy(DEMOS / "unigram" / "sp.model", tmp_path / "mine.model")
    (notice,) = tokviz.load(tmp_path).inspect("a").notices
    assert (notice.code, "mine.model" in notice) == ("other-tokenizers", True)
