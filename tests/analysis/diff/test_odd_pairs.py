"""Changes that are rare, or that break a tokenizer."""

import pytest

import tokviz
from tests.analysis.diff.pairs import save

VOCABULARY = {piece: id for id, piece in enumerate(["?", "a", "b", "ab", "##a", "##b", "<x>"])}
BPE = {"type": "BPE", "vocab": VOCABULARY, "merges": [["a", "b"]], "unk_token": "?"}
WORDS = {"type": "WordLevel", "vocab": VOCABULARY, "unk_token": "?"}
PIECES = WORDS | {
    "type": "WordPiece",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 9,
}
FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)


def bert(id):
    return {
        "model": BPE,
        "post_processor": {"type": "BertProcessing", "cls": ["a", id], "sep": ["b", 2]},
    }


def added(**flags):
    return {"model": BPE, "added_tokens": [{"id": 6, "content": "<x>"} | FLAGS | flags]}


def characters(*itos):
    return {"type": "char", "itos": itos, "stoi": {c: id for id, c in enumerate(itos)}}


@pytest.mark.parametrize(
    ("old", "new", "stage", "says"),
    [
        (bert(1), bert(999), "post_processor", "999"),
        ({"model": PIECES}, {"model": WORDS}, "model", "was WordPiece and is now WordLevel"),
        ({"model": BPE}, {"model": PIECES}, "model", "was BPE and is now WordPiece"),
        ({"model": BPE}, {"model": BPE | {"unk_token": "<gone>"}}, "model", "unk_token"),
        (added(), added(special=True), "added_tokens", "now has special on"),
        (characters("a", "b"), characters("a", "ж"), "model", "The piece b (id 1) was removed"),
        (characters("a"), {"id_to_char": ["a", "b"]}, "model", ""),
    ],
)
@pytest.mark.usefixtures("fewer_probes")
def test_the_stage_and_a_witness_that_shows_it(old, new, stage, says, tmp_path):
    causes = tokviz.diff(save(old, tmp_path / "old"), save(new, tmp_path / "new")).causes
    assert {cause.stage for cause in causes} - {"ids"} == {stage}
    assert says in causes[0].summary
    assert all(
        cause.old[:2] != cause.new[:2] or cause.old.pieces != cause.new.pieces for cause in causes
    )


def test_an_output_never_replaces_an_input(run, tmp_path):
    file, text = save({"model": BPE}, tmp_path / "tokenizer.json"), tmp_path / "text"
    text.write_text("a")
    before = file.read_bytes()
    assert run("show", tmp_path, "--text", "a", "--html", file)[0] == 2
    assert run("show", "bytes", "--file", text, "--html", text)[0] == 2
    assert run("stats", "bytes", "--corpus", text, "--csv", text)[0] == 2
    assert (file.read_bytes(), text.read_text()) == (before, "a")
    (config := tmp_path / "tokenizer_config.json").write_text("{}")
    assert run("show", tmp_path, "--text", "a", "--html", config)[0] == 2
    twice = ["--csv", tmp_path / "out", "--html", tmp_path / "out"]
    assert "two outputs" in run("stats", "bytes", "--corpus", text, *twice)[1]
    assert (config.read_text(), (tmp_path / "out").exists()) == ("{}", False)


def test_a_vocabulary_that_drops_everything_is_lossy(tmp_path):
    (tmp_path / "text").write_text("abc")
    assert tokviz.stats(save(characters(), tmp_path / "empty"), corpus=tmp_path / "text").rows[0][
        "lossy"
    ]


@pytest.mark.parametrize(
    ("normalizer", "piece", "witness"), [("NFC", "é", "ae\u0301"), ("Lowercase", "b", "AB")]
)
def test_a_merge_that_an_added_token_hides(normalizer, piece, witness, tmp_path):
    ids = {"?": 0, "a": 1, piece: 2, f"a{piece}": 3, "<x>": 4}
    tree = {
        "normalizer": {"type": normalizer},
        "added_tokens": [{"id": 2, "content": piece} | FLAGS],
    }
    old, new = (
        save(tree | {"model": BPE | {"vocab": ids, "merges": merges}}, tmp_path / name)
        for name, merges in (("old", [["a", piece]]), ("new", []))
    )
    (cause,) = tokviz.diff(old, new).causes
    assert (cause.witness, cause.old_ids, cause.new_ids) == (witness, [3], [1, 2])
