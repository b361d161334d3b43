"""Unpack a corpus's file as it is read, and refuse one that holds no documents."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from tokviz.runtime.errors import TokvizError

# The bytes that a kind of file starts with.
GZIP = b"\x1f\x8b\x08"
ZSTD = b"\x28\xb5\x2f\xfd"
PARQUET = b"PAR1\x15"
ARROW = (b"\xff\xff\xff\xff", b"ARROW1\0")
"""A stream, as the datasets library saves one, and a file."""
UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_LFS_POINTER = b"version https://git-lfs"
_UNSUPPORTED = {
    b"PK\x03\x04": "a ZIP archive or a workbook",
    b"\xfd7zX": "an xz file",
    b"BZh9": "a bzip2 file",
    b"%PDF": "a PDF",
}


@contextmanager
def unpacked(file: IO[bytes], origin: str) -> Iterator[IO[bytes]]:
    """Yield the file itself, or its content if it is packed with gzip or zstd."""
    if peek(file).startswith(GZIP):
        try:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise TokvizError(f"{origin}: a damaged or cut gzip file. Copy it again.") from error
    elif peek(file).startswith(ZSTD):
        import pyarrow  # Slow to import.

        try:
            with pyarrow.CompressedInputStream(file, "zstd") as stream:
                yield io.BufferedReader(stream)
        except OSError as error:
            raise TokvizError(f"{origin}: a damaged or cut zstd file. Copy it again.") from error
    else:
        yield file


def peek(file: IO[bytes]) -> bytes:
    """Return a file's first bytes without consuming them, since a pipe cannot go back."""
    head: bytes = file.peek(4096)  # type: ignore[attr-defined]
    return head


def inner_suffix(path: Path) -> str:
    """Return a file's suffix in lower case, but for that of its compression."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in (".gz", ".zst", ".zstd") else name.suffix


def refuse_unsupported(origin: str, head: bytes) -> None:
    """Raise for a file whose first bytes show that it holds no documents as it is."""
    for signature, kind in _UNSUPPORTED.items():
        if head.startswith(signature):
            raise TokvizError(f"{origin}: {kind}. Unpack it, or save it as text or CSV.")
    if head.startswith(_LFS_POINTER):
        raise TokvizError(f"{origin}: a Git LFS pointer, not the file itself. Run `git lfs pull`.")
