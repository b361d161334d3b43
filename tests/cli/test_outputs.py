"""No command replaces a file that is not its own to replace."""

import json
import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from tests import folders
from tests.processes import TOKVIZ
from tokviz.building.training.recipes import FLAVORS
from tokviz.cli.commands import COMMANDS
from tokviz.cli.parsing import whole_parser
from tokviz.runtime.resources import DEMOS, SAMPLE_TEXTS

ENGLISH = SAMPLE_TEXTS / "parallel" / "eng_Latn.txt"
WRITERS = [
    ["show", "bytes", "--text", "a", "--html"],
    ["stats", "bytes", "--corpus", ENGLISH, "--csv"],
    ["snapshot", "bytes", "--corpus", ENGLISH, "--out"],
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_every_command_that_writes_has_force():
    (commands,) = (a.choices for a in whole_parser()._actions if isinstance(a.choices, dict))
    flags = {name: {*commands[name]._option_string_actions} for name in COMMANDS}
    writers = {name for name in COMMANDS if flags[name] & {"--html", "--csv", "--out"}}
    assert len(writers) > 10
    assert writers == {name for name in COMMANDS if "--force" in flags[name]}


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: words[-1])
def test_only_an_empty_file_or_one_of_the_same_kind_is_replaced(words, run):
    out = Path("out")
    out.touch(0o640)
    assert run(*words, out)[0] == 0
    written = out.read_bytes()
    assert (run(*words, out)[0], out.read_bytes(), mode(out)) == (0, written, 0o640)

    others = [b"tokenizer,score\n", b"<!doctype html><title>Mine</title>", b"\0weights", b"\n"]
    for other in WRITERS:
        if other != words and run(*other, "other", "--force")[0] == 0:
            others.append(Path("other").read_bytes())
    assert len(others) == 6
    for content in others:
        out.write_bytes(content)
        status, message = run(*words, out)
        assert (status, out.read_bytes()) == (2, content)
        assert "--force" in message
    assert (run(*words, out, "--force")[0], out.read_bytes(), mode(out)) == (0, written, 0o640)
    assert sorted(os.listdir()) == ["other", "out"]  # noqa: PTH208


def test_a_forgotten_name_does_not_turn_data_into_a_report(run):
    for name in ("a.jsonl", "b.jsonl"):
        Path(name).write_text('{"text": "a"}\n')
    assert run("audit", "demo:bpe", "--html", "a.jsonl", "b.jsonl")[0] == 2
    assert Path("a.jsonl").read_text() == '{"text": "a"}\n'


@pytest.mark.parametrize(
    ("words", "victim"),
    [
        ("show bytes --ids ids --html", "ids"),
        ("show bytes --file link --html", "ids"),
        ("show bytes --file hard --html", "ids"),
        ("show m --text a --html", "m/tokenizer.json"),
        ("show m.zip --text a --html", "m.zip"),
        ("lint m --weights w --html", "w/model.safetensors"),
        ("lint m --weights w/model.safetensors --html", "w/model.safetensors"),
        ("stats bytes --corpus data --csv", "data/a.txt"),
        ("audit m data/a.bin --html", "data/a.idx"),
        ("snapshot m --out", "m/tokenizer_config.json"),
        ("history m m --html", "m/tokenizer.json"),
        ("chat m --messages ids --template data/a.txt --html", "data/a.txt"),
    ],
)
def test_an_input_is_never_replaced(words, victim, run):
    shutil.make_archive("m", "zip", shutil.copytree(DEMOS / "chat", "m"))
    for name in ("ids", "w/model.safetensors", "data/a.txt", "data/a.bin", "data/a.idx"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text('[{"role": "user", "content": "a"}]' if "chat" in words else "1 2")
    Path("link").symlink_to("ids")
    Path("hard").hardlink_to("ids")
    before = Path(victim).read_bytes()
    status, message = run(*words.split(), victim, "--force")
    assert (status, Path(victim).read_bytes()) == (2, before)
    assert "reads this file" in message


@pytest.mark.slow
def test_devices_pipes_and_redirected_streams():
    command = " ".join([*TOKVIZ, "stats bytes --corpus", str(ENGLISH), "--json --csv"])
    script = f"""
        echo earlier > log; {command} /dev/stdout >> log; mkfifo pipe; cat pipe > piped &
        {command} pipe > /dev/null; wait; {" ".join(TOKVIZ)} show bytes --html log --force < log
    """
    assert subprocess.run(["sh", "-c", script], capture_output=True).returncode == 2
    assert Path("log").read_text().startswith("earlier\ntokenizer,group,")
    assert Path("piped").read_text().startswith("tokenizer,group,")


def train(run, flavor, *words):
    size = ["--vocab-size", 300] if flavor not in ("char", "codepoint") else []
    french = [ENGLISH.with_name("fra_Latn.txt")] * (flavor == "pa")
    return run("train", flavor, "--corpus", ENGLISH, *french, *size, *words)


def test_force_replaces_each_trained_flavor_by_the_next(run):
    for flavor in [*FLAVORS, FLAVORS[0]]:
        assert train(run, flavor, "--out", "out", "--force")[0] == 0
        assert train(run, flavor, "--out", "out")[0] == 2
    assert {*os.listdir("out")} == {  # noqa: PTH208
        *("meta.json", "sp.model", "tokenizer.model", "tokenizer_config.json"),
        "tokenizer.0.0.0.json",
    }


@pytest.mark.parametrize(
    "name",
    ["meta.json", "vocab.json", "tokenizer_config.json", "config.json", "README.md", "sp.model"],
)
def test_force_goes_by_content_and_not_by_name(name, run):
    source = folders.write(Path("source"), folders.chat_model() | {"config.json": {"a": 1}})
    (source / "README.md").write_text("Theirs")
    mine = folders.write(Path("out"), {name: {"my": "notes"}}) / name
    for status, message in (
        train(run, "char", "--out", "out", "--force"),
        run("convert", source, "--to", "tiktoken", "--out", "out", "--force"),
    ):
        assert (status, json.loads(mine.read_text())) == (2, {"my": "notes"})
        assert f"such as {name}" in message


@pytest.mark.parametrize(
    "words",
    [
        ["edit", "demo:chat", "--add-token", "zq"],
        ["convert", "demo:chat", "--to", "huggingface"],
        ["train", "char", "--corpus", ENGLISH],
    ],
    ids=lambda words: words[0],
)
def test_the_working_directory_is_written_into(words, run, tmp_path):
    before = tmp_path.stat()
    for force in ([], ["--force"]):
        assert run(*words, "--out", ".", *force)[0] == 0
        assert "tokenizer_config.json" in os.listdir()  # noqa: PTH208
    assert (tmp_path.stat().st_ino, tmp_path.stat().st_mode) == (before.st_ino, before.st_mode)
    assert not [*tmp_path.glob(".*")]


def test_a_failed_move_puts_the_old_files_back(run, monkeypatch):
    train(run, "char", "--out", "out")
    before = {file.name: file.read_bytes() for file in Path("out").iterdir()}
    rename = Path.rename

    def failing(origin, target):
        if origin.name == "tokenizer.json":
            raise OSError(28, "No space left on device")
        return rename(origin, target)

    monkeypatch.setattr(Path, "rename", failing)
    assert "No space left" in train(run, "bpe", "--out", "out", "--force")[1]
    assert {file.name: file.read_bytes() for file in Path("out").iterdir()} == before
