"""A list that is cut says how much it leaves out."""

import json
import re

import pytest
from tokenizers import Tokenizer, models

import tokviz
from tokviz.analysis.explain.explanation import explain
from tokviz.model.piece import Piece
from tokviz.render.html import explain as explain_html
from tokviz.render.html.templating import environment
from tokviz.render.text.explain import _code_points

LETTERS = "abcdefghijklmnopqrst"


def test_the_groups_of_a_diff(run, tmp_path):
    rows = [json.dumps({"text": "a" * 70, "group": f"g{number}"}) for number in range(305)]
    (tmp_path / "a.jsonl").write_text("\n".join(rows))
    for name, merges in [("old.json", [("a", "a")]), ("new.json", [])]:
        Tokenizer(models.BPE({"a": 0, "aa": 1}, merges)).save(str(tmp_path / name))
    pair, report = [tmp_path / "old.json", tmp_path / "new.json"], tmp_path / "out.html"
    corpus = ["--corpus", tmp_path / "a.jsonl", "--group-by", "group"]
    output = run("diff", *pair, *corpus, "--html", report)[1]
    assert output.count("… and 275 more") == 2
    assert report.read_text("utf-8").count("… and 5 more. The JSON lists all.") == 2


def test_the_cells_of_a_pipeline(run):
    text = "a" + " a" * 129
    assert "… and 30 more" in run("show", "demo:bpe", "--text", text, "--explain")[1]
    explanation = explain(tokviz.load("demo:bpe")._handle, text)
    assert "… and 10 more" in explain_html.pipeline(explanation)


def test_a_deep_merge_tree_accounts_for_every_merge(run, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    merges = [(LETTERS[:end], LETTERS[end]) for end in range(1, len(LETTERS))]
    pieces = [*LETTERS, *map("".join, merges)]
    file = tmp_path / "tokenizer.json"
    Tokenizer(models.BPE({piece: id for id, piece in enumerate(pieces)}, merges)).save(str(file))
    output = " ".join(run("show", file, "--text", LETTERS, "--explain")[1].split())
    (reason,) = explain(tokviz.load(file)._handle, LETTERS).reasons
    for shown in (output, explain_html.forest(reason, len(merges))):
        hidden = int(re.search(r"and (\d+) more", shown)[1])
        assert len(re.findall(r"rank \d", shown)) + hidden == len(merges)


def test_the_code_points_of_a_rewrite():
    assert _code_points("a" * 11).endswith("U+0061 (and 3 more)")


@pytest.mark.parametrize(("count", "is_cut"), [(1006, False), (1010, True)])
def test_the_special_tokens_on_a_card(count, is_cut):
    source = environment().loader.get_source(environment(), "app.html")[0]
    template = environment().from_string(source + "{{ _specials(pieces) }}")
    shown = template.render(pieces=[Piece(id, f"<{id}>") for id in range(count)])
    assert ("… and 4 more" in shown, "… and" in shown) == (is_cut, is_cut)
