"""Sentences that must not claim more than was checked."""

import json

import pytest

import tokviz
from tokviz.render.text.labels import round_trip_detail


@pytest.fixture
def letters(tmp_path):
    """Make a tokenizer of these letters, which drops all others."""

    def make(name, alphabet):
        ids = {letter: id for id, letter in enumerate(alphabet)}
        tree = {"type": "char", "special_tokens": [], "stoi": ids, "itos": [*alphabet]}
        (tmp_path / name).write_text(json.dumps(tree))
        return tmp_path / name

    return make


@pytest.mark.parametrize(
    ("text", "original", "decoded"),
    [("aéb", "éb", "b"), ("é" + "a" * 12, "é" + "a" * 11 + "…", "a" * 12)],
)
def test_an_excerpt_that_goes_on_says_so(letters, text, original, decoded):
    detail = round_trip_detail(tokviz.load(letters("ab.json", "ab")).inspect(text))
    assert f"“{original}”\u2069 decodes as \u2068“{decoded}”" in detail


def test_changes_across_formats_are_not_called_unexercised(run, letters, tmp_path):
    new = tmp_path / "new.json"
    new.write_text(json.dumps({"type": "codepoint", "id_to_char": [*"abcdefghijklmnopqrs"]}))
    _, shown = run("diff", letters("old.json", "abcdefghijklmnopqrst"), new)
    assert "Changes that could not be tried alone" in shown
    assert "no text exercised" not in shown


def test_an_explanation_names_the_options_that_it_leaves_out(run):
    command = ["show", "demo:bpe", "--text", "the cat", "--explain"]
    assert "after it: --bos, --max-len." in " ".join(
        run(*command, "--bos", "--max-len", 2)[1].split()
    )
    assert "leave out" not in run(*command)[1]
