"""Read and write users' files. All reading goes through here, so a shared app can confine it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TextIO

from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

Roots = Sequence[Path] | None
"""The resolved files and directories that may be read. None allows all."""

Stamp = tuple[int, ...]
"""Numbers that change when a file does. Empty for a file that cannot be reached."""

_WEIGHTS = {".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".h5", ".msgpack", ".ot", ".gguf"}
_WEIGHTS |= {".onnx", ".onnx_data", ".tflite", ".mlmodel", ".npz", ".keras"}
_NO_WEIGHTS = ("training_args.bin", "tokenizer.bin")
_ROOTS: ContextVar[Roots] = ContextVar("roots", default=None)


@contextmanager
def confined(roots: Roots) -> Iterator[None]:
    """Within this block, allow reading only under `roots`."""
    token = _ROOTS.set(roots)
    try:
        yield
    finally:
        _ROOTS.reset(token)


def may_read(path: Path) -> bool:
    """Return whether `confined` allows the path, once its links are followed."""
    roots = _ROOTS.get()
    if roots is None:
        return True
    resolved = Path(os.path.realpath(path))
    return any(resolved.is_relative_to(root) for root in roots)


def holds_weights(path: Path) -> bool:
    """Tell by its name whether a file of a model's folder holds weights."""
    return path.suffix.lower() in _WEIGHTS and path.name not in _NO_WEIGHTS


def stamp(path: Path) -> Stamp:
    """Return numbers that change with the file's content.

    They include the change time, which no copy or checkout can preserve.
    """
    try:
        state = path.stat()
    except OSError:
        return ()
    return state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino


@contextmanager
def open_binary(path: Path) -> Iterator[BinaryIO]:
    """Open a file for reading. A refusal or an `OSError` becomes a `TokvizError`."""
    if not may_read(path):
        raise TokvizError(f"{path}: it leads outside the paths that this app shares.")
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise TokvizError(f"{path}: cannot be read: {error.strerror or error}.") from error


def read_file(path: Path, limit: int = limits.TOKENIZER_FILE_BYTES) -> bytes:
    """Return a file's bytes, and refuse one of more than `limit`."""
    with open_binary(path) as file:
        limits.check_size(str(path), os.fstat(file.fileno()).st_size, limit)
        data = file.read(limit + 1)  # A pipe has no size beforehand.
    limits.check_size(str(path), len(data), limit)
    return data


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Open a text file for writing, so that it appears whole or not at all."""
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout.
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TokvizError(f"{path}: cannot be written: {error.strerror}.") from error


def decode_text(data: bytes, origin: str, encoding: str = "utf-8", remedy: str = "") -> str:
    """Return a file's text, without a leading BOM and with its line ends as they are."""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise undecodable(error, origin, encoding, remedy) from error
    except LookupError as error:
        raise unknown_encoding(encoding) from error


def unknown_encoding(encoding: str) -> TokvizError:
    """Return the error for an encoding that Python does not know."""
    return TokvizError(f"{encoding!r} is not a text encoding. Try utf-16, cp1252 or shift_jis.")


def undecodable(
    error: UnicodeError, origin: str, encoding: str, remedy: str, first_line: int = 1
) -> TokvizError:
    """Return the error for bytes that are not in the encoding, with the line that holds them.

    `first_line` is the number of the line on which the bytes given to the decoder start.
    """
    where = ""
    if isinstance(error, UnicodeDecodeError):
        line = error.object.count(b"\n", 0, error.start) + first_line
        where = f" (byte 0x{error.object[error.start]:02X} on line {line})"
    remedy = remedy or "Save it in the UTF-8 encoding."
    return TokvizError(f"{origin}: not {encoding.upper()} text{where}. {remedy}")
