"""`--ids-only`, `--allow-new-tokens` and `ids_kept`, and what each cause accounts for."""

import json
from itertools import combinations

import pytest
from tokenizers import Tokenizer

import tokviz
from tests import real
from tests.analysis.diff.pairs import save
from tests.folders import tokenizer_json, write

LINES = ["the cat and the dog", "Hello World", "in 2024, it was <|im_end|>  over", "zzz", "A"]


def add_token(tree):
    flags = tree["added_tokens"][0] | {"id": len(tree["model"]["vocab"])}
    tree["added_tokens"].append(flags | {"content": "<new>"})


def add_piece(tree):
    tree["model"]["vocab"]["zz"] = len(tree["model"]["vocab"])
    tree["model"]["merges"].append(["z", "z"])


def promote_piece(tree):
    flags = tree["added_tokens"][0] | {"id": tree["model"]["vocab"]["t"]}
    tree["added_tokens"].append(flags | {"content": "t", "special": False})


def move_ids(tree):
    vocabulary = tree["model"]["vocab"]
    tree["model"]["vocab"] = {piece: id + (id >= 100) for piece, id in vocabulary.items()}


def drop_merge(tree):
    tree["model"]["merges"].pop(0)


def prefix_space(tree):
    tree["pre_tokenizer"]["add_prefix_space"] = True


def lowercase(tree):
    tree["normalizer"] = {"type": "Lowercase"}


def strip(tree):
    tree["added_tokens"][2]["rstrip"] = True


def other_decoder(tree):
    tree["decoder"] = {"type": "Fuse"}


def changed(folder, *changes):
    tree = tokenizer_json()
    for change in changes:
        change(tree)
    return write(folder, {"tokenizer.json": tree})


@pytest.mark.parametrize(
    ("changes", "ids_kept", "passes_with"),
    [
        ([add_token], True, "--allow-new-tokens"),
        ([add_piece], True, "--allow-new-tokens"),
        ([add_piece, add_token], True, "--allow-new-tokens"),
        ([other_decoder], True, "--ids-only"),
        ([promote_piece], True, None),
        ([add_token, drop_merge], True, None),
        ([add_token, lowercase], True, None),
        ([move_ids], False, None),
    ],
    ids=lambda value: "+".join(f.__name__ for f in value) if isinstance(value, list) else None,
)
def test_what_passes(changes, ids_kept, passes_with, run, tmp_path):
    old, new = changed(tmp_path / "old"), changed(tmp_path / "new", *changes)
    corpus = write(tmp_path, {"a.txt": "\n".join(LINES)}) / "a.txt"
    run("snapshot", old, "--corpus", corpus, "--out", tmp_path / "snapshot")
    for command in (["diff", old, new], ["check", new, tmp_path / "snapshot"]):
        status, output = run(*command, "--json")
        assert (status, output["ids_kept"]) == (1, ids_kept)
        for option in ("--ids-only", "--allow-new-tokens"):
            status, text = run(*command, option)
            assert status == (option != passes_with), text
            assert text.split("\n")[1].startswith(("Different", "Changed")) == bool(status)


STAGES = {
    strip: "added_tokens",
    lowercase: "normalizer",
    prefix_space: "pre_tokenizer",
    drop_merge: "model",
    other_decoder: "decoder",
    move_ids: "ids",
}


@pytest.mark.parametrize("with_corpus", [False, True])
@pytest.mark.slow
@pytest.mark.parametrize(
    "pair", [*combinations(STAGES, 2)], ids=lambda p: "+".join(map(STAGES.get, p))
)
def test_neither_of_two_changes_hides_the_other(pair, with_corpus, tmp_path):
    old, new = changed(tmp_path / "old"), changed(tmp_path / "new", *pair)
    corpus = write(tmp_path, {"a.txt": "\n".join(LINES)}) / "a.txt" if with_corpus else None
    result = tokviz.diff(old, new, corpus=corpus)
    assert {cause.stage for cause in result.causes} == {STAGES[change] for change in pair}
    assert result.unexercised == []
    if with_corpus:
        by_stage = {cause.stage: cause.token_change for cause in result.causes}
        assert by_stage.get("ids", 0) == by_stage.get("decoder", 0) == 0
        if by_stage.keys() & {"ids", "decoder"}:  # Two others can interact.
            assert sum(by_stage.values()) == result.tokens["new"] - result.tokens["old"]


def test_a_causes_examples_cover_each_group(tmp_path):
    files = {
        f"{group}.txt": "Hello World, " * (40 if group == "a" else 1) + "\n" for group in "abcdefgh"
    }
    files["a.txt"] *= 30
    corpus = write(tmp_path / "corpus", files)
    old, new = changed(tmp_path / "old"), changed(tmp_path / "new", lowercase)
    (cause,) = tokviz.diff(old, new, corpus=corpus).causes
    assert {example.group for example in cause.examples} == {*"abcdefgh"}


def test_a_changed_regex_gets_a_text_that_it_matches(tmp_path):
    old = changed(tmp_path / "old")
    for pattern in (r"\d{3}-\d{2}-\d{4}", r"[a-z]+@[a-z]+\.(com|org)", r"0x\h{8}|\p{Thai}{2}!"):
        replace = {"type": "Replace", "pattern": {"Regex": pattern}, "content": "#"}
        new = write(
            tmp_path / "new", {"tokenizer.json": tokenizer_json() | {"normalizer": replace}}
        )
        (cause,) = tokviz.diff(old, new).causes
        assert cause.new.decoded == "#"


@pytest.mark.slow
def test_scores_that_moved_by_rounding(run, tmp_path):
    old = real.copy("google-t5/t5-small", tmp_path / "old", "tokenizer.json") / "tokenizer.json"
    tree = json.loads(Tokenizer.from_file(str(old)).to_str())
    corpus = write(tmp_path, {"a.txt": "\n".join(LINES)}) / "a.txt"
    new = save(tree, write(tmp_path / "new", {}) / "tokenizer.json")
    (change,) = tokviz.diff(old, new, corpus=corpus).changes
    assert change.summary.startswith("Rounding moved scores by at most 2e-15")
    run("snapshot", old, "--corpus", corpus, "--out", tmp_path / "snapshot")
    status, output = run("check", new, tmp_path / "snapshot", "--json")
    assert (status, output["verdict"]) == (0, "no_difference_found")

    tree["model"]["vocab"][5000][1] -= 0.001
    save(tree, new)
    assert tokviz.diff(old, new, corpus=corpus).changes[1].summary.startswith("The score of")
    assert run("check", new, tmp_path / "snapshot")[0] == 1


@pytest.mark.slow
def test_a_port_whose_unknowns_decode_otherwise(tmp_path):
    corpus = write(tmp_path, {"a.txt": "a llama 🦙 here\nplain"}) / "a.txt"
    folder = real.copy("google-t5/t5-small", tmp_path / "t5", "tokenizer.json")
    tree = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    port = save(tree | {"post_processor": None}, tmp_path / "port.json")
    result = tokviz.diff(real.path("t5-spm"), port, corpus=corpus)
    assert [cause.stage for cause in result.causes] == ["decoder"]
    assert tokviz.diff(real.path("t5-spm"), port, corpus=corpus, ids_only=True).passed
    only = [c.summary.split(": ")[1] for c in result.changes if c.summary.startswith("Only the")]
    assert only
    assert not any("<pad>" in pieces or "</s>" in pieces for pieces in only)
