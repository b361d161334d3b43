"""Write a directory so that it appears whole or not at all, and never replaces other files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokviz.formats.flavor import META_FILE, MODEL_FILES
from tokviz.runtime import hints
from tokviz.runtime.errors import TokvizError

_TRAINED_FILES = {META_FILE, *MODEL_FILES.values(), "vocab.json"}


def check_destination(out: Path, overwrite: bool) -> None:
    """Raise an error unless `out` is absent, is empty, or holds only a tokenizer to overwrite."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not out.is_dir() or any(file.name not in _TRAINED_FILES for file in out.iterdir()):
        raise TokvizError(
            f"{out}: it exists, and holds more than a tokenizer. Name a new directory."
        )
    if not overwrite:
        raise TokvizError(f"{out}: it exists. {hints.OVERWRITE}")


@contextmanager
def scratch_near(out: Path) -> Iterator[Path]:
    """Make a temporary directory on the file system of `out`, so that a rename can reach that.

    It lies in the nearest parent that exists, so that a failure leaves no new directory behind.
    """
    parent = next(parent for parent in out.parents if parent.exists())
    with tempfile.TemporaryDirectory(dir=parent, prefix=f".{out.name}-") as name:
        yield Path(name)


def move_into_place(finished: Path, out: Path, overwrite: bool) -> None:
    """Rename a directory in the scratch directory to `out`. An old one is deleted with that."""
    check_destination(out, overwrite)  # Files can have appeared there during training.
    if out.exists():
        out.rename(finished.with_name("replaced"))
    out.parent.mkdir(parents=True, exist_ok=True)
    finished.rename(out)
