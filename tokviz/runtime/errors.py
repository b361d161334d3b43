"""The one error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class TokvizError(ValueError):
    """Bad input. The message is plain text that names the input and the cause."""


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
        cause = " ".join(str(error).split())[:400].rstrip(".")
        raise TokvizError(f"{context}: {cause}. {remedy}".rstrip()) from error
