"""An adapter as a tokenizer's name."""

import json
import shutil
from dataclasses import replace

import pytest

import tokviz
from tests.hub_mock import REPOSITORY, hub
from tokviz.loading import adapters
from tokviz.loading.names import locate, locate_as_named
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import DEMOS
from tokviz.ui.state.roles import Role
from tokviz.ui.state.tokenizer_list import NotDownloadedError, TokenizerList

pytestmark = pytest.mark.slow

TEXT = "Hello <|im_end|>"
INSTRUCT = DEMOS / "instruct"


def adapter(folder, base, **more):
    folder.mkdir(parents=True, exist_ok=True)
    config = {"peft_type": "LORA", "base_model_name_or_path": base and str(base), **more}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    return folder


def files_of(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def ids(name):
    return list(tokviz.load(name).inspect(TEXT).ids)


@pytest.fixture
def server(tmp_path, monkeypatch):
    with hub([files_of(DEMOS / "bpe"), files_of(INSTRUCT)], tmp_path / "cache") as server:
        server.serve_this_process(monkeypatch)
        yield server


def test_its_own_tokenizer_wins_and_else_its_base_gives_the_ids(tmp_path):
    lora = adapter(tmp_path / "lora", INSTRUCT)
    (lora / "lora-f16.gguf").write_bytes(b"GGUF")
    assert ids(lora) == ids(adapter(tmp_path / "on-top", lora)) == ids(INSTRUCT)
    assert tokviz.load(lora).name == "lora"
    shutil.copy(DEMOS / "bpe" / "tokenizer.json", lora)
    assert ids(lora) == ids(DEMOS / "bpe" / "tokenizer.json") != ids(INSTRUCT)


def test_a_part_of_a_tokenizer_is_not_made_up_from_the_base(tmp_path):
    shutil.copy(INSTRUCT / "tokenizer_config.json", adapter(tmp_path, INSTRUCT))
    with pytest.raises(TokvizError, match="no tokenizer in this directory"):
        tokviz.load(tmp_path)


def test_a_relative_base(tmp_path, monkeypatch):
    base = shutil.copytree(INSTRUCT, tmp_path / "base")
    for name in ("../base", "./base"):
        assert locate(adapter(tmp_path / "lora", name)).path == base
    monkeypatch.chdir(tmp_path)
    assert locate(adapter(tmp_path / "runs" / "lora", "base")).path == base


@pytest.mark.parametrize(
    ("base", "message"),
    [
        (None, "names no base"),
        ("a\0b", "names no base"),
        ("/no/such/base", "no such directory"),
        ("/x" * 5000, "no such directory"),
        ("exec:touch started", "no such directory"),
        ("demo:bpe", "no such directory"),
        ("{address}", "no such directory"),
        ("//127.0.0.1/share", "network path"),
        ("../lora", "in a circle"),
        ("../other", "in a circle"),
    ],
    ids=lambda value: str(value)[:20].replace("\0", ""),
)
def test_a_base_is_only_a_directory_or_a_repository(base, message, tmp_path, server):
    adapter(tmp_path / "other", tmp_path / "lora")
    with pytest.raises(TokvizError, match=message):
        tokviz.load(adapter(tmp_path / "lora", base and base.format(address=server.address)))
    assert not server.requests


def test_a_base_on_the_hub_at_its_revision(tmp_path, server):
    first = next(iter(server.commits))
    assert ids(adapter(tmp_path / "a", REPOSITORY)) == ids(INSTRUCT)
    pinned = adapter(tmp_path / "b", REPOSITORY, revision=first)
    cached = adapter(tmp_path / "c", f"/gone/hub/models--owner--model/snapshots/{first}")
    assert ids(pinned) == ids(cached) == ids(f"hf:{REPOSITORY}@{first}") != ids(INSTRUCT)
    server.failure = 503
    assert ids(tmp_path / "a") == ids(INSTRUCT)
    with pytest.raises(TokvizError, match=r"base is owner/model.*503"):
        tokviz.diff(tmp_path / "a", INSTRUCT)


def test_an_adapter_on_the_hub(tmp_path, server):
    base = list(server.commits)[-1]
    config = {"base_model_name_or_path": REPOSITORY, "revision": base}
    server.commit({"adapter_config.json": config, "adapter_model.safetensors": b"weights"})
    assert ids(f"hf:{REPOSITORY}") == ids(INSTRUCT)
    assert "adapter_model.safetensors" not in server.downloaded
    assert tokviz.diff(f"hf:{REPOSITORY}", INSTRUCT).not_compared == ["adapter_config.json"]


def test_a_comparison_accounts_for_the_adapters_own_files(tmp_path, run):
    base = shutil.copytree(INSTRUCT, tmp_path / "base")
    (base / "generation_config.json").write_text('{"eos_token_id": 2}')
    old, new = (adapter(tmp_path / name, base) for name in ("old", "new"))
    same = tokviz.diff(old, new)
    assert (same.verdict, list(same.not_compared)) == ("identical", [])
    run("snapshot", old, "--out", tmp_path / "snapshot")
    (new / "generation_config.json").write_text('{"eos_token_id": 5}')
    adapter(new, base, r=4)
    differing = ["adapter/generation_config.json", "adapter_config.json"]
    assert list(tokviz.diff(old, new).not_compared) == differing
    assert run("check", new, tmp_path / "snapshot", "--json")[1]["not_compared"] == differing
    assert tokviz.diff(old, adapter(new, DEMOS / "bpe")).verdict == "different"


def test_the_history_of_a_run(tmp_path, server):
    run = adapter(tmp_path / "run", DEMOS / "bpe")
    for step, base in enumerate([REPOSITORY, REPOSITORY, "/gone", "/gone"]):
        adapter(run / f"checkpoint-{step}", base)
    history = tokviz.history(run)
    assert not history.passed
    assert [entry.name for entry in history.entries] == ["checkpoint-0", "checkpoint-1", "run"]
    assert sum("/gone" in notice for notice in history.notices) == 1
    assert sum("/tree/main" in request for request in server.requests) == 1


def test_a_guest_gets_no_base_outside_the_shared_paths(tmp_path, server):
    shared = tmp_path / "shared"
    shared.mkdir()
    (shared / "link").symlink_to(INSTRUCT)
    for base in (INSTRUCT, REPOSITORY, "./link", "/no/such/base"):
        listed = TokenizerList([str(adapter(shared, base))], Role.GUEST)
        assert not listed.launched
        assert "not among the paths that this app shares" in listed.launch_errors[0]
    assert not server.requests
    shutil.copytree(INSTRUCT, shared / "base")
    spec = replace(locate_as_named(adapter(shared, "./base")), roots=(shared,))
    assert adapters.followed(spec, None).roots == (shared,)


def test_in_the_app_a_link_downloads_nothing_and_a_change_is_followed(tmp_path, server):
    listed, name = TokenizerList([], Role.OWNER), str(adapter(tmp_path / "lora", REPOSITORY))
    with pytest.raises(NotDownloadedError):
        listed.add_linked(name)
    assert not server.requests
    listed.download(name)
    assert listed.is_hub_copy(name)
    listed.make_current(name)
    assert (listed.labels[name], listed.specs[name].hub_name) == ("lora", REPOSITORY)
    assert not listed.follow_if_changed(name)
    adapter(tmp_path / "lora", INSTRUCT)
    assert listed.follow_if_changed(name)
    assert listed.specs[name].path == INSTRUCT


def test_the_app_lists_the_checkpoints_below_an_adapter(tmp_path):
    checkpoint = str(shutil.copytree(INSTRUCT, tmp_path / "checkpoint-5"))
    for base, shown in ((INSTRUCT, str(tmp_path)), ("/gone", checkpoint)):
        listed = TokenizerList([str(adapter(tmp_path, base))], Role.OWNER)
        assert listed.launched == [shown]
        assert checkpoint in listed.specs
        assert str(tmp_path) in listed.folders
