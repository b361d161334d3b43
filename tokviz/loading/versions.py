"""List the versions of a tokenizer: a run's checkpoints, a Hub model's commits, or given names."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tokviz.formats.detect import CUSTOMARY_NAMES, tokenizer_files
from tokviz.loading import adapters, hub
from tokviz.loading.discovery import natural_order
from tokviz.loading.display_names import short_name, spec_name
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.hub_names import Reference
from tokviz.loading.loader import default_vocabulary
from tokviz.loading.names import Name, as_typed, full_name, locate, locate_as_named
from tokviz.loading.spec import HUB, TokenizerSpec
from tokviz.model.config_files import CONFIG
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, file_error
from tokviz.runtime.files import confined, may_read
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted, listing

_LAST = re.compile(r"(best|final|last|latest)(?![a-z])[^0-9]*$", re.IGNORECASE)
_NO_BASE, _RUNS = "no-base", "runs-below"


class Version(NamedTuple):
    """One tokenizer of a history. It is opened only if its files differ from the last one's."""

    name: str
    source: TokenizerSpec | TokenizerHandle
    title: str = ""
    """A commit's short hash, date and message."""

    @property
    def label(self) -> str:
        """The name to show: a commit's title, or else the version's name."""
        return self.title or self.name

    @property
    def spec(self) -> TokenizerSpec:
        return self.source if isinstance(self.source, TokenizerSpec) else self.source.spec


class Versions(NamedTuple):
    """Versions in order, with what the user should know of the list."""

    versions: list[Version]
    notices: Sequence[Notice] = ()
    were_named: bool = False
    """Whether the user named each, so that one which does not open is bad input."""
    runs: Sequence[Path] = ()
    """The subdirectories that were left out, since each holds several tokenizers."""


def find_versions(
    names: Sequence[Name | TokenizerHandle],
    assume: Mapping[str, object],
    progress: Callable[[int, int], None] | None = None,
) -> Versions:
    """Take several names as they are. One name is a Hub model, or a directory of checkpoints."""
    found = _find(names, progress)
    for version in found.versions:
        version.spec.require_current()
    vocabulary = default_vocabulary(version.spec for version in found.versions)
    versions = [
        version._replace(source=version.source.with_assumptions(assume).with_vocabulary(vocabulary))
        if isinstance(version.source, TokenizerSpec)
        else version
        for version in found.versions
    ]
    return found._replace(versions=versions)


def _find(
    names: Sequence[Name | TokenizerHandle], progress: Callable[[int, int], None] | None
) -> Versions:
    if len(names) > 1:
        return _named(names)
    (name,) = names
    if isinstance(name, str) and full_name(name).startswith(HUB):
        with as_typed(name):
            return _commits(full_name(name).removeprefix(HUB), progress)
    spec = name.spec.named if isinstance(name, TokenizerHandle) else locate_as_named(name)
    found = checkpoints(spec, offline=False) if spec.path and spec.path.is_dir() else Versions([])
    if all(version.spec.named == spec for version in found.versions):
        causes = "".join(f" {n}" for n in found.notices if n.code in (_NO_BASE, _RUNS))
        raise TokvizError(
            f"{spec.path or name}: no checkpoints with a tokenizer are in it. Name the directory "
            f"that holds the checkpoints, a Hub model, or at least two tokenizers.{causes}"
        )
    return found


class _Bases:
    """Follows the adapters of one history. The Hub is asked once for each base."""

    def __init__(self, offline: bool) -> None:
        self._download = cache(partial(hub.download, offline=offline))
        self._failed: list[tuple[object, object]] = []
        self.notices: list[Notice] = []
        """Why a base was not found."""

    def followed(self, spec: TokenizerSpec) -> TokenizerSpec | None:
        """Return its base's spec, if it is an adapter that needs one and that can be found."""
        base: tuple[object, object] = None, spec.path
        try:
            if adapters.lacks_a_tokenizer(spec):
                config = adapters.read_config(spec)
                base = config.get(adapters.BASE_KEY), config.get("revision")
                return None if base in self._failed else adapters.followed(spec, self._download)
        except TokvizError as error:
            self._failed.append(base)
            self.notices.append(Notice(_NO_BASE, str(error)))
        return None


