"""Write a directory so that it appears whole or not at all, and never replaces other files."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from tokviz.formats.detect import FOR_TRANSFORMERS
from tokviz.formats.flavor import META_FILE, MODEL_FILES
from tokviz.model.config_files import CONFIG
from tokviz.runtime import hints
from tokviz.runtime.errors import TokvizError

TOKENIZER_JSON = "tokenizer.json"
SENTENCEPIECE_MODEL = "tokenizer.model"
"""The name under which transformers finds one."""
RANK_FILE = "tokenizer.tiktoken"
_OWN_FILES = {META_FILE, *MODEL_FILES.values(), "vocab.json", CONFIG}
_OWN_FILES |= {SENTENCEPIECE_MODEL, RANK_FILE, FOR_TRANSFORMERS}


def check_destination(out: Path, overwrite: bool, copied: Collection[str] = ()) -> None:
    """Raise an error unless `out` is absent, is empty, or holds only a tokenizer to overwrite.

    `copied` has the paths, within `out`, of further files that the new directory will have.
    """
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not out.is_dir():
        raise TokvizError(f"{out}: it exists, and is a file. Name a new directory.")
    present = (path.relative_to(out).as_posix() for path in out.rglob("*") if not path.is_dir())
    if any(name not in _OWN_FILES and name not in copied for name in present):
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


def move_into_place(
    finished: Path, out: Path, overwrite: bool, copied: Collection[str] = ()
) -> None:
    """Rename a directory in the scratch directory to `out`. An old one is deleted with that."""
    check_destination(out, overwrite, copied)  # Files can have appeared there meanwhile.
    if out.exists():
        out.rename(finished.with_name(f"replaced-{finished.name}"))
    out.parent.mkdir(parents=True, exist_ok=True)
    finished.rename(out)
