"""The files that one visitor has uploaded or trained, in a temporary folder.

Each set of files is named after its content, as in `upload:3f9a…`. So the name means the same on
any machine, and a workspace file can carry the files that belong to it.
"""

import hashlib
import io
import os
import shutil
import stat
import threading
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from tokviz.loading.archives import inside
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, file_error, is_machine_fault
from tokviz.runtime.scratch import Scratch

PREFIX = "upload:"

Files = Mapping[str, bytes]
"""Contents by relative path."""
Kind = Literal["upload", "trained", "edited", "corpus"]


class Upload(NamedTuple):
    name: str
    kind: Kind
    number: int
    """It tells the visitor's uploads of one kind apart."""
    folder: Path
    """Called `upload 1`, `trained 1` and so on, which is what users see of it."""
    paths: tuple[str, ...]
    size: int

    @property
    def title(self) -> str | None:
        """Return the one name of a trained or edited tokenizer, such as `gpt2-edited #2`."""
        if self.kind not in ("trained", "edited"):
            return None
        return self.tokenizer_folder.name + f" #{self.number}" * (self.number > 1)

    @property
    def tokenizer_folder(self) -> Path:
        """Return the folder that holds all files of a trained or edited tokenizer."""
        return self.folder / self.paths[0].partition("/")[0]

    def read(self) -> Files:
        return {path: (self.folder / path).read_bytes() for path in self.paths}


class Uploads:
    def __init__(self) -> None:
        self._uploads: dict[str, Upload] = {}
        self._directory: Scratch | None = None
        self._highest: Counter[Kind] = Counter()
        self._lock = threading.Lock()

    def all(self) -> list[Upload]:
        return list(self._uploads.values())

    def find(self, name: str) -> Upload | None:
        """Return the upload that a name stands for, or in which it lies."""
        return self._uploads.get(name.partition("/")[0])

    def store(self, files: Files, kind: Kind = "upload", number: int = 0) -> Upload:
        """Save the files in a folder of their own, whatever their paths try to reach.

        The upload gets `number` if that is free, and else the next one.
        """
        files = {inside(path): data for path, data in files.items()}
        name, size = name_of(files), sum(map(len, files.values()))
        with self._lock:
            if name in self._uploads:
                return self._uploads[name]
            total = size + sum(upload.size for upload in self.all())
            if total > limits.UPLOAD_BYTES:
                raise TokvizError(
                    f"The total of your uploads would pass {limits.UPLOAD_BYTES // limits.MB} MB. "
                    "Remove them under Upload a folder."
                )
            self._directory = self._directory or Scratch()
            if not number or any((u.kind, u.number) == (kind, number) for u in self.all()):
                number = self._highest[kind] + 1
            folder = self._directory.path / f"{kind} {number}"
            write(folder, files.items())
            self._highest[kind] = max(self._highest[kind], number)
            self._uploads[name] = Upload(name, kind, number, folder, tuple(sorted(files)), size)
            return self._uploads[name]

    def remove(self, upload: Upload) -> None:
        with self._lock:
            self._uploads.pop(upload.name, None)
            shutil.rmtree(upload.folder, ignore_errors=True)

    def clear(self) -> None:
        with self._lock:
            self._uploads = {}
            if self._directory:
                self._directory.remove()
            self._directory = None

    def without_temporary_folder(self, text: str) -> str:
        """Shorten each path of an upload in a text, so that it starts as `upload 1/` does.

        The folder of a trained or edited tokenizer becomes its title.
        """
        for upload in self.all():
            if upload.title:
                text = text.replace(str(upload.tokenizer_folder), upload.title)
        if directory := self._directory:
            return text.replace(f"{directory.path}{os.sep}", "")
        return text


def name_of(files: Files) -> str:
    digest = hashlib.sha256()
    for path, data in sorted(files.items()):
        digest.update(f"{path}\0{len(data)}\0".encode(errors="replace"))
        digest.update(data)
    return PREFIX + digest.hexdigest()[:16]


def zipped(files: Files, mode_of: Callable[[str], int] = lambda _: 0o600) -> bytes:
    """Return a ZIP file, in which each path has the permissions that `mode_of` gives."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path, time.localtime()[:6])
            entry.external_attr = (stat.S_IFREG | mode_of(path)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def write(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    folder.mkdir()
    for path, data in files:
        try:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        except (OSError, ValueError, RecursionError) as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, OSError) and is_machine_fault(error):
                raise file_error("The upload cannot be saved", error) from error
            raise TokvizError(f"{path[:200]}: no file can be saved by this name.") from error
