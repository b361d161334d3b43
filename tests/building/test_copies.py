"""What `edit` and `convert` copy from a run's folder, and what never leaves it."""

import io
import json
import os
import stat
import zipfile
from pathlib import Path

import pytest

import tokviz
from tests import folders, real
from tests.scale import thorough
from tokviz.building.editing.request import Changes, Request
from tokviz.loading.isolation import open_isolated
from tokviz.loading.spec import TokenizerSpec
from tokviz.ui.state import sharing, uploads
from tokviz.ui.state.editing import Preview
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import State
from tokviz.ui.state.visitor import Visitor
from tokviz.ui.state.workspace import Workspace

SECRET = "hf_" + "S3cret" * 6
WRITERS = {
    "edit": lambda source, out: tokviz.edit(source, out, add_special="<tool>"),
    "convert": lambda source, out: tokviz.convert(source, "huggingface", out),
}
DESCRIPTION = {
    "README.md": "About",
    "LICENSE": "MIT",
    "modeling_x.py": "from .layers import Block\nfrom . import helpers",
    "layers.py": "",
    "helpers.py": "",
    "1_Pooling/config.json": "{}",
    "preprocessor_config.json": json.dumps({"size": 1, "use_auth_token": SECRET}),
}
PRIVATE = [".env", "train.jsonl", "train.py", "wandb/run/config.json", "meta.json", "model.npy"]
PRIVATE += ["checkpoint-1/tokenizer.json", "1_Pooling/notes.txt", "README_keys.json"]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = folders.chat_model(
        tokenizer_class="PreTrainedTokenizerFast", token=SECRET, use_auth_token="plain-secret"
    )
    files["config.json"] = {
        "auto_map": {"AutoModel": "modeling_x.Model", "AutoConfig": "other/repo--train.Config"},
        "_name_or_path": f"https://me:{SECRET}@example.org/model",
    }
    run = folders.write(Path("run"), files)
    for name, text in (DESCRIPTION | dict.fromkeys(PRIVATE, json.dumps({"a": SECRET}))).items():
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        (run / name).write_text(text)
    Path("id_rsa").write_text(SECRET)
    for link in ("NOTICE", "additional_chat_templates/other.jinja"):
        (run / link).parent.mkdir(exist_ok=True)
        (run / link).symlink_to(tmp_path / "id_rsa")
    (run / "COPYING").symlink_to(".env")
    (run / "tokenizer.json").chmod(0o640)
    (run / "helpers.py").chmod(0o750)
    run.chmod(0o700)
    return run


@pytest.mark.parametrize("command", WRITERS)
def test_only_the_tokenizer_and_its_description_are_copied(command, source):
    (source / "additional_chat_templates" / "other.jinja").unlink()
    out = Path("out")
    result = WRITERS[command](source, out)
    copied = contents(out)
    assert copied.keys() == {*DESCRIPTION, *folders.chat_model(), "config.json"}
    everything = (
        b"".join(copied.values()).decode() + result.to_html() + json.dumps(result.to_dict())
    )
    assert "S3cret" not in everything
    assert "plain-secret" not in everything
    (line,) = [notice for notice in result.to_dict()["notices"] if "Not copied" in notice]
    assert all(
        name in line for name in (".env", "train.jsonl", "wandb/", "checkpoint-1/", "NOTICE")
    )
    assert [*map(mode, (out, out / "tokenizer.json", out / "helpers.py"))] == [0o700, 0o640, 0o750]


def test_a_link_that_poses_as_a_template_is_not_followed(source):
    WRITERS["edit"](source, "out")
    assert b"S3cret" not in b"".join(contents(Path("out")).values())


def test_in_an_open_directory_the_files_themselves_are_private(source):
    (out := Path("out")).mkdir(0o755)
    WRITERS["edit"](source, out)
    assert {mode(file) & 0o077 for file in out.rglob("*") if file.is_file()} == {0}
    assert mode(out) == 0o755


