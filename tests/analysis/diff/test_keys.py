"""Users' programs read the keys of changes and causes, so a key here must never be renamed."""

from itertools import count

import pytest

import tokviz
from tests.analysis.diff.pairs import save
from tokviz.analysis.diff.changes import sentences
from tokviz.analysis.diff.changes.change import OtherSettingChange
from tokviz.analysis.diff.outputs import Aspect
from tokviz.analysis.diff.pair import pair_of
from tokviz.analysis.diff.symptoms import diagnose
from tokviz.model.definition import OTHER_SETTINGS

pytestmark = pytest.mark.usefixtures("fewer_probes")

PIECES = ["?", "x", "y", "z", " ", "xy", "yz"]
MERGES = [["x", "y"], ["y", "z"]]
FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
TEMPLATE = {"type": "BertProcessing", "cls": ["x", 1], "sep": ["y", 2]}
TRUNCATION = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}


def bpe(pieces=PIECES, merges=MERGES, **settings):
    vocabulary = {piece: id for id, piece in enumerate(pieces)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": merges, "unk_token": "?"}
    return {"model": model | settings}


def unigram(score_of_xy=-1.0, pieces=PIECES):
    vocabulary = [[piece, score_of_xy if piece == "xy" else -2.0] for piece in pieces]
    return {"model": {"type": "Unigram", "vocab": vocabulary, "unk_id": 0}}


def with_tokens(*contents, **flags):
    tokens = [
        {"id": id, "content": content} | FLAGS | flags
        for id, content in enumerate(contents, start=len(PIECES))
    ]
    return bpe() | {"added_tokens": tokens}


def with_step(stage, type, **settings):
    return bpe() | {stage: {"type": type} | settings}


def replacing(old, new, stage="normalizer"):
    return with_step(stage, "Replace", pattern={"String": old}, content=new)


SWAPPED_IDS = bpe(["?", "y", "x", *PIECES[3:]])
FEWER_PIECES = bpe(PIECES[:-1], MERGES[:1])
WORD_LEVEL = {"model": {"type": "WordLevel", "vocab": bpe()["model"]["vocab"], "unk_token": "?"}}

CHANGES = {
    "added_tokens.added": (bpe(), with_tokens("<a>")),
    "added_tokens.removed": (with_tokens("<a>"), bpe()),
    "added_tokens.flags": (with_tokens("<a>"), with_tokens("<a>", rstrip=True)),
    "normalizer.step_added": (bpe(), with_step("normalizer", "Lowercase")),
    "normalizer.content": (replacing("x", "y"), replacing("x", "z")),
    "pre_tokenizer.step_removed": (with_step("pre_tokenizer", "WhitespaceSplit"), bpe()),
    "model.fuse_unk": (bpe(), bpe(fuse_unk=True)),
    "model.type": (bpe(), WORD_LEVEL),
    "vocabulary.added": (FEWER_PIECES, bpe()),
    "vocabulary.removed": (bpe(), FEWER_PIECES),
    "merges.added": (bpe(merges=MERGES[:1]), bpe()),
    "merges.removed": (bpe(), bpe(merges=MERGES[:1])),
    "merges.reordered": (bpe(), bpe(merges=MERGES[::-1])),
    "scores.changed": (unigram(), unigram(score_of_xy=-9.0)),
    "post_processor.step_added": (bpe(), bpe() | {"post_processor": TEMPLATE}),
    "decoder.step_added": (bpe(), with_step("decoder", "Fuse")),
    "ids.renumbered": (bpe(), SWAPPED_IDS),
}

CHANGES_SINCE_A_SNAPSHOT = {
    "added_tokens.flags": CHANGES["added_tokens.flags"],
    "normalizer.step_added": CHANGES["normalizer.step_added"],
    "vocabulary.changed": (bpe(), bpe([*PIECES, "q"])),
    "merges.changed": CHANGES["merges.removed"],
    "scores.changed": CHANGES["scores.changed"],
    "ids.renumbered": CHANGES["ids.renumbered"],
    "ids.added_tokens": (with_tokens("<a>", "<b>"), with_tokens("<b>", "<a>")),
}

SYMPTOMS = {
    "added_tokens": (bpe(), with_tokens("<a>"), "<a>"),
    "added_tokens.flags": (*CHANGES["added_tokens.flags"], "<a> "),
    "normalizer.character": (bpe(), replacing("x", "y"), "x"),
    "normalizer.sequence": (bpe(), replacing("xz", "y"), "xz"),
    "normalizer.composition": (bpe(), with_step("normalizer", "NFC"), "e\u0301"),
    "normalizer.white_space": (bpe(), replacing("  ", " "), "x  x"),
    "pre_tokenizer": (
        bpe(),
        with_step(
            "pre_tokenizer", "Split", pattern={"String": "y"}, behavior="Isolated", invert=False
        ),
        "xy",
    ),
    "pre_tokenizer.white_space": (bpe(), with_step("pre_tokenizer", "WhitespaceSplit"), "x x"),
    "model": (*CHANGES["merges.removed"], "yz"),
    "model.tie": (
        bpe(["?", "x", "xx", "xxx"], [["x", "x"]]),
        unigram(pieces=["?", "x", "xx"]),
        "xxx",
    ),
    "model.byte_fallback": (
        bpe([*PIECES, "<0x71>"]),
        bpe([*PIECES, "<0x71>"], byte_fallback=True),
        "q",
    ),
    "post_processor": (*CHANGES["post_processor.step_added"], ""),
    "post_processor.truncation": (bpe(), bpe() | {"truncation": TRUNCATION}, "xxx"),
    "decoder": (*CHANGES["decoder.step_added"], "xx"),
    "decoder.unknown_token": (*CHANGES["decoder.step_added"], "xq"),
    "unexplained.failure": (bpe(), bpe(unk_token="<gone>"), "q"),
}


def keys(entries):
    return [entry["key"] for entry in entries]


@pytest.fixture
def files(tmp_path):
    return lambda old, new: (save(old, tmp_path / "old"), save(new, tmp_path / "new"))


@pytest.fixture
def check(run, files, tmp_path):
    """Check the new tokenizer against the old one's snapshot of a few texts."""

    def check(old, new):
        old, new = files(old, new)
        corpus, snapshot = tmp_path / "corpus.txt", tmp_path / "snapshot"
        corpus.write_text("x\nX\nxy\nyz\nq\n<a> x\n")
        assert run("snapshot", old, "--corpus", corpus, "--out", snapshot)[0] == 0
        return run("check", new, snapshot, "--json")[1]

    return check


@pytest.mark.parametrize("key", CHANGES)
def test_a_change_and_its_cause_have_one_key(key, files):
    result = tokviz.diff(*files(*CHANGES[key])).to_dict()
    assert keys(result["changes"]) == keys(result["causes"]) == [key]


@pytest.mark.parametrize("key", CHANGES_SINCE_A_SNAPSHOT)
def test_a_change_since_a_snapshot_and_its_cause_have_one_key(key, check):
    output = check(*CHANGES_SINCE_A_SNAPSHOT[key])
    assert keys(output["changes"]) == keys(output["causes"]) == [key]
    assert output["changes"][0]["exercised"]


def test_a_cause_that_a_snapshot_cannot_narrow_to_one_change_is_a_symptom(check):
    output = check(bpe(), FEWER_PIECES)
    assert keys(output["changes"]) == ["vocabulary.changed", "merges.changed"]
    assert keys(output["causes"]) == ["symptom.model"]


def test_a_setting_that_no_text_shows_has_a_key(files):
    result = tokviz.diff(*files(bpe(), bpe(dropout=0.5))).to_dict()
    assert (keys(result["changes"]), result["causes"]) == (["other.dropout"], [])
    names = ["dropout", "offsets", "roles", "spare_ids", "flavor", "single_eos", "llama_cpp"]
    current = {OtherSettingChange(name).key for name in OTHER_SETTINGS}
    assert current >= {f"other.{name}" for name in names}


@pytest.mark.parametrize("name", SYMPTOMS)
def test_the_key_of_a_symptom(name, files):
    old, new, text = SYMPTOMS[name]
    pair = pair_of(*(tokviz.load(file)._handle for file in files(old, new)))
    aspect = next(aspect for aspect in Aspect if pair.differing([text], aspect))
    assert diagnose(pair.old, pair.new, text, aspect).symptom.key == f"symptom.{name}"


def test_unrelated_vocabularies_are_one_symptom(files):
    # Vocabularies count as unrelated only if hundreds of pieces are unshared.
    old, new = (bpe(["?", *map(chr, range(at, at + 300))], merges=[]) for at in (0x4E00, 0x5E00))
    causes = tokviz.diff(*files(old, new)).causes
    assert [cause.key for cause in causes] == ["symptom.model.unrelated"]


@pytest.mark.parametrize("command", ["diff", "check"])
@pytest.mark.parametrize("wording", ["all alike", "never alike"])
def test_rewording_the_changes_alters_nothing_else(command, wording, check, files, monkeypatch):
    old = with_tokens("<a>", "<b>")
    new = with_tokens("<a>", "<b>", rstrip=True) | bpe(merges=MERGES[:1])
    new["normalizer"] = {"type": "Lowercase"}

    def result_without_sentences():
        output = check(old, new) if command == "check" else tokviz.diff(*files(old, new)).to_dict()
        for entry in output["causes"] + output["changes"]:
            del entry["summary"]
        return output

    expected = result_without_sentences()
    assert len(expected["causes"]) >= 3
    numbers = count()
    reworded = {"all alike": lambda *_: "Changed.", "never alike": lambda *_: f"<{next(numbers)}>"}
    monkeypatch.setattr(sentences, "describe", reworded[wording])
    assert result_without_sentences() == expected
