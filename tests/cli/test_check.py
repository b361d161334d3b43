import shutil
from pathlib import Path

import pytest

from tests import zoo
from tests.analysis.diff.pairs import ROWS, definition, native, save, token
from tests.formats.test_engines import EXAMPLES, command
from tests.scale import thorough
from tokviz.runtime.resources import DEMOS

VERSION_1 = Path(__file__).with_name("snapshot-v1.jsonl")
VERSION_2 = Path(__file__).with_name("snapshot-v2.jsonl")
TINY = Path(__file__).with_name("snapshot-v1-tokenizer.json")


@pytest.fixture
def snapshot(run, tmp_path):
    def snapshot(tokenizer, text=None):
        corpus = []
        if text is not None:
            (tmp_path / "corpus.txt").write_text(text, encoding="utf-8")
            corpus = ["--corpus", tmp_path / "corpus.txt"]
        assert run("snapshot", tokenizer, *corpus, "--out", tmp_path / "snapshot")[0] == 0
        return tmp_path / "snapshot"

    return snapshot


USUAL_ROWS = {"rstrip", "digits", "last merge"}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name if name in USUAL_ROWS else thorough(name) for name in ROWS])
def test_the_built_in_probes_catch_each_regression(name, run, snapshot, tmp_path):
    old, new = ROWS[name].files(tmp_path)
    file, before, after = snapshot(old), native(old), native(new)
    old.unlink()
    status, output = run("check", new, file, "--json")
    assert (status, {cause["stage"] for cause in output["causes"]}) == (1, {ROWS[name].stage})
    for cause in output["causes"]:
        results = before(cause["witness"]), after(cause["witness"])
        assert results[0] != results[1]
        assert (cause["old_ids"], cause["new_ids"]) == (results[0][0], results[1][0])


@pytest.mark.parametrize(
    "name", ["bytes", "demo:unigram", "demo:pa", "demo:char", "demo:codepoint"]
)
def test_a_tokenizer_passes_its_own_snapshot(name, run, snapshot):
    file = snapshot(name)
    first = file.read_bytes()
    assert snapshot(name).read_bytes() == first
    file.write_bytes(b"\xef\xbb\xbf" + first.replace(b"\n", b"\r\n") + b"\r\n")
    status, output = run("check", name, file, "--json")
    assert (status, output["verdict"]) == (0, "identical")


@pytest.mark.slow
def test_a_change_that_no_stored_text_exercises(run, snapshot, tmp_path):
    old, new = ROWS["last merge"].files(tmp_path)
    file = snapshot(old, "hello")
    status, output = run("check", new, file, "--json")
    assert (status, output["verdict"]) == (1, "no_difference_found")
    count = len(definition("gpt2")["model"]["merges"])
    summary = f"The model's merges changed (from {count:,} to {count - 1:,})."
    assert output["changes"][0]["summary"] == summary
    assert run("check", new, file, "--allow-unexercised")[0] == 0


@pytest.mark.slow
def test_a_changed_step_gets_a_witness_that_was_not_stored(run, snapshot, tmp_path):
    old, new = ROWS["rstrip"].files(tmp_path)
    output = run("check", new, snapshot(old, "hello"), "--json")[1]
    assert [cause["witness"] for cause in output["causes"]] == ["<|im_end|> "]


@pytest.mark.slow
def test_a_step_and_a_table_are_told_apart(run, snapshot, tmp_path):
    tree = definition("gpt2")
    tree["model"]["merges"].pop()
    token(tree, "<|endoftext|>")["lstrip"] = True
    file = snapshot(save(definition("gpt2"), tmp_path / "old"), "a <|endoftext|>\nshe gazed\nhello")
    output = run("check", save(tree, tmp_path / "new"), file, "--json")[1]
    assert [(cause["stage"], cause["witness"]) for cause in output["causes"]] == [
        ("added_tokens", "a <|endoftext|>"),
        ("model", "she gazed"),
    ]
    assert output["documents"] == {"total": 3, "different": 2}


