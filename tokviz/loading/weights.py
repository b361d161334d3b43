"""Read a model's embedding matrix, without the rest of the model and without running anything."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tokviz.loading import hub
from tokviz.loading.names import Name, as_typed, existing_path, full_name
from tokviz.loading.spec import HUB, TokenizerSpec
from tokviz.model.config_files import MODEL_CONFIG
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.files import may_read
from tokviz.runtime.json_files import read_object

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
_HUB_NAMES = ("model.safetensors", "pytorch_model.bin")
"""The preferred first. A model in shards has an index under such a name."""
_INDEX = ".index.json"


class Matrices(NamedTuple):
    """The input embeddings, their tensor's name, and whether the output embeddings equal them."""

    name: str
    input: "torch.Tensor"
    tied: bool


def is_input_embedding(tensor: str) -> bool:
    """Tell by its name whether a tensor holds the tokens' input embeddings."""
    return bool(_INPUT.search(tensor)) and "pos" not in tensor


def is_output_embedding(tensor: str) -> bool:
    return bool(_OUTPUT.search(tensor))


def locate_weights(name: Name, whole: bool = False) -> Path:
    """Return the path of a model's weights.

    A Hub name downloads them: the shard with the embeddings, or all if `whole` says so.
    """
    if isinstance(name, str) and full_name(name).startswith(HUB):
        require_readers(whole)
        with as_typed(name):
            return _download(full_name(name).removeprefix(HUB), whole)
    return existing_path(name)


def _download(reference: str, whole: bool) -> Path:
    """Download the weights in one format, and the tokenizer, which tells whose they are.

    A whole model only scores tokens and decides no verdict, so its cached copy will do.
    """
    download = partial(hub.download, reference, or_cached=whole)
    for name in _HUB_NAMES:
        folder = download([name, name + _INDEX]).path
        if (folder / name).is_file():
            return folder
        if shards := _shards(folder / (name + _INDEX)):
            tensors = list(shards) if whole else _tensors_needed(folder, shards)
            return download([name + _INDEX, *{shards[tensor] for tensor in tensors}]).path
    raise TokvizError(f"hf:{reference}: it has no weights. Expected {' or '.join(_HUB_NAMES)}.")


def _shards(index: Path) -> dict[str, str]:
    """Return the file of each tensor, by an index. Without one, return nothing."""
    files = read_object(index).get("weight_map") if index.is_file() else None
    return {name: str(file) for name, file in files.items()} if isinstance(files, dict) else {}


def _tensors_needed(folder: Path, names: Collection[str]) -> list[str]:
    """Name the input embeddings, and the output's unless the config says whether they are tied."""
    outputs = [*filter(_OUTPUT.search, names)][:1] if _stated_tie(folder) is None else []
    return [_input_name(folder, names), *outputs]


def _stated_tie(folder: Path) -> bool | None:
    config = folder / MODEL_CONFIG
    tied = read_object(config).get("tie_word_embeddings") if config.is_file() else None
    return tied if isinstance(tied, bool) else None


def _input_name(path: Path, names: Collection[str]) -> str:
    inputs = [*filter(is_input_embedding, names)]
    if not inputs:
        raise TokvizError(f"{path}: none of its {len(names):,} tensors is named like an embedding.")
    return min(inputs, key=len)


def weight_files(path: Path) -> list[Path]:
    """List a directory's safetensors files, or else its torch files. A file stands for itself."""
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if not _TRAINER_STATE.match(file.name))
    for suffixes in _SUFFIXES:
        if found := [file for file in files if file.suffix in suffixes and may_read(file)]:
            return found
    return []


def model_files(path: Path) -> list[Path]:
    """List every file that can be read for a model: its weights, index, config and tokenizer."""
    folder = path if path.is_dir() else path.parent
    return [*weight_files(path), *folder.glob(f"*{_INDEX}"), *TokenizerSpec(folder).files()]


def require_readers(whole: bool) -> None:
    """Say what to install, unless embeddings can be read or, with `whole`, a model can be run."""
    packages = "torch", "transformers" if whole else "safetensors"
    if missing := [package for package in packages if find_spec(package) is None]:
        names = " ".join(missing)
        raise TokvizError(f"Reading a model's weights needs {names}. Run `pip install {names}`.")


def read_matrices(path: Path) -> Matrices:
    """Read the embeddings, which are found by the names that models usually give them."""
    require_readers(whole=False)
    import torch

    files = weight_files(path)
    if not files:
        raise TokvizError(f"{path}: no weights here. Expected a .safetensors, .bin or .pt file.")
    remedy = "Only plain tensors are read; save the model as safetensors."
    with native_errors(f"{path}: the weights cannot be read", remedy):
        tensors = {name: load for file in files for name, load in _tensors(file)}
        name = _input_name(path, tensors)
        matrix = tensors[name]()
        if matrix.ndim != 2 or not matrix.is_floating_point():
            raise TokvizError(f"{path}: {name} is not a matrix of floats. Use unquantized weights.")
        output = next((load() for other, load in tensors.items() if _OUTPUT.search(other)), None)
        if output is not None:
            return Matrices(name, matrix.float(), torch.equal(output, matrix))
    # The output embeddings may lie in a shard that is not here.
    return Matrices(name, matrix.float(), _stated_tie(files[0].parent) is not False)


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
