"""Commands, functions and stored files give what they gave in the release.

An object may gain fields. Any other difference breaks users' programs, unless it corrects a wrong
result: then change that case's line in the recording, and give the reason in the commit.
"""

import pytest

from tests.release import cases
from tests.release.inputs import write_inputs

RECORDED = cases.recorded()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    write_inputs(folder)
    return folder


@pytest.fixture(autouse=True)
def among_the_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def released_part(value, released):
    """The value without the fields that were added since, and with floats as approximations."""
    if isinstance(value, dict) and isinstance(released, dict):
        return {key: released_part(value[key], released[key]) for key in released if key in value}
    if isinstance(value, list) and isinstance(released, list) and len(value) == len(released):
        return [released_part(*pair) for pair in zip(value, released, strict=True)]
    return pytest.approx(value) if isinstance(value, float) else value


@pytest.mark.parametrize("command", cases.COMMANDS, ids=lambda command: command[:70])
def test_a_command(command):
    assert released_part(cases.run_command(command), RECORDED[command]) == RECORDED[command]


@pytest.mark.parametrize("expression", cases.EXPRESSIONS, ids=lambda expression: expression[:70])
def test_a_python_expression(expression):
    released = RECORDED[expression]
    assert released_part(cases.evaluate(expression), released) == released


def test_no_recorded_case_was_dropped():
    assert [*RECORDED] == [*cases.COMMANDS, *cases.EXPRESSIONS, *cases.LINKS]
