"""What is downloaded, from a Hub on this machine."""

import io
import json

import pytest
from huggingface_hub import constants

from tests.folders import chat_model, write
from tests.hub_mock import REPOSITORY, hub
from tokviz.loading.names import locate

pytestmark = pytest.mark.slow

NAME = f"hf:{REPOSITORY}"
MODEL = chat_model()
ROWS = MODEL["config.json"]["vocab_size"]


@pytest.mark.parametrize("is_a_mirror", [False, True])
def test_a_name_brings_only_tokenizer_files(is_a_mirror, tmp_path):
    others = dict.fromkeys(["model.safetensors", "pytorch_model.bin", "tokenization.py"], b"\0")
    with hub([MODEL | others], tmp_path) as server:
        server.is_a_mirror = is_a_mirror
        assert server.run("show", NAME, "--text", "a")[0] == 0
        assert sorted(server.downloaded) == sorted(MODEL)


def saved(tensors, file):
    import torch
    from safetensors.torch import save

    if file.endswith(".safetensors"):
        return save(tensors)
    torch.save(tensors, data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
@pytest.mark.parametrize(("tied", "needed"), [(False, [1]), (None, [1, 3]), ("one file", None)])
def test_only_the_weights_that_are_needed(file, tied, needed, run, tmp_path, monkeypatch):
    import torch

    matrix = torch.randn(ROWS, 8, generator=torch.Generator().manual_seed(0))
    tensors = {"model.embed_tokens.weight": matrix, "layer.weight": matrix + 1}
    tensors["lm_head.weight"] = matrix + 2
    if needed:
        shards = {name: file.replace(".", f"-{n}.") for n, name in enumerate(tensors, 1)}
        weights = {shard: saved({name: tensors[name]}, file) for name, shard in shards.items()}
        weights[f"{file}.index.json"] = {"weight_map": shards}
        expected = {f"{file}.index.json", *(file.replace(".", f"-{n}.") for n in needed)}
    else:
        weights, expected = {"pytorch_model.bin": b"unused", file: saved(tensors, file)}, {file}
    config = MODEL["config.json"] | ({"tie_word_embeddings": False} if tied is False else {})
    with hub([MODEL | weights | {"config.json": config}], tmp_path) as server:
        server.serve_this_process(monkeypatch)
        status, output = run(
            "lint", NAME, "--weights", NAME, "--ignore", "class-rebuilds-pipeline", "--json"
        )
        assert {*server.downloaded} - {*MODEL} == expected
    (message,) = [f["message"] for f in output["findings"] if f["code"] == "under-trained-token"]
    assert status == 0
    assert "the norm of the input embedding" in message


def test_a_repository_without_weights(run, tmp_path, monkeypatch):
    with hub([MODEL], tmp_path) as server:
        server.serve_this_process(monkeypatch)
        status, output = run("lint", NAME, "--weights", NAME)
    assert status == 2
    assert "it has no weights" in output


CODE = {
    "tokenization_own.py": b"from .pieces import cut\n",
    "pieces.py": b"cut = str.split\n",
    "train.py": b"print()\n",
}
RICH = chat_model(
    auto_map={"AutoTokenizer": ["tokenization_own.Own", None]},
    fast_tokenizer_files=["tokenizer.4.0.0.json"],
)
RICH |= CODE | {"tokenizer.4.0.0.json": RICH["tokenizer.json"], "model.safetensors": b"\0"}
RICH |= {"sentence_bert_config.json": {"max_seq_length": 256}, "rules/glossary.dat": b"a"}
RICH |= {"in_lfs.dat": b"\0", "windows.ini": b"a\r\n"}


@pytest.mark.parametrize("folder", ["", "text/"])
def test_a_name_brings_what_other_loaders_read(folder, tmp_path, monkeypatch):
    files = {folder + name: data for name, data in RICH.items()}
    with hub([files | {"other/tokenizer.json": b"{}"}], tmp_path) as server:
        server.serve_this_process(monkeypatch)
        spec = locate(f"{NAME}/{folder}")
    unread = ("train.py", ".safetensors", ".dat", ".ini")
    assert {file.name for file in spec.path.iterdir()} == {
        n for n in RICH if not n.endswith(unread)
    }
    assert not [name for name in server.downloaded if name.endswith(unread) or "other" in name]
    listed = {*RICH, *([] if folder else ["other/tokenizer.json"])} - {"model.safetensors"}
    assert {name for name, _ in spec.listed} == listed


@pytest.mark.parametrize(
    ("file", "content", "is_read"),
    [
        ("sentence_bert_config.json", {"max_seq_length": 128}, True),
        ("pieces.py", b"cut = list\n", True),
        ("rules/glossary.dat", b"b", False),
    ],
)
def test_a_name_gives_the_answer_of_its_clone(file, content, is_read, run, tmp_path, monkeypatch):
    commits = [RICH, RICH | {file: content}]
    clones = [write(tmp_path / str(number), files) for number, files in enumerate(commits)]

    def answer(*pair):
        status, output = run("diff", *pair, "--json")
        return status, output["verdict"], output["changes"], output["not_compared"]

    with hub(commits, tmp_path) as server:
        server.serve_this_process(monkeypatch)
        server.in_lfs = {"in_lfs.dat"}
        old = f"{NAME}@{next(iter(server.commits))}"
        expected = answer(*clones)
        assert (expected[0], expected[3]) == ((1, []) if is_read else (0, [file]))
        assert answer(old, NAME) == answer(clones[0], NAME) == expected
        assert answer(clones[1], NAME) == (0, "identical", [], [])
        status, history = run("history", NAME, "--json")
        assert status == expected[0]
        assert file in json.dumps(history)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert answer(old, NAME) == expected
