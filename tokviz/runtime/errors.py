"""The errors that users see, and the switch that shows what lies behind them."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from tokviz.runtime.notices import Notice, Option

DEBUG_VARIABLE = "TOKVIZ_DEBUG"
_MOST_NATIVE_CHARACTERS = 400
_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.ENOMEM}
_MACHINE_FAULTS |= {errno.EIO, errno.ESTALE, errno.EAGAIN}


class TokvizError(ValueError):
    """Bad input. The message is plain text that names the input and the cause."""

    def __init__(self, message: str, option: Option | None = None) -> None:
        self.notice = message if isinstance(message, Notice) else Notice("error", message, option)
        super().__init__(self.notice)


class TransientError(ValueError):
    """A failure that is not the input's fault, such as a killed worker or a full disk.

    It is no `TokvizError`, so code that turns bad input into a finding never blames the input.
    """


SHOWN_ERRORS = (TokvizError, TransientError)
"""The errors that are shown as a message, without a traceback."""


def is_machine_fault(error: OSError) -> bool:
    """Tell whether the machine failed or ran out of something, whatever the file was."""
    return error.errno in _MACHINE_FAULTS


def file_error(context: str, error: OSError) -> TokvizError | TransientError:
    """Return the error for a file operation that failed, as `context: the cause.`"""
    kind = TransientError if is_machine_fault(error) else TokvizError
    return kind(f"{context}: {error.strerror or error}.")


def debugging() -> bool:
    """Return whether the user asked for tracebacks, with a TOKVIZ_DEBUG other than "" and "0"."""
    return os.environ.get(DEBUG_VARIABLE, "") not in ("", "0")


def in_one_line(message: str) -> str:
    """Return another program's message on one line. `…` marks where a long one was cut."""
    line = " ".join(message.split())
    return line[:_MOST_NATIVE_CHARACTERS] + "…" * (len(line) > _MOST_NATIVE_CHARACTERS)


@contextmanager
def native_errors(context: str, remedy: str = "") -> Iterator[None]:
    """Report whatever a native library raises as `context: its message. remedy`."""
    try:
        yield
    except (*SHOWN_ERRORS, MemoryError):
        raise
    except BaseException as error:
        # A Rust panic is no Exception, and has no importable class.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = in_one_line(str(error)).rstrip(".")
        raise TokvizError(f"{context}: {cause}. {remedy}".rstrip()) from error
