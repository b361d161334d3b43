"""What holds of every rule, and of the sets of positions that rules return."""

import operator
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokviz.analysis.audit import rules
from tokviz.analysis.audit.rules import RULES
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.search import sparse_nonzero

MANUAL = Path(__file__).parents[3] / "docs" / "data.md"


def test_the_manual_has_a_row_for_each_rule():
    listed = re.findall(
        r"^\| `([a-z-]+)` \| (error|warning|info) \|", MANUAL.read_text("utf-8"), re.M
    )
    assert listed == [(code, rule.severity) for code, rule in RULES.items()]


@pytest.mark.parametrize(
    "file", sorted(Path(rules.__file__).parent.glob("[a-z]*.py")), ids=lambda f: f.stem
)
def test_a_rule_is_named_as_its_file_and_opens_with_an_example(file):
    module = import_module(f"{rules.__name__}.{file.stem}")
    assert RULES[file.stem.replace("_", "-")] is module.RULE
    assert "Example: " in module.__doc__


@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_sparse_search_finds_what_numpy_finds(share):
    mask = np.append(np.random.default_rng(0).random(10_002) < share, True)
    assert sparse_nonzero(mask).tolist() == np.flatnonzero(mask).tolist()


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_runs_behave_as_sets(pairs):
    masks = np.array(pairs).T
    first, second = Runs.of(masks[0]), Runs.at(np.flatnonzero(masks[1]))
    sets = [{*np.flatnonzero(mask).tolist()} for mask in masks]
    for combine in (operator.and_, operator.or_, operator.sub):
        runs, members = combine(first, second), sorted(combine(*sets))
        everywhere = np.arange(len(pairs) + 1)
        assert [n for run in map(range, runs.start, runs.stop) for n in run] == members
        assert runs.has(everywhere).tolist() == [n in members for n in everywhere]
        assert runs.rank(everywhere).tolist() == [sum(m < n for m in members) for n in everywhere]
