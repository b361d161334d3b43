"""Cope with standard streams that are closed, or on a full disk."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from tokviz.runtime.errors import TokvizError


def guard() -> None:
    """Make a failure of standard output a `TokvizError`, and one of standard error harmless."""
    # A closed stream's number would go to the next file or pipe that is opened.
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(number, True)
    os.close(number)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.FileIO(0))
    sys.stdout = _Guarded(sys.stdout, 1)
    sys.stderr = _Guarded(sys.stderr, 2)


def _discard(stream: TextIO) -> None:
    """Send the rest of a stream nowhere, or Python would complain of it when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Guarded:
    def __init__(self, stream: TextIO | None, number: int) -> None:
        self._is_output, self._was_closed = number == 1, stream is None
        self._stream = stream or io.TextIOWrapper(io.FileIO(number, "w"), "utf-8")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if text and self._was_closed and self._is_output:
            raise TokvizError("Standard output is closed, so the result cannot be written.")
        with self._reporting():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._reporting():
            self._stream.flush()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            _discard(self._stream)
            # A reader that has seen enough, such as `head`, leaves the exit status as it is.
            if self._is_output and not isinstance(error, BrokenPipeError):
                raise TokvizError(
                    f"Standard output cannot be written: {error.strerror}."
                ) from error
