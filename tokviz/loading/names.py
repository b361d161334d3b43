"""From a tokenizer's name, as users write it, to where it is."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from tokviz.formats import config_files, detect, flavor
from tokviz.loading import hub
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, stamp
from tokviz.runtime.resources import DEMOS

BYTES = "bytes"
EXEC = "exec:"
TRANSFORMERS = "transformers:"


@dataclass(frozen=True)
class Address:
    """All that it takes to open a tokenizer, in this process or another."""

    path: Path | None = None
    """None for `bytes` and for a command."""
    command: str | None = None
    transformers: bool = False
    vocabulary: "Address | None" = None
    """What spells a command's ids."""
    assume: tuple[tuple[str, str], ...] = ()
    roots: tuple[Path, ...] | None = None
    """If given, no file outside these is read."""

    def spelled_by(self, vocabulary: "Address | None") -> "Address":
        return self if self.command is None else replace(self, vocabulary=vocabulary)

    def fingerprint(self) -> tuple[object, ...]:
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


def demo_names() -> list[str]:
    return sorted(f"demo:{path.name}" for path in DEMOS.iterdir() if path.is_dir())


def locate(name: str, offline: bool = False) -> Address:
    """Downloads an `hf:` name, unless `offline`. Runs nothing."""
    if name == BYTES:
        return Address()
    if name.startswith(EXEC):
        return Address(command=name.removeprefix(EXEC))
    if name.startswith(TRANSFORMERS):
        path = _path(name.removeprefix(TRANSFORMERS), offline)
        if not path.is_dir():
            raise TokvizError(f"{name}: transformers takes a directory, not a file.")
        return Address(path, transformers=True)
    return Address(_path(name, offline))


def _path(name: str, offline: bool) -> Path:
    if name.startswith("demo:"):
        if name not in demo_names():
            raise TokvizError(f"{name}: no such demo. There are {', '.join(demo_names())}.")
        return DEMOS / name.removeprefix("demo:")
    if name.startswith("hf:"):
        folder = hub.download(name.removeprefix("hf:"), offline=offline)
        if not folder.is_dir() or not detect.tokenizer_files(folder):
            raise TokvizError(
                f"{name}: it has no tokenizer files. Name the model that it builds on."
            )
        return folder
    if not name.strip():
        raise TokvizError("The tokenizer's name is empty.")
    # Unlike their `Path` twins, these never raise on an odd name.
    path = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        hint = f" For the Hugging Face Hub, write hf:{name}." * bool(hub.REPOSITORY.fullmatch(name))
        hint = hint or " For the Hugging Face Hub, write hf:OWNER/NAME." * (os.sep not in name)
        raise TokvizError(f"{name}: no such file or directory.{hint}")
    return Path(path)
