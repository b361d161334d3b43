"""Bare Hub names, addresses, subfolders, ZIP files and tiktoken's names."""

import hashlib
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import tokviz
from tests import folders, real
from tests.hub_mock import REPOSITORY, hub
from tokviz.formats import exporting
from tokviz.formats.ranks.encodings import rank_file
from tokviz.loading.names import full_name, settled
from tokviz.ui.state.roles import Role
from tokviz.ui.state.tokenizer_list import NotDownloadedError, TokenizerList

JSON = folders._tokenizer_json("byte-level")


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("gpt2", "hf:gpt2"),
        ("Qwen/Qwen2.5-0.5B@v1", "hf:Qwen/Qwen2.5-0.5B@v1"),
        ("https://huggingface.co/a/b/", "hf:a/b"),
        ("huggingface.co/a/b/tree/main", "hf:a/b"),
        ("https://hf.co/gpt2/tree/main", "hf:gpt2"),
        ("https://huggingface.co/a/b/discussions/3#top", "hf:a/b"),
        ("https://huggingface.co/a/b/tree/refs%2Fpr%2F1/text/x", "hf:a/b/text/x@refs/pr/1"),
        ("https://huggingface.co/a/b/resolve/main/vocab.txt?download=true", "hf:a/b/vocab.txt"),
        *((name, name) for name in ("bytes", "tests", "./gpt2", "a/b/c", "a/tokenizer.json")),
        ("https://example.org/a/b", "https://example.org/a/b"),
    ],
)
def test_the_full_name(name, full):
    assert full_name(name) == full


@pytest.mark.slow
def test_a_bare_name_an_address_and_a_subfolder(tmp_path, run, monkeypatch):
    files = {"tokenizer.json": JSON.encode(), "text/sp.model": folders.sentencepiece_model("bpe")}
    with hub([files | {"text/model.safetensors": b"weights"}], tmp_path) as server:
        server.serve_this_process(monkeypatch)
        for name, format in {
            f"hf:{REPOSITORY}/text": "sentencepiece",
            f"https://huggingface.co/{REPOSITORY}/blob/main/text/sp.model": "sentencepiece",
            REPOSITORY: "huggingface",
        }.items():
            assert run("show", name, "--text", "a", "--json")[1]["results"][0]["format"] == format
        assert sorted(server.downloaded) == sorted(files)
        status, message = run("show", "runs/typo", "--text", "a")
        assert status == 2
        assert "no such file or directory" in message
        assert "no such repository" in message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "format"),
    [
        ("tiktoken.model", "tiktoken"),
        ("spm_char.model", "sentencepiece"),
        ("source.spm", "sentencepiece"),
    ],
)
def test_a_model_with_only_this_file(file, format, tmp_path, run, monkeypatch):
    data = folders.sentencepiece_model("char")
    if format == "tiktoken":
        data = rank_file({bytes([byte]): byte for byte in range(256)})
    with hub([{file: data}], tmp_path) as server:
        server.serve_this_process(monkeypatch)
        assert run("show", REPOSITORY, "--text", "a", "--json")[1]["results"][0]["format"] == format


