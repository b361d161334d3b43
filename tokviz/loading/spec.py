"""Where a tokenizer is, and how to open it."""

from dataclasses import dataclass, replace
from pathlib import Path

from tokviz.formats import config_files, detect, flavor
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, stamp

BYTES = "bytes"
EXEC = "exec:"
TRANSFORMERS = "transformers:"


@dataclass(frozen=True)
class TokenizerSpec:
    """All that it takes to open a tokenizer, in this process or another."""

    path: Path | None = None
    """None for `bytes` and for a command."""
    command: str | None = None
    transformers: bool = False
    vocabulary: "TokenizerSpec | None" = None
    """What spells a command's ids."""
    assume: tuple[tuple[str, str], ...] = ()
    roots: tuple[Path, ...] | None = None
    """If given, no file outside these is read."""

    def with_vocabulary(self, vocabulary: "TokenizerSpec | None") -> "TokenizerSpec":
        return self if self.command is None else replace(self, vocabulary=vocabulary)

    def file_stamps(self) -> tuple[object, ...]:
        """Changes whenever a file that opening could read changes."""
        return tuple((file.name, stamp(file)) for file in self.files())

    def files(self) -> list[Path]:
        if self.path is None:
            return self.vocabulary.files() if self.vocabulary else []
        directory = self.path if self.path.is_dir() else self.path.parent
        files = [directory / name for name in (*config_files.FILES, flavor.META_FILE)]
        if self.path != directory:
            files.append(self.path)
        try:
            with confined(self.roots):
                files += detect.contents(directory)
        except TokvizError:
            pass  # Opening reports it.
        return files
