"""The short names under which tokenizers appear in results."""

import os
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from itertools import chain, count, islice
from pathlib import Path

from tokviz.formats.detect import CUSTOMARY_NAMES
from tokviz.loading import hub
from tokviz.loading.spec import BYTES, EXEC, TRANSFORMERS, TokenizerSpec

_LONGEST_MARK = 24


def spec_name(spec: TokenizerSpec) -> str:
    """Name a tokenizer without opening it."""
    if spec.server:
        return str(spec.server)
    if spec.path is None:
        return BYTES if spec.command is None else command_name(spec.command)
    path = spec.named.path if spec.path.is_dir() else None
    return TRANSFORMERS * spec.transformers + short_name(path or spec.path)


def command_name(command: str) -> str:
    """Shorten an `exec:` name: directories are left out, and a long one is cut."""
    words = " ".join(word.rpartition("/")[2] or word for word in command.split())
    return EXEC + (words if len(words) <= 48 else f"{words[:47]}…")


def short_name(path: Path) -> str:
    """Name a path: `gpt2` for that directory or its tokenizer.json, but `t5-small/spiece.model`."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  (`resolve` would follow a cache's symlinks)
    if path.is_dir():
        return (hub.cached_repository(path) or path.name).rpartition("/")[2]
    if path.name == "tokenizer.json":
        return short_name(path.parent)
    return f"{short_name(path.parent)}/{path.name}" if path.name in CUSTOMARY_NAMES else path.name


def marks_apart(paths: Sequence[Path | None]) -> Sequence[str]:
    """Return the last level at which all of these paths differ, or nothing if there is none.

    >>> marks_apart([Path("runs/r1/final"), Path("runs/r2/final")])
    ['r1', 'r2']
    """
    parts = [path.absolute().parts[::-1] if path else () for path in paths]
    marks = next((level for level in zip(*parts, strict=False) if len({*level}) == len(paths)), ())
    cut = [mark[:_LONGEST_MARK] for mark in marks]
    return cut if len({*cut}) == len(marks) else marks


def labels_apart(label: str, paths: Sequence[Path | None], taken: AbstractSet[str]) -> list[str]:
    """Label namesakes by the directory that differs, as in `final (r2)`, or else by number.

    Beside its own folder, a file is called `gpt2/tokenizer.json`.
    """
    folders = [path.parent if path and not path.is_dir() else path for path in paths]
    distinct = [*dict.fromkeys(folders)]
    marks = dict(zip(distinct, marks_apart(distinct) if distinct[1:] else (), strict=False))
    marked = [
        label
        + (f"/{path.name}" if path and path != folder and folder in paths else "")
        + (f" ({marks[folder]})" if marks else "")
        for path, folder in zip(paths, folders, strict=True)
    ]
    if len({*marked} - taken) == len(paths):
        return marked
    numbered = chain([label], (f"{label} ({number})" for number in count(2)))
    return [*islice((text for text in numbered if text not in taken), len(paths))]
