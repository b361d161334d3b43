"""What is dropped, pasted or uploaded opens on its page, and a workspace carries it."""

import json
import os
import re
import shutil
from concurrent.futures import wait
from dataclasses import replace
from functools import partial

import pytest

import tokviz
from tests.app_state import opened
from tests.folders import chat_model, write
from tokviz.analysis.diff.diffing import diff
from tokviz.loading.versions import checkpoints
from tokviz.runtime import pools
from tokviz.runtime.resources import DEMOS
from tokviz.ui.state import actions, dropping, lint_counts, protocol, receiving, sharing, tokenizing
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import State
from tokviz.ui.state.tab import Tab
from tokviz.ui.state.visitor import Visitor

MODEL = chat_model(auto_map={"AutoTokenizer": ["own.Own", None]})
MODEL |= {"own.py": "cut = str.split", "train.py": "KEY = 'secret'", "model.safetensors": "weights"}
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
ROWS = f"{json.dumps({'messages': TURNS})}\n" * 3
WORKSPACE = json.dumps({"tokviz_workspace": 2, "page": "lint"})


def post(tab, header, data=b""):
    header = json.dumps(header).encode()
    answer = protocol.receive_drop(tab, len(header).to_bytes(4, "little") + header + data)
    for job in wait([*tab.under_way]).done:
        job.result()
    return answer


def drop(tab, *given, stay=False):
    """Send files or folders as the browser does, and return the paths that were asked for."""
    paths = [file for path in given for file in [path, *sorted(path.rglob("*"))] if file.is_file()]
    files = {file.relative_to(given[0].parent).as_posix(): file.read_bytes() for file in paths}
    header = {"sizes": {name: len(data) for name, data in files.items()}, "stay": stay}
    if wanted := post(tab, header | {"hasData": False}):
        post(
            tab, header | {"hasData": True}, b"".join(files[n][:size] for n, size in wanted.items())
        )
    return [*wanted]


def new_tab(role=Role.OWNER):
    return Tab(Visitor([], role), State(page="train", tokenizers=("bytes",)))


def where(tab):
    """Return the page, and the control that took what was opened."""
    state = tab.store.state
    assert state.problems.keys() <= {"dropped"}
    taken = {"chat_json", "pasted_ids", "data_corpus", "history_of"} & state.controls.keys()
    return " ".join([state.page, *taken, *["tokenizer"] * (len(state.tokenizers) - 1)])


