"""Recognise a GGUF file. What reads one is slow to import, and waits until there is one."""

from tokviz.formats.file_format import FileFormat, TokenizerFile
from tokviz.model.backend import Backend
from tokviz.runtime.errors import TokvizError


def _open(file: TokenizerFile) -> Backend:
    """Read the header alone, from the path: the weights behind it can have any size."""
    from tokviz.formats.gguf.backend import open_gguf

    if not file.path.is_file():
        raise TokvizError(f"{file.path}: GGUF cannot be read from a pipe. Name the file itself.")
    return open_gguf(file.path, file.assume)


FORMAT = FileFormat(
    name="GGUF",
    recognizes=lambda head: head.startswith(b"GGUF"),
    open=_open,
    suffixes=(".gguf",),
    reads_config_files=False,
)
