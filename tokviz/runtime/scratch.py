"""Private temporary folders. One that a killed run left behind is removed by the next run."""

import os
import re
import shutil
import socket
import tempfile
import weakref
import zlib
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

_NAME = re.compile(r"\.?tokviz-(?P<host>[0-9a-f]{8})-(?P<output>[0-9a-f]{8})-\w+")
_LOCK, _FILES = "lock", "files"
_NUMBERS = count(1)
_ORIGINS: dict[Path, Path] = {}


class Scratch:
    """A folder that only this user can enter. It is deleted by `remove`, or with this object.

    Its process holds a file lock in it, so a folder whose lock is free is a leftover. Some network
    file systems lock on each machine separately. Another machine's folder is therefore removed only
    by a run that writes the same output.
    """

    def __init__(self, output: Path | None = None) -> None:
        """Make it in the system's temporary directory, or where a rename can reach `output`.

        That is in the nearest directory that exists, so a failure leaves no new directory behind.
        """
        places = (output, *output.parents) if output else (Path(tempfile.gettempdir()).resolve(),)
        parent = next(place for place in places if place.is_dir())
        host = _tag(socket.gethostname())
        own_output = _tag(str(output)) if output else host
        prefix = ".tokviz" if output else "tokviz"
        for leftover in parent.glob(f"{prefix}-*"):
            name = _NAME.fullmatch(leftover.name)
            if name and (name["host"] == host or name["output"] == own_output):
                _remove_if_abandoned(leftover)

        root = Path(tempfile.mkdtemp(prefix=f"{prefix}-{host}-{own_output}-", dir=parent))
        lock = _lock_of(root)
        self.remove = weakref.finalize(self, _remove, root, lock, os.getpid())
        with suppress(NotImplementedError, OSError):  # Then no other run can take the lock either.
            lock.acquire()
        self.path = root / _FILES
        self.path.mkdir()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()


def is_scratch(path: Path) -> bool:
    """Tell whether a path is the outer folder of a `Scratch`."""
    return bool(_NAME.fullmatch(path.name))


def new_folder(name: str, origin: Path | None = None) -> Path:
    """Make an empty folder that ends with this process. `origin` is the file that it unpacks."""
    folder = _for_this_process().path / str(next(_NUMBERS)) / folder_name(name)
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
def _for_this_process() -> Scratch:
    return Scratch()


def _tag(text: str) -> str:
    return f"{zlib.crc32(os.fsencode(text)):08x}"


def _lock_of(root: Path) -> "BaseFileLock":
    from filelock import FileLock  # Slow to import, and most runs need no scratch.

    return FileLock(root / _LOCK, timeout=0, thread_local=False)


def _remove_if_abandoned(root: Path) -> None:
    """Remove a folder of this user's whose lock is free. `_FILES` is made after the locking."""
    with suppress(NotImplementedError, OSError):  # A lock that is taken raises an `OSError` too.
        is_own = not hasattr(os, "getuid") or root.lstat().st_uid == os.getuid()
        if is_own and not root.is_symlink() and (root / _FILES).is_dir():
            (lock := _lock_of(root)).acquire()
            _remove(root, lock, os.getpid())


def _remove(root: Path, lock: "BaseFileLock", owner: int) -> None:
    if os.getpid() == owner:  # Not in a forked child, such as a data loader's.
        shutil.rmtree(root / _FILES, ignore_errors=True)
        lock.release()
        shutil.rmtree(root, ignore_errors=True)
