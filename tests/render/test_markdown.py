"""Markdown reports, read back by GitHub's own parser."""

import json
import pickle
from html.parser import HTMLParser
from pathlib import Path

import pytest
from cmarkgfm import github_flavored_markdown_to_html
from hypothesis import given
from hypothesis import strategies as st

import tokviz
from tokviz.render import markdown
from tokviz.render.blocks import (
    Code,
    Entry,
    Heading,
    Paragraph,
    Period,
    Report,
    Run,
    StageOutput,
    Step,
    Table,
    Tokens,
    Verdict,
    Witness,
)
from tokviz.render.text.labels import Cell, show_spaces, visible

MARKUP = [
    *"\\`*_~<>[]()|&$@#!:-+=.1a \n\t\x1b\u202e\xa0",
    *("```", "~~~", "    ", "<b>", "<!--", "&lt;", "[a](b)", "[^1]", "[ ]", "[!NOTE]", "---"),
    *("www.a.org", "https://a.org", "a@a.org", "@name", "#1", "GH-1", ":smile:", "1. ", "अ"),
]


class Page(HTMLParser):
    """The elements of a rendered report, its text, and the text outside code."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.prose, self.in_code = [], "", "", False
        self.feed(github_flavored_markdown_to_html(source))

    def handle_starttag(self, tag, _):
        self.in_code = tag == "code"
        self.tags += [tag] * (not self.in_code)

    def handle_endtag(self, _):
        self.in_code = False

    def handle_data(self, data):
        self.text += data
        self.prose += data * (not self.in_code)


def holding(text):
    """A report with this text in every place that users' text reaches."""
    cells = [Cell(text), Cell("a", text)]
    blocks = [
        Verdict("bad", "!", "Different", text, [text]),
        Heading(text, text),
        Paragraph(text),
        Paragraph(text, "note"),
        Entry(text, text, "bad", [("example", text)]),
        Table(text, [text, text], [[text, text]], text),
        Witness([("", text), (text, text)], [StageOutput("ids", cells, cells, blamed=False)]),
        Code("template", [text, text], is_diff=True),
        Tokens(bytes, [Run(0, "trained", text, [text])]),
        Period(text, text, is_unreadable=False),
        Step(Verdict("bad", "!", "Different", text), []),
    ]
    return Page(markdown.document(Report(text, blocks)))


@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=6).map("".join).filter(str.strip))
def test_a_text_stays_text(text):
    plain, page = holding("Ж"), holding(text)
    assert page.tags == plain.tags
    expected = plain.text.replace("Ж", visible(text))
    assert show_spaces("".join(page.text.split())).replace("␣", "") == show_spaces(
        "".join(expected.split())
    )
    # GitHub makes mentions, references and emoji of these after parsing, but not inside code.
    assert not any(mark in page.prose for mark in ("@", "#", "GH-", "$", ":smile:"))


@pytest.fixture
def files(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    Path("rows.jsonl").write_text(json.dumps({"text": "<b>a</b> | @name"}))
    Path("chat.json").write_text(json.dumps([{"role": "user", "content": "```\n<b>a</b>"}]))
    run("snapshot", "demo:bpe", "--corpus", "rows.jsonl", "--out", "snapshot")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("diff demo:bpe demo:pa", lambda: tokviz.diff("demo:bpe", "demo:pa")),
        ("lint demo:char", lambda: tokviz.lint("demo:char")),
        ("audit demo:bpe rows.jsonl", lambda: tokviz.audit("demo:bpe", "rows.jsonl")),
        ("history demo:bpe demo:bpe", lambda: tokviz.history("demo:bpe", "demo:bpe")),
        ("stats bytes --corpus rows.jsonl", lambda: tokviz.stats("bytes", corpus="rows.jsonl")),
        (
            "chat demo:chat --messages chat.json",
            lambda: tokviz.chat("demo:chat", messages="chat.json"),
        ),
        (
            "edit demo:bpe --add-token <b> --dry-run",
            lambda: tokviz.edit("demo:bpe", add_token="<b>", dry_run=True),
        ),
        ("check demo:bpe snapshot", None),
        ("convert demo:bpe --to huggingface --out converted --force", None),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_each_surface_gives_the_same_report(words, call, run):
    status, printed = run(*words.split(), "--markdown", "out.md")
    written = Path("out.md").read_text("utf-8")
    assert status < 2
    assert printed
    assert run(*words.split(), "--markdown", "-") == (status, written)
    assert "b" not in Page(written).tags
    if call:
        result = pickle.loads(pickle.dumps(call()))
        assert (result.to_markdown(), str(result)) == (written, printed.strip("\n"))


@pytest.mark.usefixtures("files")
def test_a_report_replaces_only_a_report(run):
    words = ["lint", "bytes", "--markdown", "README.md"]
    Path("README.md").write_text("# Mine")
    assert (run(*words)[0], Path("README.md").read_text()) == (2, "# Mine")
    assert (run(*words, "--force")[0], run(*words)[0]) == (0, 0)
    assert run("lint", "bytes", "--markdown", "-", "--json")[0] == 2
