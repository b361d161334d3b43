"""The tokenizers that one visitor can choose from."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path, PurePosixPath

import streamlit as st

from tokviz.core.errors import TokvizError
from tokviz.formats import hub, sources
from tokviz.formats.detect import EXPECTED, tokenizer_files
from tokviz.formats.discovery import discover
from tokviz.formats.sources import Source
from tokviz.ui.sharing import is_shared

_FIRST_DEMOS = ["demo:unigram", "demo:bpe", "demo:pa"]


class Shelf:
    def __init__(self, launch_paths: Sequence[str]) -> None:
        self.labels: dict[str, str] = {}
        """By the name that loads the tokenizer."""
        self.first_choice: list[str] = []
        self.launch_errors: list[str] = []
        self._paths: dict[str, Path | None] = {}
        self._uploads: list[tempfile.TemporaryDirectory[str]] = []
        for name in launch_paths:
            try:
                self.first_choice += self.offer(name)
            except TokvizError as error:
                self.launch_errors.append(str(error))
        self.first_choice = [*dict.fromkeys(self.first_choice)] or _FIRST_DEMOS
        self._shelve({name: name for name in [*sources.demo_names(), sources.BYTES]})
        if not is_shared() and hub.cache_directory().is_dir():
            self._shelve(discover(hub.cache_directory()))

    def offer(self, name: str) -> list[str]:
        """Shelve a tokenizer, or all those under a directory. Returns the ones to show at once."""
        path = sources.locate(name)
        if path is None or name.startswith(("demo:", "hf:")):
            self._paths[name] = path
            self._shelve({name: name.rpartition("/")[2]})
            return [name]
        path = path.absolute()
        found = discover(path)
        self._shelve(found)
        if not found or (path.is_dir() and tokenizer_files(path)):
            found = {str(path): path.name}  # Opening it says what is wrong with it, if anything.
        return list(found)[:2]

    def upload(self, files: Iterable[tuple[str, bytes]]) -> list[str]:
        """Like `offer`, for relative paths and their contents. They last as long as the session."""
        folder = tempfile.TemporaryDirectory(prefix="tokviz-")
        self._uploads.append(folder)
        root = Path(folder.name) / "upload"
        for name, data in files:
            parts = [p for p in PurePosixPath(name.replace("\\", "/")).parts if p.strip("./")]
            target = root.joinpath(*(part.replace(":", "_") for part in parts))
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(data)
            except (OSError, ValueError) as error:
                raise TokvizError(f"{name}: this name cannot be used for a file.") from error
        if not (found := discover(root)):
            raise TokvizError(f"No tokenizer among the uploaded files. Expected {EXPECTED}.")
        self._shelve(found)
        return list(found)[:1]

    def open(self, name: str) -> Source:
        path = self._locate(name)
        return _open_cached(path, sources.fingerprint(path))

    def fingerprints(self, names: Iterable[str]) -> list[object]:
        return [sources.fingerprint(self._paths.get(name)) for name in names]

    def _locate(self, name: str) -> Path | None:
        if name not in self._paths:
            self._paths[name] = sources.locate(name)
        return self._paths[name]

    def _shelve(self, found: dict[str, str]) -> None:
        """Labels stay distinct, because a select box tells its options apart by label."""
        taken = set(self.labels.values())
        for name, label in found.items():
            if name not in self.labels:
                self.labels[name] = next(n for n in _numbered(label) if n not in taken)
                taken.add(self.labels[name])


def _numbered(label: str) -> Iterator[str]:
    yield label
    yield from (f"{label} ({number})" for number in count(2))


@st.cache_resource(max_entries=16, show_spinner="Loading the tokenizer…")
def _open_cached(path: Path | None, fingerprint: tuple[object, ...]) -> Source:
    return sources.open_source(path)