def test_a_hub_caches_links_are_followed(tmp_path):
    repository = tmp_path / "models--me--model"
    snapshot = folders.write(repository / "snapshots" / "abc", folders.chat_model())
    (snapshot / "README.md").write_text("About")
    (repository / "blobs").mkdir()
    before = contents(snapshot)
    for number, name in enumerate(before):
        (snapshot / name).rename(repository / "blobs" / str(number))
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    WRITERS["convert"](snapshot, tmp_path / "out")
    assert contents(tmp_path / "out") == before
    assert not any(map(Path.is_symlink, (tmp_path / "out").iterdir()))


def test_the_apps_zip_is_the_same_copy(source):
    handle = open_isolated(TokenizerSpec(source.absolute()))
    data = Preview.of(handle, Request(Changes(specials=["<tool>"])), []).zipped(True)
    WRITERS["edit"](source, "out")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
        assert {name: archive.read(e) for name, e in entries.items()} == contents(Path("out"))
    assert {entry.external_attr >> 16 & 0o077 for entry in entries.values()} == {0}


def test_no_report_or_snapshot_holds_a_credential_or_a_resolved_path(source, run, tmp_path):
    (source / "additional_chat_templates" / "other.jinja").unlink()
    folders.write(Path("other"), folders.chat_model(token="another-secret", model_max_length=9))
    (source / "generation_config.json").write_text(f'{{"token": "{SECRET}",')
    Path("chat.json").write_text('[{"role": "user", "content": "a"}]')
    reports = [
        "diff run other",
        "check other snapshot",
        "history run other",
        "lint run",
        "show run --text a",
        "chat run --messages chat.json",
        "audit run chat.json",
        "stats run --corpus chat.json",
        "edit run --add-token zq --out edited --force",
        "convert run --to tiktoken --out converted --force",
    ]
    seen = run("snapshot", "run", "--out", "snapshot")[1] + Path("snapshot").read_text()
    for words in map(str.split, reports):
        status, text = run(*words, "--html", "report.html")
        assert status < 2, text
        seen += text + Path("report.html").read_text() + json.dumps(run(*words, "--json")[1])
    seen += str(contents(Path("edited"))) + str(contents(Path("converted")))
    for private in ("S3cret", "plain-secret", "another-secret", os.fspath(tmp_path)):
        assert private not in seen, seen[seen.find(private) - 200 :][:400]


def test_an_older_snapshots_credential_is_neither_a_change_nor_shown(source, run):
    run("snapshot", source, "--out", "snapshot")
    header, rest = Path("snapshot").read_text().split("\n", 1)
    row = {"file": "tokenizer_config.json", "key": "use_auth_token", "value": "old-secret"}
    rest = rest.replace('{"named_tokens": {', '{"named_tokens": {"use_auth_token": "old-secret", ')
    Path("snapshot").write_text(f"{header}\n{json.dumps(row)}\n{rest}")
    status, result = run("check", source, "snapshot", "--json")
    assert (status, result["verdict"], "old-secret" in str(result)) == (0, "identical", False)


def test_a_workspace_loses_a_credential_and_still_opens(source):
    files = {f"m/{name}": (source / name).read_bytes() for name in folders.chat_model()}
    name = uploads.name_of(files)
    older = Workspace(tokenizers=[f"{name}/m"], files={name: files}).to_file()
    visitor = Visitor([], Role.GUEST)
    state = sharing.open_file(visitor, older.encode(), "older")(State())
    assert state.tokenizers[0] in visitor.tokenizer_list.specs
    saved = json.loads(sharing.to_file(state, visitor))["files"]
    assert len(saved) == 1
    (upload,) = visitor.uploads.all()
    assert b"S3cret" not in b"".join(upload.read().values())


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        {"add_special": "<tool>"},
        *map(thorough, [{"add_token": "tokviz"}, {"role": "pad=<pad>"}]),
        None,
    ],
)
@pytest.mark.usefixtures("fewer_probes")
def test_an_edit_leaves_the_class_and_so_other_texts_ids(edit, tmp_path):
    source = real.abridged("smollm2")
    if edit:
        tokviz.edit(source, tmp_path / "out", **edit)
    else:
        WRITERS["convert"](source, tmp_path / "out")
    before, after = map(real.auto_tokenizer, (source, tmp_path / "out"))
    assert type(after) is type(before)
    assert after.encode("x =  1") == before.encode("x =  1")
    assert len(after) == len(before) + bool(edit)
