"""The tokenizers that one visitor can choose from. Nothing else can be opened."""

import os
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tokviz.formats.detect import EXPECTED, tokenizer_files
from tokviz.formats.engines.servers.address import names_a_server
from tokviz.formats.folder_files import walk
from tokviz.loading import adapters, hub
from tokviz.loading.discovery import discover
from tokviz.loading.display_names import labels_apart, short_name, spec_name
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.hub_cache import cache_directory
from tokviz.loading.hub_names import Reference
from tokviz.loading.isolation import open_isolated
from tokviz.loading.loader import default_vocabulary
from tokviz.loading.names import demo_names, full_name, is_archive, locate, locate_as_named
from tokviz.loading.spec import BYTES, EXEC, HUB, TIKTOKEN, TRANSFORMERS, Doubt, TokenizerSpec
from tokviz.runtime.errors import TokvizError, TransientError
from tokviz.runtime.files import Stamp, confined, stamp
from tokviz.ui.state import left_out, uploads
from tokviz.ui.state.corpora import Offer, corpora_under
from tokviz.ui.state.roles import Role
from tokviz.ui.state.uploads import Upload

FIRST_DEMOS = ["demo:unigram", "demo:bpe", "demo:pa"]


class NotDownloadedError(TokvizError):
    """A Hub tokenizer that has no fit copy in the cache, and that the user may download."""