def show(name, **environment):
    command = [sys.executable, "-m", "tokviz", "show", name, "--text", "hello world<|endoftext|>"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.slow
def test_a_partial_snapshot_opens_offline(tmp_path):
    files = {"tokenizer.json": JSON.encode(), "tokenizer_config.json": {}, "vocab.txt": b"[UNK]"}
    with hub([files], tmp_path) as server:
        assert server.run("show", REPOSITORY, "--text", "a")[0] == 0
    (unread,) = tmp_path.glob("hub/*/snapshots/*/vocab.txt")
    unread.unlink()
    cache = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    assert "Round-trips." in show(REPOSITORY, **cache)


@pytest.mark.slow
def test_an_encoding_comes_from_tiktokens_cache(tmp_path):
    address = b"https://openaipublic.blob.core.windows.net/encodings/r50k_base.tiktoken"
    ranks = exporting.rank_table(real.load("gpt2")._backend).ranks
    (tmp_path / hashlib.sha1(address).hexdigest()).write_bytes(rank_file(ranks))
    output = show("tiktoken:R50K_base", TIKTOKEN_CACHE_DIR=str(tmp_path))
    assert all(part in output for part in ("r50k_base", "31373", "50256", "Round-trips."))
    assert "Assumed" not in output


def test_an_unknown_encoding_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean o200k_base"):
        tokviz.load("tiktoken:o200k")


@pytest.mark.parametrize("name", ["tiktoken:p50k_edit", "a-b/c-d", "https://huggingface.co/a-b/c"])
def test_a_link_downloads_nothing(name):
    with pytest.raises(NotDownloadedError):
        TokenizerList([], Role.OWNER).add_linked(name)


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("folder", ["", "mine/", "runs\\mine\\", "../../mine/"])
def test_a_zip_is_its_directory(folder, run, tmp_path):
    files = {"tokenizer.json": JSON, "tokenizer_config.json": '{"eos_token": "<|im_end|>"}'}
    extra = {"__MACOSX/._tokenizer.json": "x", f"{folder}model.safetensors": "weights"}
    archive = zipped(tmp_path / "mine.ZIP", {folder + n: c for n, c in files.items()} | extra)
    assert tokviz.load(archive).name == "mine"
    status, result = run("diff", archive, folders.write(tmp_path / "same", files), "--json")
    assert (status, result["verdict"]) == (0, "identical")


@pytest.mark.parametrize("file", ["vocab.bin", "q4/model.gguf", "glossary.dat"])
def test_two_zips_name_the_files_that_their_directories_would(file, tmp_path):
    def archive(name, content):
        files = {"tokenizer.json": JSON, file: content, "model.safetensors": name}
        return zipped(tmp_path / f"{name}.zip", {f"mine/{n}": c for n, c in files.items()})

    old = archive("old", "a")
    assert tokviz.diff(old, archive("same", "a")).not_compared == []
    assert tokviz.diff(old, archive("new", "b")).not_compared == [file]


def test_a_zip_that_is_of_no_use_says_why(tmp_path):
    two = zipped(tmp_path / "two.zip", {"a/tokenizer.json": JSON, "b/tokenizer.json": JSON})
    (cut := tmp_path / "cut.zip").write_bytes(two.read_bytes()[:-40])
    none = zipped(tmp_path / "none.zip", {"README.md": "# Card"})
    damaged = zipped(tmp_path / "damaged.zip", {"mine/tokenizer.json": JSON[:-40]})
    causes = {two: "a and b", cut: "cannot be unpacked", none: "no tokenizer", damaged: "not valid"}
    for archive, cause in causes.items():
        with pytest.raises(ValueError, match=cause) as error:
            tokviz.load(archive)
        assert str(error.value).startswith(str(archive))


def test_a_path_never_becomes_a_hub_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for weights in (Path("runs/final"), "out/model.safetensors"):
        with pytest.raises(ValueError, match=r"no such file or directory\.$"):
            tokviz.lint("bytes", weights=weights)
    (tmp_path / "final").mkdir()
    name = settled("final")
    (tmp_path / "final").rmdir()
    assert full_name(name) == name


def test_a_report_does_not_replace_the_zip(run, tmp_path):
    archive = zipped(tmp_path / "mine.zip", {"tokenizer.json": JSON})
    assert run("show", archive, "--text", "a", "--html", archive)[0] == 2
    assert zipfile.is_zipfile(archive)


def test_a_snapshot_in_the_tokenizers_place_is_named(run, tmp_path):
    snapshot = tmp_path / "kept.json"
    assert run("snapshot", "bytes", "--out", snapshot)[0] == 0
    status, output = run("check", snapshot, "bytes")
    assert (status, "a snapshot, not a tokenizer" in output) == (2, True)
