"""A message that can reach the app names no flag there."""

import ast
import re
from pathlib import Path

import pytest

import tokviz
from tokviz.runtime import hints, limits

PACKAGE = Path(tokviz.__file__).parent
SURFACES = ("cli/", "ui/", "render/terminal/", "runtime/hints.py")
FLAG = re.compile(r"(?<![\w-])--[a-z]|`tokviz\b")
COMMAND = re.compile(r"\b[Rr]un `")

ONLY_IN_THE_TERMINAL = {
    # The app has no cluster, no second engine and no snapshots.
    "--scheduler needs Dask. Run `pip install distributed`.",
    ". Run without --via, or find the cause with `tokviz diff`.",
    "Restore it, or write it again with `tokviz snapshot`.",
    ": not a snapshot. `tokviz snapshot` writes one.",
    " that tokviz wrote. Name another file for the output, or add --force to replace it.",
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


def test_only_a_hint_names_a_flag_or_a_command():
    found = {
        text
        for file in PACKAGE.rglob("*.py")
        if not file.relative_to(PACKAGE).as_posix().startswith(SURFACES)
        for text in strings(file)
        if FLAG.search(text) or COMMAND.search(text)
    }
    assert found == ONLY_IN_THE_TERMINAL


HINTS = [text for name, text in vars(hints).items() if name.isupper() and name[0] != "_"]


@pytest.mark.parametrize("hint", [*HINTS, hints.install("torch")])
def test_the_app_rewords_each_hint_once(hint):
    reworded = hints.in_app(hint)
    assert reworded != hint
    assert not FLAG.search(reworded)
    assert hints.in_app(reworded) == reworded


def test_the_hint_names_the_variable_that_is_read():
    assert limits.TIMEOUT_VARIABLE in hints.ALLOW_MORE_TIME
    assert limits.TIMEOUT_VARIABLE in hints.in_app(hints.ALLOW_MORE_TIME)
