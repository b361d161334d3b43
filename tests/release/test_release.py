"""Commands, functions and stored files give what they gave in the release.

An object may gain fields, a CSV file columns at its end, and a result notices and findings of new
kinds. Any other difference breaks users' programs, unless it corrects a wrong result or writes a
new version of a file: then change that case's line in the recording, and give the reason in the
commit.
What a terminal or a page shows may be reworded: `reworded.jsonl` lists each such change.
"""

import ast

import pytest

from tests.release import cases
from tests.release.inputs import write_inputs

RECORDED = cases.recorded()
NEW_CODES = {
    *["config-id-mismatch", "turn-end-not-stop", "prompt-not-prefix", "no-generation-marks"],
    *["class-rebuilds-pipeline", "added-token-splits-words", "added-token-changes-spacing"],
    "stream-decode-differs",
}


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


def released_columns(lines, released):
    """The lines of a CSV file without the columns that were added at their ends."""
    added = lines[0].count(",") - released[0].count(",")
    return [line.rsplit(",", max(added, 0))[0] for line in lines]


def released_part(value, released):
    """The value without the fields that were added since, and with floats as approximations."""
    if isinstance(value, dict) and isinstance(released, dict):
        if "findings" in value:
            value = value | {
                "findings": [f for f in value["findings"] if f["code"] not in NEW_CODES]
            }
        if "notices" in value and "notices" in released:
            value = value | {"notices": [n for n in value["notices"] if n in released["notices"]]}
        if "out.csv" in value and "out.csv" in released:
            value = value | {"out.csv": released_columns(value["out.csv"], released["out.csv"])}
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


@pytest.mark.parametrize("row", cases.read_rows(cases.REWORDED), ids=lambda row: row["case"][:70])
def test_only_text_for_people_was_reworded(row):
    case, part = row["case"], row["part"]
    assert row["why"]
    if case in cases.COMMANDS:
        assert part in ("out.html", "stderr") or (part == "stdout" and "--json" not in case)
    else:
        assert ast.unparse(ast.parse(case, mode="eval").body.elts[part]).startswith("page_text(")


def test_no_recorded_case_was_dropped():
    assert [*RECORDED] == [*cases.COMMANDS, *cases.EXPRESSIONS, *cases.LINKS]
