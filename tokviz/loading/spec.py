"""Where a tokenizer is, and how to open it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tokviz.formats import detect, flavor, folder_files
from tokviz.formats.assumptions import normalized_key
from tokviz.formats.config_files import config_paths
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, stamp

BYTES = "bytes"
EXEC = "exec:"
HUB = "hf:"
TIKTOKEN = "tiktoken:"
TRANSFORMERS = "transformers:"


@dataclass(frozen=True)
class TokenizerSpec:
    """All that it takes to open a tokenizer, in this process or in another."""

    path: Path | None = None
    """A file or a directory. None for `bytes` and for an `exec:` engine."""
    command: str | None = None
    """The command line of an `exec:` engine."""
    transformers: bool = False
    """Whether to load the directory with `AutoTokenizer`."""
    vocabulary: "TokenizerSpec | None" = None
    """The tokenizer that gives the pieces for an `exec:` engine's ids."""
    assume: tuple[tuple[str, str], ...] = ()
    """The user's values for settings that the files do not record."""
    known: tuple[tuple[str, str], ...] = ()
    """Settings that no file records but that came with the tokenizer, as tiktoken's pattern."""
    roots: tuple[Path, ...] | None = None
    """If given, no file outside these is read."""
    listed: tuple[tuple[str, str], ...] = ()
    """For a folder on the Hub, each file in it with its id in git, whether downloaded or not."""

    def with_vocabulary(self, vocabulary: "TokenizerSpec | None") -> "TokenizerSpec":
        """Give an `exec:` engine this vocabulary. Any other tokenizer keeps its own."""
        return self if self.command is None else replace(self, vocabulary=vocabulary)

    def with_assumptions(self, assume: Mapping[str, object]) -> "TokenizerSpec":
        """Replace the user's assumptions. Keys may be written in any case, with `_` or `-`."""
        chosen = {normalized_key(key): str(value) for key, value in assume.items()}
        return replace(self, assume=tuple(chosen.items()))

    def absolute(self) -> "TokenizerSpec":
        """Make the path independent of the current directory."""
        return self if self.path is None else replace(self, path=self.path.absolute())

    def file_stamps(self) -> tuple[object, ...]:
        """Return a value that changes whenever one of the `files` does."""
        return tuple((file.name, stamp(file)) for file in self.files())

    def files(self) -> list[Path]:
        """List every file that opening could read, whether or not it exists."""
        if self.path is None:
            return self.vocabulary.files() if self.vocabulary else []
        directory = self.path if self.path.is_dir() else self.path.parent
        files = [*config_paths(directory), directory / flavor.META_FILE]
        if self.path != directory:
            files.append(self.path)
        # Opening reports a directory that cannot be read.
        with suppress(TokvizError), confined(self.roots):
            files += detect.contents(directory)
            if self.path == directory:
                files += [*folder_files.loader_configs(directory), *directory.glob("*.py")]
        return files
