"""Temporary folders for tokenizers that came without a directory. They end with this process."""

import re
import tempfile
from functools import cache
from itertools import count
from pathlib import Path

_NUMBERS = count(1)
_ORIGINS: dict[Path, Path] = {}


def new_folder(name: str, origin: Path | None = None) -> Path:
    """Make an empty folder that has this name. `origin` is the file whose content it gets."""
    folder = Path(_root().name).resolve() / str(next(_NUMBERS)) / folder_name(name)
    folder.mkdir(parents=True)
    if origin:
        _ORIGINS[folder] = origin
    return folder


def folder_name(name: str) -> str:
    """Keep as much of a name as any file system allows."""
    return re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", name[:60]).strip(". ") or "tokenizer"


def with_origins(text: str) -> str:
    """Replace each temporary folder in a message by its origin."""
    for folder, origin in [*_ORIGINS.items()]:
        text = text.replace(str(folder), str(origin))
    return text


@cache
def _root() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="tokviz-")
