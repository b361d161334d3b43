"""Read a model's embedding matrix, without the rest of the model and without running anything."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tokviz.loading import hub
from tokviz.runtime import hints
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.files import may_read

if TYPE_CHECKING:
    import torch

_INPUT = re.compile(
    r"(^|\.)(wte|embed_tokens|word_embeddings?|shared|tok_embeddings?|embed_in|tokens_embed|"
    r"token_embedding(_table)?|tok_emb|embeddings?|embed)\.weight$"
)
_OUTPUT = re.compile(
    r"(^|\.)(lm_head|embed_out|vocab_projector|predictions\.decoder)\.weight$|^(output|head)\.weight$"
)
_TRAINER_STATE = re.compile("training_args|optimizer|scheduler|rng")
_SUFFIXES = [(".safetensors",), (".bin", ".pt", ".pth")]


class Matrices(NamedTuple):
    """The input embeddings, their tensor's name, and whether the output embeddings equal them."""

    name: str
    input: "torch.Tensor"
    tied: bool


def locate_weights(name: str) -> Path:
    """Return the path of a model's weights. Here an `hf:` name downloads the whole model."""
    if name.startswith("hf:"):
        return hub.download(name.removeprefix("hf:"), ["config.json", "model*.safetensors*"])
    path = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise TokvizError(f"{name}: no such file or directory.")
    return Path(path)


def weight_files(path: Path) -> list[Path]:
    """List a directory's safetensors files, or else its torch files. A file stands for itself."""
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if not _TRAINER_STATE.match(file.name))
    for suffixes in _SUFFIXES:
        if found := [file for file in files if file.suffix in suffixes and may_read(file)]:
            return found
    return []


def require(*packages: str) -> None:
    """Raise an error that says what to install, if any of these packages is missing."""
    if missing := [package for package in packages if find_spec(package) is None]:
        names = " ".join(missing)
        raise TokvizError(f"Reading a model's weights needs {names}. {hints.install(names)}")


def read_matrices(path: Path) -> Matrices:
    """Read the embeddings, which are found by the names that models usually give them."""
    require("torch", "safetensors")
    import torch

    files = weight_files(path)
    if not files:
        raise TokvizError(f"{path}: no weights here. Expected a .safetensors, .bin or .pt file.")
    remedy = "Only plain tensors are read; save the model as safetensors."
    with native_errors(f"{path}: the weights cannot be read", remedy):
        tensors = {name: load for file in files for name, load in _tensors(file)}
        inputs = [name for name in tensors if _INPUT.search(name) and "pos" not in name]
        if not inputs:
            raise TokvizError(
                f"{path}: none of its {len(tensors):,} tensors is named like an embedding."
            )
        name = min(inputs, key=len)
        matrix = tensors[name]()
        if matrix.ndim != 2 or not matrix.is_floating_point():
            raise TokvizError(f"{path}: {name} is not a matrix of floats. Use unquantized weights.")
        output = next((load() for other, load in tensors.items() if _OUTPUT.search(other)), None)
        return Matrices(name, matrix.float(), output is None or torch.equal(output, matrix))


def _tensors(file: Path) -> Iterator[tuple[str, Callable[[], "torch.Tensor"]]]:
    """Yield the name of each tensor in a file, with a function that loads it."""
    import torch
    from safetensors import safe_open

    if file.suffix == ".safetensors":
        opened = safe_open(file, "pt")
        names: list[str] = opened.keys()  # type: ignore[no-untyped-call]
        yield from ((name, partial(opened.get_tensor, name)) for name in names)
        return
    state = torch.load(file, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    for key in ("state_dict", "model_state_dict", "model"):  # As a checkpoint wraps it.
        state = state[key] if isinstance(state.get(key), dict) else state
    yield from ((name, value.detach) for name, value in state.items() if torch.is_tensor(value))
