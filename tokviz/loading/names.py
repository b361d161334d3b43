"""Parse a tokenizer's name, as users write it, into a spec."""

import os
from pathlib import Path

from tokviz.formats import detect
from tokviz.loading import hub
from tokviz.loading.spec import BYTES, EXEC, TRANSFORMERS, TokenizerSpec
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import DEMOS

Name = str | os.PathLike[str]


def demo_names() -> list[str]:
    """List the names of the tokenizers that ship with tokviz."""
    return sorted(f"demo:{path.name}" for path in DEMOS.iterdir() if path.is_dir())


def locate(name: Name, offline: bool = False) -> TokenizerSpec:
    """Find where the named tokenizer is, without opening or running it.

    An `hf:` name is downloaded, or with `offline` looked up in the cache. A path object is always
    a path, even to a directory called `bytes`.
    """
    if not isinstance(name, str):
        name = os.path.join(os.curdir, name)  # noqa: PTH118  (`Path` would drop the "./")
    if name == BYTES:
        return TokenizerSpec()
    if name.startswith(EXEC):
        return TokenizerSpec(command=name.removeprefix(EXEC))
    if name.startswith(TRANSFORMERS):
        path = _find_path(name.removeprefix(TRANSFORMERS), offline)
        if not path.is_dir():
            raise TokvizError(f"{name}: transformers takes a directory, not a file.")
        return TokenizerSpec(path, transformers=True)
    return TokenizerSpec(_find_path(name, offline))


def _find_path(name: str, offline: bool) -> Path:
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
    # Unlike `Path`'s methods, these never raise on an odd name.
    path = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise TokvizError(f"{name}: no such file or directory.{_hub_hint(name)}")
    return Path(path)


def _hub_hint(name: str) -> str:
    """Say how to write a Hub name, if that may be what was meant."""
    if hub.REPOSITORY.fullmatch(name):
        return f" For the Hugging Face Hub, write hf:{name}."
    return "" if os.sep in name else " For the Hugging Face Hub, write hf:OWNER/NAME."
