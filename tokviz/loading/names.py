"""From a tokenizer's name, as users write it, to where it is."""

import os
from pathlib import Path

from tokviz.formats import detect
from tokviz.loading import hub
from tokviz.loading.spec import BYTES, EXEC, TRANSFORMERS, TokenizerSpec
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import DEMOS


def demo_names() -> list[str]:
    return sorted(f"demo:{path.name}" for path in DEMOS.iterdir() if path.is_dir())


def locate(name: str, offline: bool = False) -> TokenizerSpec:
    """Downloads an `hf:` name, unless `offline`. Runs nothing."""
    if name == BYTES:
        return TokenizerSpec()
    if name.startswith(EXEC):
        return TokenizerSpec(command=name.removeprefix(EXEC))
    if name.startswith(TRANSFORMERS):
        path = _path(name.removeprefix(TRANSFORMERS), offline)
        if not path.is_dir():
            raise TokvizError(f"{name}: transformers takes a directory, not a file.")
        return TokenizerSpec(path, transformers=True)
    return TokenizerSpec(_path(name, offline))


def _path(name: str, offline: bool) -> Path:
    if name.startswith("demo:"):
        if name not in demo_names():
            raise TokvizError(f"{name}: no such demo. There are {', '.join(demo_names())}.")
        return DEMOS / name.removeprefix("demo:")
    if name.startswith("hf:"):
        folder = hub.download(name.removeprefix("hf:"), offline=offline)
        if not folder.is_dir() or not detect.tokenizer_files(folder):
            raise TokvizError(
                f"{name}: it has no tokenizer files. Name the model that it builds on."
            )
        return folder
    if not name.strip():
        raise TokvizError("The tokenizer's name is empty.")
    # Unlike their `Path` twins, these never raise on an odd name.
    path = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        hint = f" For the Hugging Face Hub, write hf:{name}." * bool(hub.REPOSITORY.fullmatch(name))
        hint = hint or " For the Hugging Face Hub, write hf:OWNER/NAME." * (os.sep not in name)
        raise TokvizError(f"{name}: no such file or directory.{hint}")
    return Path(path)
