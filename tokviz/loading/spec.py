"""Where a tokenizer is, and how to open it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tokviz.formats import detect, flavor, folder_files
from tokviz.formats.assumptions import normalized_key
from tokviz.formats.config_files import config_paths
from tokviz.formats.engines.servers.address import Address
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, stamp

BYTES = "bytes"
EXEC = "exec:"
HUB = "hf:"
TIKTOKEN = "tiktoken:"
TRANSFORMERS = "transformers:"


Listed = tuple[tuple[str, str], ...]
"""Files by their relative paths, each with a digest such as its id in git, or "" if unknown."""


class Doubt(NamedTuple):
    """Why a Hub model's cached copy may be old or incomplete."""

    notice: str
    """What to say beside any result. It can be empty."""
    error: str = ""
    """What to say in place of a verdict. If it is empty, a verdict may be given."""


@dataclass(frozen=True)
class TokenizerSpec:
    """All that it takes to open a tokenizer, in this process or in another."""

    path: Path | None = None
    """A file or a directory. None for `bytes` and for an engine."""
    command: str | None = None
    """The command line of an `exec:` engine."""
    server: Address | None = field(default=None, kw_only=True)
    transformers: bool = False
    """Whether to load the directory with `AutoTokenizer`."""
    vocabulary: "TokenizerSpec | None" = None
    """The tokenizer that gives the pieces for an engine's ids."""
    assume: tuple[tuple[str, str], ...] = ()
    """The user's values for settings that the files do not record."""
    known: tuple[tuple[str, str], ...] = ()
    """Settings that no file records but that came with the tokenizer, as tiktoken's pattern."""
    hub_name: str = ""
    """The repository's name, if the user gave that. transformers picks some classes by it."""
    roots: tuple[Path, ...] | None = None
    """If given, no file outside these is read."""
    listed: Listed = ()
    """For a partial copy of a folder, as of the Hub's, the original's files, here or not."""
    doubt: Doubt | None = None
    adapter: "TokenizerSpec | None" = None
    """The adapter that was named, if it has no tokenizer. All else is then its base's, except that
    `listed` has the adapter's files too."""

    @property
    def named(self) -> "TokenizerSpec":
        """Return what the user named: the adapter, or else this."""
        return self.adapter or self

    @property
    def is_engine(self) -> bool:
        """Tell whether it is another program, of which tokviz sees no files."""
        return self.command is not None or self.server is not None

    def require_current(self) -> None:
        """Refuse a cached copy on which no verdict may rest."""
        if self.doubt and self.doubt.error:
            raise TokvizError(self.doubt.error)

    def with_vocabulary(self, vocabulary: "TokenizerSpec | None") -> "TokenizerSpec":
        """Give an engine this vocabulary. Any other tokenizer keeps its own."""
        return replace(self, vocabulary=vocabulary) if self.is_engine else self

    def with_assumptions(self, assume: Mapping[str, object]) -> "TokenizerSpec":
        """Replace the user's assumptions. Keys may be written in any case, with `_` or `-`."""
        chosen = {normalized_key(key): str(value) for key, value in assume.items()}
        return replace(self, assume=tuple(chosen.items()))

    def absolute(self) -> "TokenizerSpec":
        """Make the path independent of the current directory."""
        adapter = self.adapter and self.adapter.absolute()
        return replace(self, path=self.path and self.path.absolute(), adapter=adapter)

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
        if self.adapter and self.adapter.path:
            files.append(self.adapter.path / folder_files.ADAPTER_CONFIG)
        # Opening reports a directory that cannot be read.
        with suppress(TokvizError), confined(self.roots):
            files += detect.contents(directory)
            if self.path == directory:
                files += [*folder_files.loader_configs(directory), *directory.glob("*.py")]
        return files


def listed_below(folder: Path, digests: Mapping[Path, str]) -> Listed:
    """Return `TokenizerSpec.listed` for a folder, from the digests of files anywhere."""
    inside = sorted(file for file in digests if file.is_relative_to(folder))
    return tuple((file.relative_to(folder).as_posix(), digests[file]) for file in inside)
