"""What is downloaded, from a Hub on this machine."""

import io

import pytest

from tests.folders import chat_model
from tests.hub_mock import REPOSITORY, hub

pytestmark = pytest.mark.slow

NAME = f"hf:{REPOSITORY}"
MODEL = chat_model()
ROWS = MODEL["config.json"]["vocab_size"]


@pytest.mark.parametrize("is_a_mirror", [False, True])
def test_a_name_brings_only_tokenizer_files(is_a_mirror, tmp_path):
    others = dict.fromkeys(["model.safetensors", "pytorch_model.bin", "tokenization.py"], b"\0")
    with hub([MODEL | others], tmp_path) as server:
        server.lists_commit_trees = not is_a_mirror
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
def test_only_the_weights_that_are_needed(file, tied, needed, tmp_path):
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
        status, output = server.run(
            "lint", NAME, "--weights", NAME, "--ignore", "class-rebuilds-pipeline", "--json"
        )
        assert {*server.downloaded} - {*MODEL} == expected
    (message,) = [f["message"] for f in output["findings"] if f["code"] == "under-trained-token"]
    assert status == 0
    assert "the norm of the input embedding" in message


def test_a_repository_without_weights(tmp_path):
    with hub([MODEL], tmp_path) as server:
        status, output = server.run("lint", NAME, "--weights", NAME)
    assert status == 2
    assert "it has no weights" in output
