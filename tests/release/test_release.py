"""Commands, functions and stored files give what they gave in the release.

An object may gain fields, a CSV file columns at its end, and a snapshot or a result lines or
findings of new kinds. Any other difference breaks users' programs, unless it corrects a wrong
result or writes a new version of a file: then change that case's line in the recording, and give
the reason in the commit.
Wording is not recorded: neither what a terminal or a page shows, nor the sentences in JSON.
"""

import pytest

from tests.release import cases
from tests.release.inputs import write_inputs

RECORDED = cases.recorded()
CODES = {part.partition("'")[0] for part in repr(RECORDED).split("'code': '")[1:]}
"""The codes of the recorded findings. Any other is of a new kind."""
NEWER_LINES = ('{"further":', '{"read_files":', '{"other_file":')


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    write_inputs(folder)
    return folder


@pytest.fixture(autouse=True)
def among_the_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)


def released_columns(lines, released):
    """The lines of a CSV file without the columns that were added at their ends."""
    added = lines[0].count(",") - released[0].count(",")
    return [line.rsplit(",", max(added, 0))[0] for line in lines]


def released_part(value, released):
    """The value without the fields that were added since, and with floats as approximations."""
    if isinstance(value, dict) and isinstance(released, dict):
        if "findings" in value:
            # Within one severity, the order of the codes is no part of the release.
            place = {(f["severity"], f["code"]): n for n, f in enumerate(released["findings"])}
            known = [f for f in value["findings"] if f["code"] in CODES]
            known.sort(key=lambda f: place.get((f["severity"], f["code"]), -1))
            value = value | {"findings": known}
        if "out.csv" in value and "out.csv" in released:
            value = value | {"out.csv": released_columns(value["out.csv"], released["out.csv"])}
        if "out.snapshot" in value:
            lines = [line for line in value["out.snapshot"] if not line.startswith(NEWER_LINES)]
            value = value | {"out.snapshot": lines}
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
    assert [*RECORDED] == [*cases.COMMANDS, *cases.EXPRESSIONS]
