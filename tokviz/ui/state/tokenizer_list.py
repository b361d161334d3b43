"""The tokenizers that one visitor can choose from. Nothing else can be opened."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import streamlit as st

from tokviz.formats.detect import EXPECTED, tokenizer_files
from tokviz.loading import hub
from tokviz.loading.discovery import discover
from tokviz.loading.display_names import command_name, short_name
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import open_isolated
from tokviz.loading.loader import default_vocabulary, load_tokenizers
from tokviz.loading.names import demo_names, locate
from tokviz.loading.spec import BYTES, EXEC, TRANSFORMERS, TokenizerSpec
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined
from tokviz.ui.state.corpora import Offer, corpora_under

_FIRST_DEMOS = ["demo:unigram", "demo:bpe", "demo:pa"]
_KEPT_HANDLES = 64


class TokenizerList:
    """Lists the tokenizers given at launch, the demos, the Hub cache and what the visitor adds."""

    def __init__(self, launch_names: Sequence[str], shared: bool) -> None:
        self.labels: dict[str, str] = {}
        """What to show for each tokenizer, by the name that loads it."""
        self.specs: dict[str, TokenizerSpec] = {}
        self.first_choice: list[str] = []
        self.launch_errors: list[str] = []
        self.shared = shared
        self.corpora: dict[str, Offer] = {}
        """Those under the paths given at launch, by label."""
        for name in launch_names:
            corpora = corpora_under(Path(name).expanduser(), shared)
            self.corpora |= corpora
            try:
                self.first_choice += self._add_name(name)
            except TokvizError as error:
                if not corpora:  # A path may be given for its corpora alone.
                    self.launch_errors.append(str(error))
        self.launched = bool(self.first_choice)
        self.first_choice = [*dict.fromkeys(self.first_choice)] or _FIRST_DEMOS
        vocabulary = default_vocabulary(self.specs[n] for n in self.first_choice if n in self.specs)
        self.specs = {name: spec.with_vocabulary(vocabulary) for name, spec in self.specs.items()}
        for name in [*demo_names(), BYTES]:
            self._add_name(name)
        if not shared and hub.cache_directory().is_dir():
            self._discover(hub.cache_directory())

    def add_typed(self, name: str, offline: bool = False) -> list[str]:
        """Add a tokenizer, or all those under a directory. Return the ones to show at once."""
        if self.shared:
            raise TokvizError("This app is shared, so it opens only its own list and uploads.")
        if name.startswith(EXEC):
            raise TokvizError(f"The browser cannot start a command. Give {name} to tokviz itself.")
        return self._add_name(name, offline)

    def add_linked(self, name: str) -> str:
        """Add a name from a link or a workspace, which may neither download nor start anything."""
        if name.startswith(EXEC):
            raise TokvizError("A link or a workspace cannot start a command.")
        if is_network_path(name):
            raise TokvizError(f"{name}: a link or a workspace cannot open a network path.")
        return name if name in self.specs else self.add_typed(name, offline=True)[0]

    def add_upload(self, folder: Path) -> list[str]:
        """Add the tokenizers in an uploaded folder. Return the one to show at once."""
        if not (found := self._discover(folder, roots=(folder,))):
            raise TokvizError(f"No tokenizer among the uploaded files. Expected {EXPECTED}.")
        return found[:1]

    def open(self, name: str) -> TokenizerHandle:
        """Open a listed tokenizer, again if its files have changed."""
        if name not in self.specs:
            raise TokvizError(f"{name}: not in the list of tokenizers.")
        return _open(self.specs[name])

    def change(self, name: str, spec: TokenizerSpec) -> None:
        """Open the tokenizer in another way from now on, unless that fails."""
        _open(spec)
        self.specs[name] = spec

    def file_stamps(self, names: Iterable[str]) -> list[object]:
        """Return a value that changes when the files of these tokenizers do."""
        return [self.specs[name].file_stamps() for name in names if name in self.specs]

    def _add_name(self, name: str, offline: bool = False) -> list[str]:
        """List what a name stands for, without opening it. Return the ones to show at once."""
        spec = locate(name, offline)
        if spec.path is None:
            label = name if spec.command is None else command_name(spec.command)
            return [self._add(name, label, spec)]
        path = spec.path.absolute()
        spec = replace(spec, path=path, roots=_shared_roots(path) if self.shared else None)
        if spec.transformers:
            return [self._add(f"{TRANSFORMERS}{path}", TRANSFORMERS + short_name(path), spec)]
        if name.startswith("demo:"):
            return [self._add(name, name, spec)]
        if name.startswith("hf:"):
            self._add(name, name.rpartition("/")[2], spec)
            for file in tokenizer_files(path)[1:]:
                label = f"{self.labels[name]}/{file.name}"
                self._add(str(file), label, replace(spec, path=file))
            return [name]
        found = self._discover(path, spec.roots)
        if not found:
            _open(spec)  # Says why there is none.
        if not found or str(path) in found:
            return [self._add(str(path), path.name, spec)]
        return found[:2]

    def _discover(self, root: Path, roots: tuple[Path, ...] | None = None) -> list[str]:
        with confined(roots):
            found = discover(root).items()
        return [
            self._add(name, label, TokenizerSpec(Path(name), roots=roots)) for name, label in found
        ]

    def _add(self, name: str, label: str, spec: TokenizerSpec) -> str:
        """List a spec under a label of its own: a select box tells its options apart by label."""
        if name not in self.labels:
            taken = self.labels.values()
            self.labels[name] = next(n for n in _numbered(label) if n not in taken)
            self.specs[name] = spec
        return name


def is_network_path(name: str) -> bool:
    """Tell whether Windows would connect to another host to open this name."""
    return name.replace("\\", "/").removeprefix(TRANSFORMERS).startswith("//")


def _shared_roots(path: Path) -> tuple[Path, ...]:
    """Return what visitors may read for a path given at launch.

    A tokenizer's file needs the config files beside it, and a snapshot in a Hub cache is links to
    its repository's blobs.
    """
    directory = path if path.is_dir() else path.parent
    roots = [path, directory]
    if hub.cached_repository(directory):
        roots.append(directory.parent.parent / "blobs")
    return tuple(dict.fromkeys(root.resolve() for root in roots))


def _numbered(label: str) -> Iterator[str]:
    yield label
    yield from (f"{label} ({number})" for number in count(2))


def _open(spec: TokenizerSpec) -> TokenizerHandle:
    outcome = _open_or_error(repr((spec, spec.file_stamps())), spec)
    if isinstance(outcome, str):
        raise TokvizError(outcome)
    return outcome


@st.cache_resource(max_entries=_KEPT_HANDLES, show_spinner="Loading the tokenizer…")
def _open_or_error(key: str, _spec: TokenizerSpec) -> TokenizerHandle | str:
    """Open a spec in a worker. A failure is cached too, so that a file can hang only once."""
    try:
        return load_tokenizers([_spec], open_with=open_isolated)[0]
    except TokvizError as error:
        return str(error)