def test_an_engine_can_be_held_to_a_files_snapshot(run, snapshot):
    file = DEMOS / "yaml" / "tokenizer.json"
    engine = command(EXAMPLES / "tokenizers_library.py", file)
    status, output = run("check", engine, snapshot(file, "a: 1"), "--json")
    assert (status, output["verdict"]) == (0, "no_difference_found")


def test_version_1_still_opens(run):
    assert run("check", TINY, VERSION_1, "--json")[1]["verdict"] == "identical"


def test_version_1_says_what_it_does_not_cover(run, tmp_path):
    shutil.copyfile(TINY, tmp_path / "tokenizer.json")
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": 1}')
    status, output = run("check", tmp_path, VERSION_1, "--json")
    assert (status, output["verdict"]) == (0, "no_difference_found")
    assert "The snapshot is of version 1" in output["notices"][0]


def test_version_2_still_opens(run, tmp_path):
    model = shutil.copytree(VERSION_2.with_name("snapshot-v2-model"), tmp_path / "model")
    assert run("check", model, VERSION_2, "--json")[1]["verdict"] == "identical"
    (model / "additional_chat_templates" / "twice.jinja").unlink()
    (model / "generation_config.json").write_text('{"eos_token_id": 1}')
    causes = run("check", model, VERSION_2, "--json")[1]["causes"]
    assert {cause["stage"] for cause in causes} == {"chat_template", "config"}


def test_hidden_characters_are_escaped_and_letters_are_not(snapshot):
    assert '"text": "é\\u202e\\u2028"' in snapshot("bytes", "é\u202e\u2028").read_text("utf-8")


def test_a_snapshot_beside_its_tokenizer_is_not_taken_for_one(run, tmp_path):
    zoo.build("word-piece", tmp_path)
    for _ in range(2):
        status, output = run("snapshot", tmp_path, "--out", tmp_path / "ids.snapshot")
        assert status == 0
        assert "also holds" not in output


def test_a_failed_run_leaves_the_earlier_snapshot(run, snapshot, tmp_path):
    file = snapshot("bytes", "a")
    before = file.read_bytes()
    (tmp_path / "z.jsonl").write_text("{")
    words = [
        "snapshot",
        "bytes",
        "--corpus",
        tmp_path / "corpus.txt",
        tmp_path / "z.jsonl",
        "--out",
    ]
    assert run(*words, file)[0] == 2
    assert (file.read_bytes(), len([*tmp_path.iterdir()])) == (before, 3)
    assert "reads this file" in run(*words, tmp_path / "corpus.txt")[1]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "not a snapshot"),
        (lambda text: text.replace('snapshot": 1', 'snapshot": 4'), "Upgrade tokviz"),
        (lambda text: text.rsplit("\n", 2)[0], "cut short"),
        (lambda text: text.replace('"texts": 3', '"texts": 4'), "3 texts, not 4"),
        (lambda text: text.replace('"ids": [', '"ids": ["x", '), "damaged"),
        (lambda text: text.replace('"table": "merges"', '"table": []'), "damaged"),
        (lambda text: text.replace('{"texts"', '<<<<<<< HEAD\n{"texts"'), "merge conflict"),
    ],
)
def test_a_damaged_snapshot(damage, message, run, tmp_path):
    (tmp_path / "snapshot").write_text(damage(VERSION_1.read_text("utf-8")), encoding="utf-8")
    status, output = run("check", TINY, tmp_path / "snapshot")
    assert status == 2
    assert message in output


def test_version_2_says_what_it_cannot_vouch_for(run, tmp_path):
    model = shutil.copytree(VERSION_2.with_name("snapshot-v2-model"), tmp_path / "model")
    (model / "sentence_bert_config.json").write_text('{"max_seq_length": 128}')
    status, output = run("check", model, VERSION_2, "--json")
    assert (status, output["verdict"]) == (0, "no_difference_found")
    assert "sentence_bert_config.json" in " ".join(output["notices"])
