"""The one error that users see, and the switch that shows what lies behind it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

DEBUG_VARIABLE = "TOKVIZ_DEBUG"
_MOST_NATIVE_CHARACTERS = 400


class TokvizError(ValueError):
    """Bad input. The message is plain text that names the input and the cause."""


def debugging() -> bool:
    """Return whether the user asked for tracebacks, with a TOKVIZ_DEBUG other than "" and "0"."""
    return os.environ.get(DEBUG_VARIABLE, "") not in ("", "0")


@contextmanager
def native_errors(context: str, remedy: str = "") -> Iterator[None]:
    """Report whatever a native library raises as `context: its message. remedy`."""
    try:
        yield
    except (TokvizError, MemoryError):
        raise
    except BaseException as error:
        # A Rust panic is no Exception, and has no importable class.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = " ".join(str(error).split())[:_MOST_NATIVE_CHARACTERS].rstrip(".")
        raise TokvizError(f"{context}: {cause}. {remedy}".rstrip()) from error