class TokenizerList:
    """Lists the tokenizers given at launch, the demos, the Hub cache and what the visitor adds.

    Other threads may read `labels` and `specs` at any time: they are replaced, and never changed.
    """

    def __init__(self, launch_names: Sequence[str], role: Role) -> None:
        self.labels: dict[str, str] = {}
        """What to show for each tokenizer, by the name that loads it."""
        self.specs: dict[str, TokenizerSpec] = {}
        self._role, self._is_guest = role, role is not Role.OWNER
        self.launched: list[str] = []
        """The tokenizers that the names given at launch ask to show."""
        self.launch_errors: list[str] = []
        self.corpora: dict[str, Offer] = {}
        """Those under the paths given at launch, by label."""
        self.folders: dict[str, TokenizerSpec] = {}
        """The directories that were given or added, other than those of a single model."""
        self._archives: dict[str, Stamp] = {}
        """The listed ZIP files, each as it was when it was unpacked."""
        self._adapters: dict[str, tuple[TokenizerSpec, object]] = {}
        """The listed adapters that had no tokenizer, each with the state of its files then."""
        self._asked_for: set[str] = set()
        """The paths and Hub repositories that were launched or typed, and not only linked."""
        self._by_label: dict[str, list[str]] = {}
        """The names that came with each label. If there are several, all get a mark."""
        self._launch_names = launch_names
        self._lock = threading.Lock()
        self.scan_launch_names()
        for name in [*demo_names(), BYTES]:
            self._add_name(name)

    def label(self, name: str) -> str:
        """Label a tokenizer, also one that a link names and that is not in the list."""
        if name in self.labels or not name.startswith(uploads.PREFIX):
            return self.labels.get(name, name)
        digest, _, path = name.removeprefix(uploads.PREFIX).partition("/")
        return f"{path} (upload {digest[:6]})"

    def has_namesake(self, name: str) -> bool:
        """Tell whether a tokenizer's label has a mark, which its results must then have too."""
        return any(len(names) > 1 and name in names for names in [*self._by_label.values()])

    def scan_launch_names(self) -> None:
        """List what is under the paths given at launch, such as a new checkpoint."""
        launched: list[str] = []
        errors = []
        for name in self._launch_names:
            if self._is_guest and names_a_server(name):
                continue
            corpora = corpora_under(Path(name).expanduser(), self._role)
            self.corpora = self.corpora | corpora
            try:
                full = full_name(name)
                launched += [full] if full in self.specs and ":" in full else self._add_name(name)
            except TokvizError as error:
                if not corpora:  # A path may be given for its corpora alone.
                    errors.append(str(error))
        self.launched, self.launch_errors = [*dict.fromkeys(launched)], errors

    def scan_hub_cache(self) -> None:
        if not self._is_guest and cache_directory().is_dir():
            for name, label in discover(cache_directory()).items():
                if name not in self.specs:  # `make_current` may have added to its spec.
                    # A bare name such as `gpt2` must not make the user's own `gpt2` a namesake.
                    label += " (Hub cache)" * ("/" not in label)
                    self._add(name, label, TokenizerSpec(Path(name)))

    def unpack_if_changed(self, name: str) -> bool:
        """Unpack a listed ZIP file again if it has changed, and tell whether it had.

        One that no longer holds a tokenizer has no spec, so opening it reports why.
        """
        if name not in self._archives or self._archives[name] == (now := stamp(Path(name))):
            return False
        self._archives[name] = now
        with self._lock:  # The names of its files lead to the old copy too.
            specs = self.specs.items()
            self.specs = {key: spec for key, spec in specs if not key.startswith(f"{name}/")}
        try:
            self._add_archive(Path(name))
        except TokvizError:
            with self._lock:
                self.specs = {other: spec for other, spec in self.specs.items() if other != name}
        return True

    def follow_if_changed(self, name: str) -> bool:
        """Follow a listed adapter again if its files have changed, and tell whether they had.

        One whose base is no longer found has no spec, so opening it reports why.
        """
        adapter, files = self._adapters.get(name, (None, None))
        if adapter is None or files == _files_of(adapter):
            return False
        try:
            self._add_adapter(name, adapter, offline=True, or_cached=True)
        except TokvizError:
            with self._lock:
                self.specs = {other: spec for other, spec in self.specs.items() if other != name}
        return True

    def default_vocabulary(self) -> TokenizerSpec | None:
        """Return the tokenizer whose pieces an engine has, until the user chooses one."""
        return default_vocabulary(self.specs[name] for name in self.launched)

    def add_typed(self, name: str, offline: bool = False) -> list[str]:
        """Add a tokenizer, or all those under a directory. Return the ones to show at once."""
        if self._is_guest:
            raise TokvizError(f"{name}: a guest can open only the app's list, and uploads.")
        if name.startswith(EXEC):
            raise TokvizError(f"The browser cannot start a command. Give {name} to tokviz itself.")
        return self._add_name(name, offline)

    def add_linked(self, name: str) -> str:
        """Add a name from a link or a workspace, which may neither download nor start anything."""
        if name.startswith(EXEC):
            raise TokvizError("A link or a workspace cannot start a command.")
        if names_a_server(name):
            raise TokvizError("A link or a workspace cannot name a server. Add it in the sidebar.")
        if (full := name if name in self.specs else full_name(name)) in self.specs:
            return full
        if name in self._archives:
            return self._add_archive(Path(name))
        if self._add_file_of_folder(name):
            return name
        if is_network_path(name):
            raise TokvizError(f"{name}: a link or a workspace cannot open a network path.")
        if name.startswith(uploads.PREFIX):
            raise TokvizError(
                f"{self.label(name)} is not on this server. Upload it again, or open a "
                "workspace file that was saved with it."
            )
        try:
            return self.add_typed(name, offline=True)[0]
        except TokvizError as error:
            if full_name(name).startswith((HUB, TIKTOKEN)) and not self._is_guest:
                raise NotDownloadedError(f"{name} is not on this machine yet.") from error
            if isinstance(error, adapters.BaseDownloadError):
                raise NotDownloadedError(f"{name}: its base is not on this machine yet.") from error
            raise

    def name_here(self, name: str) -> str:
        """Return the name under which this machine has a link's tokenizer, or could download it."""
        try:
            return self.add_linked(name)
        except NotDownloadedError:
            return full_name(name)
        except TokvizError:
            if name.startswith(EXEC):
                return f"{EXEC}…"  # It must not match an engine that was given at launch.
            if names_a_server(name):
                return "http://…"
        folder = Path(name.replace("\\", "/"))
        repository = hub.cached_repository(folder)  # In the sender's cache.
        return f"hf:{repository}@{folder.name}" if repository else name

    def download(self, name: str) -> None:
        """Act on the button for a `NotDownloadedError`."""
        if reference := self._cached_reference(name):
            self._asked_for.add(_repository(HUB + reference))
        else:
            self.add_typed(name)

    def is_hub_copy(self, name: str) -> bool:
        """Tell whether a listed tokenizer needs `make_current` before a verdict."""
        if (spec := self.specs.get(name)) is None:
            return False
        has_hub_base = spec.adapter and spec.hub_name
        return bool(name.startswith(HUB) or has_hub_base or self._cached_reference(name))

    def is_known_whole(self, name: str) -> bool:
        """Tell whether a listed tokenizer's files can be judged without asking anybody."""
        spec = self.specs.get(name)
        if spec is None or spec.is_engine:
            return False
        return not spec.doubt.error if spec.doubt else not self._cached_reference(name)

    def make_current(self, name: str) -> None:
        """List a Hub model's whole and current copy, or raise the reason why there is none.

        The Hub is asked only about a model that the user has asked for.
        """
        reference = self._cached_reference(name)
        on_hub = HUB + reference if reference else name
        offline = (_repository(on_hub) if on_hub.startswith(HUB) else name) not in self._asked_for
        try:
            spec = self._located(on_hub, offline, or_cached=False)
            if adapters.lacks_a_tokenizer(spec):
                spec = self.specs[self._add_adapter(name, spec, offline, or_cached=False)]
        except (hub.DownloadError, adapters.BaseDownloadError) as error:
            raise (NotDownloadedError if offline else TransientError)(str(error)) from error
        if reference:  # Its label is the model's name, as if it were the Hub's present version.
            commit = reference.rpartition("@")[2][: hub.SHORT_COMMIT]
            notice = f"This is the cached commit {commit}. For the latest, add the model by name."
            spec = replace(spec, doubt=Doubt(notice))
        self._add(name, name, spec)

    def folder(self, name: str) -> TokenizerSpec:
        """Return a directory of checkpoints. A link can name it, so nothing is downloaded."""
        if name in self.folders:
            return self.folders[name]
        if name.startswith(uploads.PREFIX):
            raise TokvizError("The uploaded run is not on this server. Drop its folder again.")
        if self._is_guest:
            raise TokvizError(f"{name}: this app does not offer that folder. Choose another.")
        if is_network_path(name):
            raise TokvizError(f"{name}: add a network path in the sidebar first.")
        path = os.path.expanduser(name)  # noqa: PTH111  (`Path` raises on an odd name)
        if not os.path.isdir(path):  # noqa: PTH112
            hint = " For a Hub model's commits, run `tokviz history`." * name.startswith("hf:")
            raise TokvizError(f"{name}: no such directory.{hint}")
        return TokenizerSpec(Path(path).absolute())

    def checkpoint_name(self, checkpoint: TokenizerSpec) -> str:
        """Return the name that a tokenizer which was found in a `folder` has in the list."""
        path = checkpoint.named.path
        uploaded = (name for name in self.specs if name.startswith(uploads.PREFIX))
        return next((name for name in uploaded if self.specs[name].path == path), str(path))

    def add_checkpoint(self, label: str, checkpoint: TokenizerSpec) -> str:
        """List a tokenizer that was found in a `folder`, and return its name."""
        name = self.checkpoint_name(checkpoint)
        if name.startswith(uploads.PREFIX):
            return name
        if checkpoint.adapter:
            self._adapters[name] = checkpoint.adapter, _files_of(checkpoint.adapter)
        return self._add(name, label, checkpoint)

    def add_upload(self, upload: Upload) -> str:
        """Add the tokenizers in an uploaded folder. Return the one to show at once."""
        roots = (upload.folder,)
        with confined(roots):
            found = discover(upload.folder)
        if not found:
            raise TokvizError(f"No tokenizer among the uploaded files. Expected {EXPECTED}.")
        names = []
        for path, label in found.items():
            inside = Path(path).relative_to(upload.folder)
            name = f"{upload.name}/{inside.as_posix()}"
            spec = TokenizerSpec(Path(path), roots=roots, listed=left_out.listed(upload, inside))
            titled = upload.title and "/".join([upload.title, *inside.parts[1:]])
            names.append(self._add(name, titled or label, spec))
        tops = {path.partition("/")[0] for path in upload.paths if not path.startswith(".")}
        if len(names) > 1 and len(tops) == 1 and (top := upload.folder / tops.pop()).is_dir():
            self._offer_runs(TokenizerSpec(top, roots=roots), [*found], upload)
        return names[0]

    def remove_uploads(self) -> None:
        with self._lock:
            kept = [name for name in self.specs if not name.startswith(uploads.PREFIX)]
            self.labels = {name: self.labels[name] for name in kept}
            self.specs = {name: self.specs[name] for name in kept}
            folders = self.folders.items()
            self.folders = {n: spec for n, spec in folders if not n.startswith(uploads.PREFIX)}

    def _add_name(self, name: str, offline: bool = False) -> list[str]:
        """List what a name stands for, without opening it. Return the ones to show at once."""
        if is_archive(name):
            return [self._add_archive(Path(name).expanduser().absolute())]
        spec, name = self._located(name, offline, or_cached=True), full_name(name)
        if (path := spec.path) is None:
            return [self._add(name, spec_name(spec), spec)]
        if not offline:
            self._asked_for.add(_repository(name) if name.startswith(HUB) else str(path))
        if adapters.lacks_a_tokenizer(spec):
            return self._add_adapter_folder(name, spec, offline)
        if spec.transformers:
            return [self._add(f"{TRANSFORMERS}{path}", TRANSFORMERS + short_name(path), spec)]
        if name.startswith(("demo:", TIKTOKEN)):
            return [self._add(name, name, spec)]
        if name.startswith(HUB):
            self._add(name, name.split("/", 1)[-1].removeprefix(HUB), spec)
            for file in tokenizer_files(path)[1:] if path.is_dir() else ():
                label = f"{self.labels[name]}/{file.name}"
                self._add(str(file), label, replace(spec, path=file))
            return [name]
        found = self._discover(path, spec.roots)
        directories = [name for name in found if Path(name).is_dir()]
        if path.is_dir() and directories != [str(path)]:
            self._offer_runs(spec, directories)
        if not found:
            open_isolated(spec)  # Says why there is none.
        if not found or str(path) in found:
            return [self._add(str(path), path.name, spec)]
        return (directories if len(directories) > 1 else found)[:2]

    def _offer_runs(
        self, root: TokenizerSpec, found: list[str], upload: Upload | None = None
    ) -> None:
        """Offer a directory for the timeline or, if it is a parent of runs, those runs.

        An uploaded parent is offered too, since it has no path that could be typed.
        """
        assert root.path
        counts = Counter(Path(name).parent for name in found)
        runs = [run for run, count in counts.items() if count > 1 and root.path in run.parents]
        for run in [root.path] * (root.path in counts or not runs or bool(upload)) + runs:
            name = f"{upload.name}/{run.relative_to(upload.folder).as_posix()}" if upload else run
            self.folders = self.folders | {str(name): replace(root, path=run)}

    def _add_adapter_folder(self, name: str, spec: TokenizerSpec, offline: bool) -> list[str]:
        """List an adapter and the tokenizers below it, which serve if its base is not found."""
        assert spec.path
        below = []
        if not name.startswith(HUB):
            name = f"{TRANSFORMERS * spec.transformers}{spec.path}"
            self._asked_for.update([] if offline else [name])
        if name == str(spec.path):
            below = self._discover(spec.path, spec.roots)
            if below or any(spec.path.glob("checkpoint*")):
                self.folders = self.folders | {name: spec}
        try:
            return [self._add_adapter(name, spec, offline, or_cached=True)]
        except TokvizError:
            if not (folders := [found for found in below if Path(found).is_dir()]):
                raise
            return folders[:2]

    def _add_adapter(
        self, name: str, adapter: TokenizerSpec, offline: bool, or_cached: bool
    ) -> str:
        """List an adapter with its base's tokenizer. A guest's `roots` hold for the base too."""
        self._adapters[name] = adapter, _files_of(adapter)
        download = partial(hub.download, offline=offline, or_cached=or_cached)
        return self._add(name, spec_name(adapter), adapters.followed(adapter, download))

    def _located(self, name: str, offline: bool, or_cached: bool) -> TokenizerSpec:
        spec = locate_as_named(name, offline, or_cached).absolute()
        roots = _guest_roots(spec.path) if spec.path and self._is_guest else None
        return replace(spec, roots=roots)

    def _cached_reference(self, name: str) -> str | None:
        """Return the pinned Hub name of a path that was found in the cache, and not typed."""
        path = Path(name)
        is_typed = {name, str(path.parent)} & self._asked_for
        if self._is_guest or is_typed or not (reference := hub.cached_reference(path)):
            return None
        caches = cache_directory(), cache_directory().resolve()
        return reference if any(map(path.is_relative_to, caches)) else None

    def _add_file_of_folder(self, name: str) -> bool:
        """List a name that `file_name` made for a listed folder, and tell whether it is one."""
        place, revision = _split_revision(name)
        folder, _, file = place.rpartition("/")
        spec = self.specs.get(folder := folder + revision)
        if not (spec and spec.path and spec.path.is_dir()) or spec.transformers:
            return False
        with confined(spec.roots):
            if (path := spec.path / file) not in tokenizer_files(spec.path):
                return False
        self._add(name, f"{self.labels[folder]}/{file}", replace(spec, path=path))
        return True

    def _add_archive(self, archive: Path) -> str:
        before, spec = stamp(archive), locate(archive)
        assert spec.path
        spec = replace(spec, roots=_guest_roots(spec.path) if self._is_guest else None)
        self._archives[str(archive)] = before
        return self._add(str(archive), archive.name, spec)

    def _discover(self, root: Path, roots: tuple[Path, ...] | None = None) -> list[str]:
        with confined(roots):
            found = discover(root).items()
        return [
            self._add(name, label, TokenizerSpec(Path(name), roots=roots)) for name, label in found
        ]

    def _add(self, name: str, label: str, spec: TokenizerSpec) -> str:
        """List a spec under a label of its own: a select box tells its options apart by label."""
        with self._lock:
            self.specs = self.specs | {name: spec}
            if name not in self.labels:
                namesakes = self._by_label.setdefault(label, [])
                namesakes[:] = [*(other for other in namesakes if other in self.labels), name]
                paths = [s.named.path if (s := self.specs.get(n)) else None for n in namesakes]
                taken = {text for other, text in self.labels.items() if other not in namesakes}
                labels = labels_apart(label, paths, taken)
                self.labels = self.labels | dict(zip(namesakes, labels, strict=True))
        return name


