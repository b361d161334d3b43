import random
from itertools import pairwise

import pytest

import tokviz
from tests.folders import CHATML, chat_model, tokenizer_json, write
from tests.hub_mock import REPOSITORY, hub
from tokviz import api

SOUND = chat_model()
NO_TEMPLATE = chat_model(chat_template=...)
FEWER_MERGES = NO_TEMPLATE | {"tokenizer.json": tokenizer_json()}
FEWER_MERGES["tokenizer.json"]["model"]["merges"].pop()


def checkpoints(folder, *models):
    for number, files in enumerate(models, 1):
        write(folder / f"checkpoint-{number * 500}", files)
    return folder


def pairs(changes):
    return [(c["old"], c["new"], [cause["stage"] for cause in c["causes"]]) for c in changes]


def test_where_and_why(run, tmp_path):
    checkpoints(tmp_path / "run", SOUND, SOUND, NO_TEMPLATE, NO_TEMPLATE, FEWER_MERGES)
    write(tmp_path / "run" / "logs", {"events": b"\0"})
    status, output = run("history", tmp_path / "run", "--json", "--html", tmp_path / "out.html")
    assert status == 1
    assert output["tokenizers"] == [f"checkpoint-{step}" for step in range(500, 3000, 500)]
    assert pairs(output["changes"]) == [
        ("checkpoint-1000", "checkpoint-1500", ["chat_template"]),
        ("checkpoint-2000", "checkpoint-2500", ["model"]),
    ]
    alone = run("diff", *(tmp_path / "run" / f"checkpoint-{n}" for n in (2000, 2500)), "--json")[1]
    assert {"version": 1, **output["changes"][1]} == alone
    assert "2 changes" in (tmp_path / "out.html").read_text("utf-8")
    result = tokviz.history(tmp_path / "run")
    assert {"version": 1, **result.to_dict()} == output
    statuses = ["first", "identical", "different", "identical", "different"]
    assert result.to_frame()["status"].tolist() == statuses


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.usefixtures("fewer_probes")
def test_it_lists_what_diff_finds_between_neighbours(seed, tmp_path):
    resaved = SOUND | {"tokenizer_config.json": SOUND["tokenizer_config.json"] | {"backend": "x"}}
    other_stop = SOUND | {"generation_config.json": {"eos_token_id": 0}}
    in_a_file = NO_TEMPLATE | {"chat_template.jinja": CHATML}
    models = random.Random(seed).choices([SOUND, resaved, other_stop, in_a_file, FEWER_MERGES], k=6)
    folders = [write(tmp_path / f"step{n}", files) for n, files in enumerate(models)]
    diffs = [tokviz.diff(*pair).to_dict() for pair in pairwise(folders)]
    expected = [diff for diff in diffs if diff["verdict"] != "identical"]
    assert tokviz.history(tmp_path).to_dict()["changes"] == expected
    assert tokviz.history(folders).to_dict()["changes"] == expected


def test_equal_files_are_opened_once(tmp_path, monkeypatch):
    for step in range(30):
        write(tmp_path / str(step), chat_model(name_or_path=f"/runs/{step}"))
    opened, open_spec = [], api.open_spec
    monkeypatch.setattr(api, "open_spec", lambda spec: opened.append(spec) or open_spec(spec))
    result = tokviz.history(tmp_path)
    assert (len(opened), len(result.tokenizers), result.changes, result.passed) == (1, 30, [], True)


def test_a_broken_checkpoint_is_named_and_never_passes(run, tmp_path):
    cut = SOUND | {"tokenizer.json": '{"model": {"ty'}
    checkpoints(tmp_path, SOUND, cut, SOUND | {"tokenizer.json": None}, SOUND, {"config.json": {}})
    status, output = run("history", tmp_path, "--json")
    assert (status, output["changes"]) == (1, [])
    assert [entry["tokenizer"][11:] for entry in output["unreadable"]] == ["1000", "1500"]
    assert output["notices"] == ["No tokenizer is in checkpoint-2500."]
    text = run("history", tmp_path)[1]
    assert text.startswith("Incomplete. 2 could not be read. The other 2 are identical.")
    assert "the same as checkpoint-500" in text
    assert run("history", tmp_path / "checkpoint-500", tmp_path / "checkpoint-1000")[0] == 2


def test_the_finished_model_comes_last_and_a_subfolder_counts(tmp_path):
    write(tmp_path / "run", NO_TEMPLATE)
    write(tmp_path / "run" / "step-20" / "tokenizer", SOUND)
    write(tmp_path / "run" / "Step-3", SOUND)
    write(tmp_path / "run" / "best", SOUND)
    result = tokviz.history(tmp_path / "run")
    assert result.tokenizers == ["Step-3", "step-20", "best", "run"]
    assert [change.new for change in result.changes] == ["run"]


@pytest.mark.slow
@pytest.mark.usefixtures("fewer_probes")
def test_named_tokenizers_keep_their_order(tmp_path):
    folders = sorted(checkpoints(tmp_path, SOUND, SOUND).iterdir())
    result = tokviz.history(*folders)
    assert result.tokenizers == ["checkpoint-1000", "checkpoint-500"]
    assert "in the order given" in result.notices[0]
    result = tokviz.history("demo:bpe", tokviz.load("demo:bpe"), "bytes")
    assert [change.new for change in result.changes] == ["bytes"]


def test_a_corpus_and_the_allowances(run, tmp_path):
    grown = tokenizer_json()
    flags = grown["added_tokens"][0] | {"id": len(grown["model"]["vocab"]), "content": "<new>"}
    grown["added_tokens"].append(flags)
    unlisted = chat_model(added_tokens_decoder=...)  # A list would hide the file's new token.
    checkpoints(tmp_path / "run", unlisted, unlisted | {"tokenizer.json": grown})
    corpus = write(tmp_path, {"a.txt": "one <new>\ntwo\n"}) / "a.txt"
    status, output = run("history", tmp_path / "run", "--corpus", corpus, "--json")
    assert (status, output["changes"][0]["documents"]) == (1, {"total": 2, "different": 1})
    assert run("history", tmp_path / "run", "--allow-new-tokens")[0] == 0


@pytest.mark.parametrize("name", ["demo:bpe", "bytes", "."])
def test_one_tokenizer_has_no_history(name, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output = run("history", name)
    assert status == 2
    assert "no checkpoints with a tokenizer" in output


@pytest.mark.slow
def test_a_hub_models_commits(tmp_path):
    card, weights = {"README.md": b"A model"}, {"model.safetensors": b"\0" * 99}
    commits = [card, SOUND, SOUND | card | weights, NO_TEMPLATE, card, NO_TEMPLATE]
    with hub(commits, tmp_path) as server:
        status, output = server.run("history", f"hf:{REPOSITORY}", "--json")
        names = [f"hf:{REPOSITORY}@{id}" for id in server.commits]
        assert (status, output["tokenizers"]) == (1, [*names[1:4], names[5]])
        assert pairs(output["changes"]) == [(names[2], names[3], ["chat_template"])]
        assert "missing in 1 commit" in output["notices"][0]
        assert server.downloaded.count("tokenizer.json") == 1
        assert "model.safetensors" not in server.downloaded
        status, text = server.run("history", names[2])
        assert status == 0
        assert "(2025-01-02, Save 2)" in text
        status, text = server.run("history", "hf:owner/other")
        assert status == 2
        assert "no such repository" in text