FILES = {
    "model": (chat_model(), "inspect tokenizer"),
    "with-original": (chat_model() | {"original/vocab.txt": "[UNK]\na\n"}, "inspect tokenizer"),
    "run": ({f"step-{n}/vocab.txt": "[UNK]\na\n" for n in (1, 2)}, "regressions history_of"),
    "finished-run": (
        {f"{step}vocab.txt": "[UNK]\na\n" for step in ("step-1/", "step-2/", "")},
        "regressions history_of",
    ),
    "data": ({"train.jsonl": ROWS, "README.md": "About"}, "data data_corpus"),
    "with-config": ({"train.jsonl": ROWS, "config.json": "{}"}, "data data_corpus"),
    "two": ({f"{n}/vocab.txt": "[UNK]\n" for n in ("old", "new")}, "inspect tokenizer tokenizer"),
    "rows.jsonl": (ROWS, "data data_corpus"),
    "part-00000": (ROWS, "data data_corpus"),
    "one-row.jsonl": (ROWS.split("\n")[0], "data data_corpus"),
    "rows.json": (json.dumps([{"messages": TURNS}] * 2, indent=1), "data data_corpus"),
    "ids.csv": ("1,2\n3,4\n", "data data_corpus"),
    "chat.json": ("\ufeff" + json.dumps({"messages": TURNS}, indent=1), "chat chat_json"),
    "turns.json": (json.dumps(TURNS), "chat chat_json"),
    "answer.json": ('{"tokens": [1, 2]}', "inspect pasted_ids"),
    "ids.txt": ("1\r\n2\r\n3\r\n", "inspect pasted_ids"),
    "notes.txt": ("नमस्ते\r\n", "inspect"),
    "saved.tokviz": (WORKSPACE, "lint"),
    "vocab.txt": ("[UNK]\na\n", "inspect tokenizer"),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("how", ["dropped", "path", "zipped", "path of a zip"])
def test_each_kind_opens_on_its_page(name, how, tmp_path):
    (content, page), path, tab = FILES[name], tmp_path / name, new_tab()
    write(path, content) if isinstance(content, dict) else path.write_bytes(content.encode())
    if how == "path":
        post(tab, {"text": f'"{path}"\n'})
    elif how == "zipped":
        drop(tab, tmp_path / shutil.make_archive(tmp_path / "packed", "zip", tmp_path, name))
    elif how == "path of a zip":
        post(tab, {"text": shutil.make_archive(tmp_path / "packed", "zip", tmp_path, name)})
    else:
        drop(tab, path)
    assert where(tab) == page
    if page == "inspect":
        assert tab.store.state.text.value == content
    if run := tab.store.state.controls.get("history_of"):
        listed = tab.visitor.tokenizer_list
        versions = checkpoints(listed.folder(run)).versions
        own = [name] * (name == "finished-run")
        assert [version.name for version in versions] == ["step-1", "step-2", *own]
        assert all(listed.checkpoint_name(version.spec) in listed.specs for version in versions)


@pytest.mark.parametrize(
    ("text", "page"),
    [
        ("demo:bpe", "inspect tokenizer"),
        ("[15, 496]", "inspect pasted_ids"),
        ("15 496 11", "inspect pasted_ids"),
        ("1,000,000", "inspect"),
        ("/help", "inspect"),
        ("2024", "inspect"),
        ("tests", "inspect"),
        ("/ is a slash", "inspect"),
        ("// a comment", "inspect"),
        ("exec:touch x", "inspect"),
        ('{"a": 1', "inspect"),
        (json.dumps(TURNS), "chat chat_json"),
        (ROWS, "data data_corpus"),
        (WORKSPACE, "lint"),
        ("http://tokviz.invalid/lint?t=bytes", "lint"),
    ],
)
def test_a_pasted_text(text, page):
    post(tab := new_tab(), {"text": text})
    assert where(tab) == page
    assert (tab.store.state.text.value == text) == (page == "inspect")


def test_a_stray_paste_reaches_no_other_machine():
    post(tab := new_tab(), {"text": "https://tokviz.invalid/article"})
    assert tab.store.state.controls[dropping.FAILED_NAME] == "https://tokviz.invalid/article"
    assert tab.store.state.tokenizers == ("bytes",)


def test_a_guests_path_is_only_a_text():
    post(tab := new_tab(Role.GUEST), {"text": str(DEMOS / "bpe")})
    assert (where(tab), tab.store.state.text.value) == ("inspect", str(DEMOS / "bpe"))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("model.safetensors", b"\0", "None of these files"),
        ("photo.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "^photo.png: not a tokenizer"),
        ("broken.zip", b"PK", "^broken.zip: it cannot be unpacked"),
        ("config.json", b"{}", "No tokenizer among"),
    ],
)
def test_anything_else_is_refused_and_changes_nothing(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    drop(tab := new_tab(), tmp_path / name)
    state = tab.store.state
    assert re.search(message, state.problems["page"])
    assert (state.page, state.tokenizers, tab.visitor.uploads.all()) == ("train", ("bytes",), [])


def test_only_a_tokenizers_files_are_sent(tmp_path):
    others = {".cache/huggingface/a.json": "{}", "train.jsonl": ROWS, "pytorch_model.bin": "w"}
    sent = drop(tab := new_tab(), write(tmp_path / "m", chat_model() | others), stay=True)
    assert sorted(sent) == sorted(f"m/{name}" for name in chat_model())
    assert where(tab) == "train tokenizer"


@pytest.mark.parametrize("own", [chat_model(), {"train.jsonl": ROWS}], ids=["model", "data"])
def test_an_upload_keeps_no_other_file(own, tmp_path):
    others = ["kaggle.json", "wandb/run/metadata.json", "id_rsa", "login.yaml", "prepare.py"]
    drop(tab := new_tab(), write(tmp_path / "m", own | dict.fromkeys(others, '{"key": "secret"}')))
    files = tab.visitor.uploads.all()[0].read()
    assert {f"m/{name}" for name in own} <= files.keys()
    assert not any(b"secret" in data for data in files.values())
    assert ("id_rsa" in tab.store.state.problems.get("dropped", "")) == ("train.jsonl" in own)


def test_a_zip_keeps_its_shards(tmp_path):
    write(tmp_path / "data", {"a.jsonl": ROWS, "s.bin": "\1\0\2\0", "s.idx": "index"})
    archive = shutil.make_archive(tmp_path / "mix", "zip", tmp_path / "data")
    post(tab := new_tab(), {"text": archive})
    assert tab.visitor.uploads.all()[0].paths == ("mix/a.jsonl", "mix/s.bin", "mix/s.idx")


def test_loose_tokenizers_open_side_by_side_under_their_names(tmp_path):
    demos = {"old": "bpe", "new": "regressed"}
    files = [
        shutil.copy(DEMOS / d / "tokenizer.json", tmp_path / f"{n}.json") for n, d in demos.items()
    ]
    drop(tab := new_tab(), *files)
    assert {opened(tab.visitor, name).name for name in tab.store.state.tokenizers} == {
        *demos,
        "bytes",
    }


def test_a_dropped_parent_of_runs_offers_them(tmp_path):
    steps = {f"{r}/step-{n}/vocab.txt": "[UNK]\n" for r in ("r1", "r2") for n in (1, 2)}
    drop(tab := new_tab(), write(tmp_path / "runs", steps))
    name, listed = tab.store.state.controls["history_of"], tab.visitor.tokenizer_list
    assert [run.name for run in checkpoints(listed.folder(name)).runs] == ["r1", "r2"]
    assert len(checkpoints(listed.folder(f"{name}/r2")).versions) == 2


def test_back_restores_the_json_that_a_paste_replaced():
    (tab := new_tab()).store.dispatch(actions.set_control, "chat_json", "mine")
    before = tab.store.state.entry
    post(tab, {"text": json.dumps(TURNS)})
    pasted = tab.store.state.entry
    for entry, text in ((before, "mine"), (pasted, json.dumps(TURNS)), (before, "mine")):
        tab.store.dispatch(actions.return_to, entry)
        assert tab.store.state.controls["chat_json"] == text


def test_of_a_large_gguf_file_only_the_header_is_kept(tmp_path, monkeypatch):
    (whole,) = (DEMOS / "converted").glob("*.gguf")
    monkeypatch.setattr(receiving, "_GGUF_START", whole.stat().st_size)
    (tmp_path / "m.gguf").write_bytes(whole.read_bytes() + bytes(10_000))
    drop(tab := new_tab(), tmp_path / "m.gguf")
    assert tab.visitor.uploads.all()[0].size <= whole.stat().st_size
    uploaded = opened(tab.visitor, tab.store.state.tokenizers[0])
    assert diff(uploaded, tokviz.load(whole)._handle).verdict == "identical"


@pytest.mark.parametrize("changed", ["own.py", "train.py", "glossary.dat", "model.safetensors"])
@pytest.mark.parametrize("is_embedded", [False, True])
def test_a_workspace_gives_the_answer_of_the_folders(changed, is_embedded, tmp_path):
    folders = write(tmp_path / "old", MODEL), write(tmp_path / "new", MODEL | {changed: "other"})
    tab, recipient = new_tab(), Visitor([], Role.GUEST)
    for folder in folders:
        if is_embedded:
            tab.store.dispatch(dropping.open_name(tab.visitor, str(folder), stay=True))
        else:
            drop(tab, folder, stay=True)
    names, controls = tab.store.state.tokenizers[1:], {sharing.EMBED: is_embedded}
    saved = sharing.to_file(State("regressions", compared=names, controls=controls), tab.visitor)
    assert not any(
        "train.py" in name for files in json.loads(saved)["files"].values() for name in files
    )
    assert str(tmp_path) not in saved
    state = sharing.open_file(recipient, saved.encode(), "saved")(State())
    found = diff(*(opened(recipient, name) for name in state.compared))
    expected = tokviz.diff(*folders)
    assert (found.verdict, found.not_compared) == (expected.verdict, expected.not_compared)
    assert (found.verdict == "identical" and not found.not_compared) == ("model" in changed)


@pytest.mark.parametrize("name", ["chat", "chat/tokenizer.json", "unigram", "converted"])
def test_an_embedded_tokenizer_keeps_its_ids_options_and_pin(name, tmp_path):
    shutil.copytree(DEMOS / name.partition("/")[0], tmp_path / name.partition("/")[0])
    sender, recipient, path = Visitor([], Role.OWNER), Visitor([], Role.GUEST), tmp_path / name
    (listed,) = sender.tokenizer_list.add_typed(str(path))
    state = State(tokenizers=(listed, "demo:bpe"), view={"pin": [listed, 0, 1]})
    assert [*sharing.local_tokenizers(sharing.to_workspace(state), sender)] == [listed]
    assert not json.loads(sharing.to_file(state, sender))["files"]
    saved = sharing.to_file(replace(state, controls={sharing.EMBED: True}), sender)
    received = sharing.open_file(recipient, saved.encode(), "saved")(State())
    assert received.view["pin"][0] == received.tokenizers[0]
    assert (
        diff(opened(sender, listed), opened(recipient, received.tokenizers[0])).verdict
        == "identical"
    )


def test_an_embedded_tokenizer_holds_no_credential(tmp_path):
    sender, folder = Visitor([], Role.OWNER), write(tmp_path / "m", chat_model(token="hf_secret"))
    write(folder, {"secrets.json": '{"key": "hf_secret"}'})
    state = State(tokenizers=(*sender.tokenizer_list.add_typed(str(folder)),))
    saved = sharing.to_file(replace(state, controls={sharing.EMBED: True}), sender)
    (files,) = sharing.workspace.from_file(saved.encode(), "saved").files.values()
    assert "m/tokenizer_config.json" in files
    assert not any(b"hf_secret" in data for data in files.values())


def test_a_stored_folder_without_its_names_is_not_known_to_be_whole(tmp_path):
    files = {
        f"m/{file.name}": file.read_bytes() for file in write(tmp_path, chat_model()).iterdir()
    }
    files[".left-out.json"] = b'{"files that were not uploaded": ""}'
    visitor = Visitor([], Role.OWNER)
    handle = opened(visitor, visitor.add_upload(files))
    assert diff(handle, handle).not_compared == ["files that were not uploaded"]


def test_namesakes_have_one_name_in_the_list_and_in_results(tmp_path):
    visitor = Visitor([], Role.OWNER)
    paths = [shutil.copytree(DEMOS / "char", tmp_path / run / "final") for run in ("r1", "r2")]
    names = [visitor.tokenizer_list.add_typed(str(path))[0] for path in paths]
    assert [*map(visitor.tokenizer_list.label, names)] == ["final (r1)", "final (r2)"]
    assert opened(visitor, names[1]).name == "final (r2)"
    saved = sharing.to_file(State(tokenizers=(*names,), controls={sharing.EMBED: True}), visitor)
    received = sharing.open_file(other := Visitor([], Role.GUEST), saved.encode(), "w")(State())
    assert [opened(other, name).name for name in received.tokenizers] == [
        "final (r1)",
        "final (r2)",
    ]
    folder = shutil.copytree(DEMOS / "chat", tmp_path / "m")
    names = [
        visitor.tokenizer_list.add_typed(str(p))[0] for p in (folder, folder / "tokenizer.json")
    ]
    assert [*map(visitor.tokenizer_list.label, names)] == ["m", "m/tokenizer.json"]


def test_the_timeline_offers_runs_and_not_their_parent(tmp_path):
    write(tmp_path, {f"{r}/step-{n}/vocab.txt": "[UNK]\n" for r in ("r1", "r2") for n in (1, 2)})
    listed = Visitor([str(tmp_path)], Role.OWNER).tokenizer_list
    runs = [tmp_path / "r1", tmp_path / "r2"]
    assert [*listed.folders] == [*map(str, runs)]
    assert checkpoints(listed.folder(str(tmp_path))).runs == runs
    with pytest.raises(ValueError, match="checkpoints of its own: r1 and r2"):
        tokviz.history(tmp_path)


def test_a_card_gets_the_counts_of_lint_once_the_tab_is_idle(tmp_path, monkeypatch):
    folder = shutil.copytree(DEMOS / "chat", tmp_path / "chat")
    tab = Tab(Visitor([str(folder)], Role.OWNER), State(tokenizers=(str(folder),)))
    handle, asked = opened(tab.visitor, str(folder)), []
    with monkeypatch.context() as patch:
        patch.setattr(lint_counts, "request", lambda handles, _: asked.extend(handles))
        tab.store.redraw()
        tab.work_ahead()
        assert not asked
        while not asked:  # Opening the tokenizer draws the page once more.
            tab.work_ahead()
    lint_counts.request(asked, lambda: None).result()
    report = tokviz.lint(folder)
    assert lint_counts.known(handle) == (report.count("error"), report.count("warning")) == (0, 1)


def test_lint_yields_to_the_workers_that_are_ready_for_a_long_text(tmp_path):
    folder = shutil.copytree(DEMOS / "bpe", tmp_path / "bpe")
    tab = Tab(Visitor([str(folder)], Role.OWNER), State(tokenizers=(str(folder),)))
    key = (opened(tab.visitor, str(folder)).spec,)
    tokenizing.warm_up(tab.chosen(tab.store.state)).result()
    assert any(key in worker.keys for worker in pools.SLOW._idle)
    assert tokenizing.warm_up(tab.chosen(tab.store.state)) is None
    if hasattr(os, "nice"):
        assert pools.LINT.run(partial(os.nice, 0), "") >= 10
