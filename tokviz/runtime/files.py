"""Read users' files. All reading goes through here, so that the app can confine a guest."""

import codecs
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, BinaryIO

from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, file_error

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


def behind(folder_mode: int, file_mode: int) -> int:
    """Return a file's permissions without those of the users whom its folder shuts out.

    >>> oct(behind(0o750, 0o644))
    '0o640'
    """
    return file_mode & (0o700 | 0o070 * bool(folder_mode & 0o010) | 0o007 * (folder_mode & 1))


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
        raise file_error(f"{path}: cannot be read", error) from error


def read_file(path: Path, limit: int = limits.TOKENIZER_FILE_BYTES) -> bytes:
    """Return a file's bytes, and refuse one of more than `limit`."""
    with open_binary(path) as file:
        limits.check_size(str(path), os.fstat(file.fileno()).st_size, limit)
        data = file.read(limit + 1)  # A pipe has no size beforehand.
    limits.check_size(str(path), len(data), limit)
    return data


def decode_text(data: bytes, origin: str, encoding: str = "utf-8", remedy: str = "") -> str:
    """Return a file's text, without a leading BOM and with its line ends as they are."""
    with text_stream(io.BytesIO(data), origin, encoding, remedy) as stream:
        text = stream.read().removeprefix("\ufeff")  # As utf-16-le leaves one.
    if bad := undecodable_byte(text):
        raise undecodable(origin, encoding, remedy, bad, text.count("\n", 0, bad.start()) + 1)
    return text


@contextmanager
def text_stream(
    file: IO[bytes], origin: str, encoding: str, remedy: str
) -> Iterator[io.TextIOWrapper]:
    """Read a binary file as text: the one way from bytes to text.

    UTF-8's BOM is skipped, and line ends stay as they are. A byte that is not in the encoding
    becomes a surrogate, for `undecodable_byte` to find, so one bad row need not end a file.
    """
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        stream = _Unclosing(file, codec, "surrogateescape", newline="")
    except LookupError as error:
        raise TokvizError(
            f"{encoding!r} is not a text encoding. Try utf-16, cp1252 or shift_jis."
        ) from error
    try:
        yield stream
    except UnicodeError as error:
        raise undecodable(origin, encoding, remedy) from error


def undecodable_byte(text: str) -> re.Match[str] | None:
    """Find the first byte that `text_stream` could not decode."""
    try:
        text.isascii() or text.encode()  # Far quicker than the search.
    except UnicodeEncodeError:
        return re.search("[\ud800-\udfff]", text)
    return None


def undecodable(
    origin: str, encoding: str, remedy: str, byte: re.Match[str] | None = None, line: int = 0
) -> TokvizError:
    """Return the error for a file that is not in the encoding."""
    where = f" (byte 0x{ord(byte[0]) & 0xFF:02X} on line {line})" if byte else ""
    remedy = remedy or "Save it in the UTF-8 encoding."
    return TokvizError(f"{origin}: not {encoding.upper()} text{where}. {remedy}")


class _Unclosing(io.TextIOWrapper):
    def close(self) -> None:
        """Leave the binary file to whoever opened it."""
