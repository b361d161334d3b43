"""Write an output file whole or not at all, and never over a file that is not ours to replace."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from tokviz.runtime.errors import TokvizError, file_error
from tokviz.runtime.scratch import Scratch

_HEAD_BYTES = 16_384


class Kind(NamedTuple):
    """A kind of output: what messages call it, and a regex for how tokviz starts such a file."""

    noun: str
    start: bytes


HTML = Kind("an HTML report", rb"<!doctype html>[^\0]*?<title>[^<]* \xc2\xb7 tokviz</title>")
MARKDOWN = Kind("a Markdown report", b"<!-- tokviz report -->")
CSV = Kind("a table", rb"tokenizer,group,documents,bytes,characters,")
SNAPSHOT = Kind("a snapshot", rb'\{"tokviz_snapshot":')


class Output(NamedTuple):
    """A file to write. Without `force`, it replaces only an empty file or one of its own kind."""

    path: Path
    kind: Kind
    force: bool = False

    def check(self) -> None:
        """Raise an error if writing would destroy a file, or cannot work."""
        path = self.path
        try:
            if path.is_dir():
                raise TokvizError(f"{path}: it is a directory. Name a file for the output.")
            if self.force or not path.is_file() or _stream_number(path) is not None:
                return
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
        except OSError as error:
            raise file_error(f"{path}: cannot be written", error) from error
        if head and not re.match(rb"(\xef\xbb\xbf)?\s*" + self.kind.start, head):
            raise TokvizError(
                f"{path}: it exists, and is not {self.kind.noun} that tokviz wrote. Name another "
                "file for the output, or add --force to replace it."
            )

    def write(self, text: str) -> None:
        with self.open() as file:
            file.write(text)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Open it for writing. An old file stays until the new one, with its mode, is whole."""
        self.check()
        try:
            number = _stream_number(self.path)
            if number is not None or (self.path.exists() and not self.path.is_file()):
                with _open_text(self.path if number is None else os.dup(number)) as file:
                    yield file
                return
            target = self.path.resolve()
            with Scratch(target) as scratch:
                draft = scratch / "draft"
                with _open_text(draft) as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                self.check()  # A file can have appeared there meanwhile.
                if target.exists():
                    shutil.copymode(target, draft)
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(target)
        except OSError as error:
            raise file_error(f"{self.path}: cannot be written", error) from error


def _stream_number(path: Path) -> int | None:
    """Return the descriptor that a name such as /dev/stdout stands for.

    The shell may have redirected it to a log, which is to be continued and not replaced.
    """
    numbered = re.fullmatch("/(?:dev|proc/self)/fd/([0-9]{1,9})", str(path))
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(str(path))


def _open_text(file: Path | int) -> TextIO:
    return open(file, "w", encoding="utf-8", errors="backslashreplace", newline="")  # noqa: PTH123
