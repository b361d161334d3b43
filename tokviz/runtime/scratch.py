"""Temporary folders for tokenizers that came without a directory. They end with this process."""

import re
import tempfile
from functools import cache
from itertools import count
from pathlib import Path

_NUMBERS = count(1)


def new_folder(name: str) -> Path:
    """Make an empty folder that has this name, as far as a file system allows."""
    safe = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", name[:60]).strip(". ") or "tokenizer"
    folder = Path(_root().name).resolve() / str(next(_NUMBERS)) / safe
    folder.mkdir(parents=True)
    return folder


@cache
def _root() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="tokviz-")