def file_name(name: str, handle: TokenizerHandle) -> str:
    """Return the name that opens a folder's main file alone. Other names stay as they are."""
    place, revision = _split_revision(name)
    return f"{place}/{handle.file.name}{revision}" if handle.file and handle.file_info else name


def _files_of(adapter: TokenizerSpec) -> object:
    assert adapter.path
    with confined(adapter.roots):
        return walk(adapter.path)


def _repository(name: str) -> str:
    """Cut an `hf:` name down to its repository."""
    return HUB + Reference.parse(name.removeprefix(HUB)).repository


def _split_revision(name: str) -> tuple[str, str]:
    """Split a Hub name before its `@REVISION`."""
    place = name.partition("@")[0] if name.startswith(HUB) else name
    return place, name.removeprefix(place)


def is_network_path(name: str) -> bool:
    """Tell whether Windows would connect to another host to open this name."""
    return name.replace("\\", "/").removeprefix(TRANSFORMERS).startswith("//")


def _guest_roots(path: Path) -> tuple[Path, ...]:
    """Return what a guest may read for a path given at launch.

    A tokenizer's file needs the config files beside it, and a snapshot in a Hub cache is links to
    its repository's blobs.
    """
    directory = path if path.is_dir() else path.parent
    roots = [path, directory]
    snapshots = filter(hub.cached_repository, (directory, *directory.parents))
    roots += [snapshot.parent.parent / "blobs" for snapshot in snapshots]
    return tuple(dict.fromkeys(root.resolve() for root in roots))
