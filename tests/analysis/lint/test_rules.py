"""What holds for every lint rule, and how the rules are found and run."""

import re
import subprocess
import sys
from importlib import import_module, reload
from pathlib import Path

import pytest

import tokviz
from tests.analysis.diff.pairs import CUT
from tests.analysis.lint.test_folder import THINKS, model, stops
from tests.folders import write
from tokviz.analysis.lint import context, rules
from tokviz.analysis.lint.finding import SEVERITIES
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.runtime.errors import TransientError

NEW_RULE = """
from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.lint.rule import IN_TEMPLATE, Rule

RULE = Rule("leaks-repr", "error", "The model reads Python.", "Test for it.", IN_TEMPLATE)

def check(context):
    (rendering,) = context.render([Conversation([{"role": "user", "content": [{"text": "a"}]}])])
    if "{'text'" in rendering.text:
        yield RULE.finding("The template writes a dict.", rendering.text)
"""


@pytest.mark.parametrize("code", rules.CODES)
def test_a_rule_has_its_code_a_description_and_a_fix_or_a_reason(code):
    module = import_module(f"{rules.__name__}.{code.replace('-', '_')}")
    assert module.RULE.code == code
    assert module.__doc__
    assert module.RULE.why_not_fixed or module.fix


def test_each_rule_has_one_row_in_the_manual():
    manual = (Path(tokviz.__file__).parent.parent / "docs" / "lint.md").read_text("utf-8")
    assert "pad-is-eos" in rules.CODES
    assert sorted(re.findall(r"^\| `(.*?)` \|", manual, re.M)) == rules.CODES


@pytest.fixture
def new_rule(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    (folder / "leaks_repr.py").write_text(NEW_RULE)
    rules.__path__.append(str(folder))
    exec(Path(rules.__file__).read_text("utf-8"), vars(rules))  # `reload` resets the path.
    yield
    reload(rules)


@pytest.mark.usefixtures("new_rule")
def test_a_new_file_is_a_new_rule(tmp_path):
    write(tmp_path, model())
    assert tokviz.lint(tmp_path).findings[0].code == "leaks-repr"
    assert tokviz.lint(tmp_path, ignore="leaks-repr").ignored == ["leaks-repr"]


def test_no_rule_is_imported_before_a_lint():
    program = "import sys, tokviz.api, tokviz.cli.edit, tokviz.cli.lint; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert [name for name in modules if name.startswith(rules.__name__)] == [rules.__name__]


@pytest.fixture
def faulty(tmp_path):
    files = model(stops(0), chat_template=THINKS, pad_token="<|im_end|>")
    files["tokenizer.json"]["truncation"] = CUT | {"max_length": 50}
    files["config.json"] = {"bos_token_id": 7}
    return write(tmp_path, files)


def test_the_order_is_by_severity_and_code_in_a_worker_too(faulty, run):
    findings = [finding.to_dict() for finding in tokviz.lint(faulty).findings]
    keys = [(SEVERITIES.index(finding["severity"]), finding["code"]) for finding in findings]
    assert {severity for severity, _ in keys} == {0, 1, 2}
    assert keys == sorted(keys)
    assert run("lint", faulty, "--json")[1]["findings"] == findings


def test_a_text_is_in_the_file_only_if_the_folder_does_not_show_it(faulty):
    findings = {finding.code: finding for finding in tokviz.lint(faulty).findings}
    assert findings["pad-is-eos"].inspect_text
    assert not findings["pad-is-eos"].in_file
    cut = findings["baked-truncation"]
    assert len(tokviz.load(faulty / "tokenizer.json").encode(cut.inspect_text)) == 50
    assert cut.in_file == (len(tokviz.load(faulty).encode(cut.inspect_text)) > 50)
    assert "in_file" not in cut.to_dict()
    assert not any(finding.in_file for finding in tokviz.lint(faulty / "tokenizer.json").findings)


def test_the_rules_share_one_rendering(faulty, monkeypatch):
    calls, render_all = [], context.render_all
    monkeypatch.setattr(context, "render_all", lambda *args: calls.append(1) or render_all(*args))
    codes = {finding.code for finding in tokviz.lint(faulty).findings}
    assert codes >= {"turn-end-not-stop", "prompt-not-prefix"}
    assert len(calls) == 1


@pytest.mark.parametrize(("owner", "name"), [(HuggingFace, "decode"), (context, "render_all")])
def test_a_fault_of_the_machine_is_no_finding(owner, name, faulty, monkeypatch):
    original, errors = getattr(owner, name), [TransientError("The disk is full.")]

    def fail_once(*args, **options):
        if errors:
            raise errors.pop()
        return original(*args, **options)

    tokenizer = tokviz.load(faulty)
    monkeypatch.setattr(owner, name, fail_once)
    with pytest.raises(TransientError):
        tokviz.lint(tokenizer)