def checkpoints(parent: TokenizerSpec, offline: bool = True) -> Versions:
    """List the tokenizers in a directory's subdirectories, by the numbers in their names.

    With `offline`, the Hub is not asked for an adapter's base.
    """
    root = parent.path
    assert root
    versions, empty, runs, bases = [], [], [], _Bases(offline)
    with confined(parent.roots):
        for folder in _subdirectories(root):
            if base := bases.followed(replace(parent, path=folder, listed=())):
                versions.append(Version(folder.name, base))
            elif len(found := _tokenizer_folders(folder)) == 1:
                versions.append(Version(folder.name, replace(parent, path=found[0], listed=())))
            elif found:
                runs.append(folder)
            elif re.search("[0-9]", folder.name):
                empty.append(folder.name)
        own = tokenizer_files(root)
    notices = [Notice("no-tokenizer", f"No tokenizer is in {listing(empty, 6)}.")] if empty else []
    if runs:
        names = listing([run.name for run in runs], 6)
        notices.append(Notice(_RUNS, f"Left out, as each holds checkpoints of its own: {names}."))
    loose = [file for file in own if file.name not in CUSTOMARY_NAMES]
    if not versions and len(loose) > 1:
        loose.sort(key=lambda file: natural_order(file.name))
        versions = [Version(file.name, replace(parent, path=file)) for file in loose]
    elif (base := bases.followed(parent)) or own:
        # A trainer saves the finished model there.
        versions.append(Version(short_name(root), base or parent))
        if len(versions) > 1:
            sentence = f"The tokenizer in {short_name(root)} itself is taken as the last."
            notices.append(Notice("root-is-last", sentence))
    _check_count(str(root), len(versions))
    return Versions(versions, [*notices, *bases.notices], runs=runs)


def _subdirectories(folder: Path) -> list[Path]:
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise file_error(f"{folder}: cannot be read", error) from error
    folders = (path for path in paths if path.is_dir() and may_read(path))
    return sorted(folders, key=lambda p: (bool(_LAST.match(p.name)), natural_order(p.name), p.name))


def _tokenizer_folders(checkpoint: Path) -> list[Path]:
    """Return the checkpoint itself, or else its subdirectories that have a tokenizer."""
    with suppress(TokvizError):
        if not (tokenizer_files(checkpoint) or (checkpoint / CONFIG).is_file()):
            return [folder for folder in _subdirectories(checkpoint) if tokenizer_files(folder)]
    return [checkpoint]  # If it cannot be read, opening it says why.


def _named(names: Sequence[Name | TokenizerHandle]) -> Versions:
    _check_count("The list", len(names))
    sources = [name if isinstance(name, TokenizerHandle) else locate(name) for name in names]
    short = [s.name if isinstance(s, TokenizerHandle) else spec_name(s) for s in sources]
    counts = Counter(short)
    versions = []
    for place, (name, source) in enumerate(zip(names, sources, strict=True)):
        in_full = f"{name.name} ({place + 1})" if isinstance(name, TokenizerHandle) else str(name)
        versions.append(Version(short[place] if counts[short[place]] == 1 else in_full, source))
    # A shell lists `checkpoint-*` by the alphabet.
    swapped = [(a, b) for a, b in pairwise(short) if natural_order(a) > natural_order(b)]
    notices = []
    if swapped and short == sorted(short):
        sentence = (
            f"They are compared in the order given, with {' before '.join(swapped[0])}. "
            "To sort them by number, name their directory."
        )
        notices.append(Notice("order-as-given", sentence))
    return Versions(versions, notices, were_named=True)


def _commits(reference: str, progress: Callable[[int, int], None] | None) -> Versions:
    """Download the tokenizer files of each commit. The cache keeps equal files once."""
    place = Reference.parse(reference)
    commits = hub.commits(reference)
    _check_count(f"hf:{reference}", len(commits))
    versions: list[Version] = []
    empty, bases = [], _Bases(offline=False)
    for done, commit in enumerate(commits):
        if progress:
            progress(done, len(commits))
        copy = hub.download(place.at(commit.id))
        title = f"{commit.id[: hub.SHORT_COMMIT]} ({commit.date}, {commit.title})"
        if (base := bases.followed(copy.spec)) or copy.has_tokenizer:
            versions.append(Version(HUB + place.at(commit.id), base or copy.spec, title))
        elif versions:  # A repository starts without one.
            empty.append(commit.id[: hub.SHORT_COMMIT])
    if not versions:
        causes = "".join(f" {notice}" for notice in bases.notices)
        raise TokvizError(f"hf:{reference}: none of its commits has tokenizer files.{causes}")
    sentence = f"The tokenizer is missing in {counted(len(empty), 'commit')}: {listing(empty, 6)}."
    notice = Notice("no-tokenizer", sentence)
    return Versions(versions, [*([notice] if empty else []), *bases.notices])


def _check_count(what: str, count: int) -> None:
    if count > limits.VERSIONS:
        raise TokvizError(f"{what}: it has {count:,} versions; the limit is {limits.VERSIONS:,}.")
