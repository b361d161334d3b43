"""Get tokenizer files from the Hugging Face Hub, and never pass an old copy off as current.

huggingface_hub answers from its cache, without a word, whenever the Hub fails. So this module asks
for a branch's commit itself, and downloads by that commit. The cache stands in for the Hub only
if the name pins a commit or HF_HUB_OFFLINE is set. Any other cached copy comes with a `Doubt`.

Each function imports huggingface_hub itself: it is slow to import, and most runs never need it.
"""

import glob
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tokviz.formats.config_files import read_config_files
from tokviz.formats.detect import CUSTOMARY_NAMES, tokenizer_files
from tokviz.formats.flavor import META_FILE
from tokviz.formats.folder_files import ADAPTER_CONFIG, LOADER_CONFIGS, code_files, is_harmless
from tokviz.formats.gguf.header import header_bytes
from tokviz.loading.hub_cache import COMMIT_HASH, CachedRepository, Listing
from tokviz.loading.hub_names import Reference
from tokviz.loading.hub_ranges import RemoteFile
from tokviz.loading.hub_requests import (
    HubError,
    explain,
    impatient,
    status_of,
    without_progress_bars,
)
from tokviz.loading.spec import Doubt, TokenizerSpec
from tokviz.model.config_files import FILES, NAMED_TEMPLATES, PROCESSOR_TEMPLATE
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing as in_words

SHORT_COMMIT = 7

# No pattern here can match weights or code.
TOKENIZER_FILES = [
    *CUSTOMARY_NAMES,
    "tokenizer.model.v[0-9]",
    "*.tiktoken",
    "tiktoken.model",
    "original/tokenizer.model",
    "target.spm",
    "target_vocab.json",
    *FILES,
    f"{NAMED_TEMPLATES}/*.jinja",
    *LOADER_CONFIGS,
    META_FILE,
]

_MAIN_FILES = ["tokenizer.json", *(name for name in FILES if name != PROCESSOR_TEMPLATE)]
"""transformers asks for each of these, so a cache that it filled knows which of them exist."""
_UNLISTED = (("files that are not cached", ""),)
"""Stands in for the listing of a commit that another program cached."""
_OFFLINE = "HF_HUB_OFFLINE=1"
_DOWNLOADS_AT_ONCE = 8

HeaderReader = Callable[[str, Callable[[int], bytes], int], bytes]
"""Returns a file's header, given its name, its `read` function, and its size."""


class DownloadError(TokvizError):
    def __init__(self, reference: str, reason: str, is_unknown: bool = False) -> None:
        super().__init__(f"hf:{reference}: {reason}.")
        self.reason = reason
        self.is_unknown = is_unknown
        """Whether neither the Hub nor the cache knows the name."""


class Copy(NamedTuple):
    """A Hub name's folder or file in the cache, which need not exist, and its commit."""

    path: Path
    commit: str
    listed: tuple[tuple[str, str], ...]
    repository: str
    doubt: Doubt | None = None

    @property
    def has_tokenizer(self) -> bool:
        return self.path.is_file() or (self.path.is_dir() and bool(tokenizer_files(self.path)))

    @property
    def spec(self) -> TokenizerSpec:
        return TokenizerSpec(
            self.path, hub_name=self.repository, listed=self.listed, doubt=self.doubt
        )


class Commit(NamedTuple):
    id: str
    date: str
    title: str


def download(
    reference: str, weights: Sequence[str] = (), offline: bool = False, or_cached: bool = False
) -> Copy:
    """Download a `Reference`'s tokenizer files, and those that `weights` names.

    With `offline` the Hub is not asked. A cached copy that may be old, or lacks a file, is an
    error. With `or_cached` it is returned with its `doubt`. Of a GGUF file, only the header comes.
    """
    if Reference.parse(reference).inside.lower().endswith(".gguf"):
        return _fetched(_Header(reference, header_bytes), offline, or_cached)
    return _fetched(_Folder(reference, weights), offline, or_cached)


def download_header(reference: str, read: HeaderReader, offline: bool = False) -> Copy:
    """Download the header of the file that a `Reference` names, by the rules of `download`."""
    return _fetched(_Header(reference, read), offline, or_cached=False)


def _fetched(folder: "_Folder", offline: bool, or_cached: bool) -> Copy:
    from huggingface_hub import constants

    failure = None
    if not (offline or constants.HF_HUB_OFFLINE):
        try:
            return folder.from_hub()
        except TokvizError:
            raise
        except Exception as error:  # The client lets its HTTP library's errors through.
            failure = error
    return folder.from_cache(failure, or_cached)


def commits(reference: str) -> list[Commit]:
    """List the commits of `OWNER/NAME[@REVISION]`, the oldest first."""
    from huggingface_hub import constants, list_repo_commits

    last = download(reference).commit
    cache = CachedRepository(Reference.parse(reference).repository)
    if kept := cache.kept("commits", last):
        return [Commit(*commit) for commit in kept]
    if constants.HF_HUB_OFFLINE:
        raise DownloadError(
            reference, f"its commits are not cached. Run it once without {_OFFLINE}"
        )
    try:
        with impatient():
            listed = list_repo_commits(cache.name, revision=last)
        if not listed or listed[0].commit_id != last:
            raise HubError("the Hub's list lacks the last one")
    except Exception as error:  # As in `download`.
        raise DownloadError(reference, f"its commits cannot be listed: {explain(error)}") from error
    found = [Commit(c.commit_id, f"{c.created_at:%Y-%m-%d}", c.title) for c in reversed(listed)]
    cache.keep("commits", last, found)
    return found


def cached_repository(directory: Path) -> str | None:
    """Return `OWNER/NAME` if the directory is a snapshot in a Hub cache."""
    repository = directory.parent.parent.name
    if directory.parent.name == "snapshots" and repository.startswith("models--"):
        return repository.removeprefix("models--").replace("--", "/")
    return None


def cached_reference(path: Path) -> str | None:
    """Return the `Reference`, pinned to its commit, of a folder or file in a cached snapshot."""
    for snapshot in (path, *path.parents):
        if repository := cached_repository(snapshot):
            inside = "/".join(path.relative_to(snapshot).parts)
            return Reference(repository, inside, None).at(snapshot.name)
    return None


def is_cached_file(target: Path) -> bool:
    """Tell whether a resolved path is one of the files that a Hub cache's snapshots link to."""
    return any(
        parent.name == "blobs"
        and ((parent.parent / "snapshots").is_dir() or any(parent.parent.glob("models--*")))
        for parent in target.parents
    )


class _Folder:
    """The folder of a repository that a reference names, or that holds the file which it names."""

    def __init__(self, reference: str, weights: Sequence[str]) -> None:
        from huggingface_hub.errors import HFValidationError
        from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

        repository, self._inside, revision = Reference.parse(reference)
        try:
            validate_repo_id(repository)
        except HFValidationError as error:
            reason = "not a Hub name. Write hf:OWNER/NAME or hf:OWNER/NAME@REVISION"
            raise DownloadError(reference, reason, is_unknown=True) from error
        self._reference, self._revision, self._weights = reference, revision or "main", weights
        self._is_pinned = bool(COMMIT_HASH.fullmatch(self._revision))
        self._cache = CachedRepository(repository)
        parent, _, last = self._inside.rpartition("/")
        self._is_file = _matches(last, TOKENIZER_FILES)
        self._prefix = f"{parent if self._is_file else self._inside}/".lstrip("/")

    def from_hub(self) -> Copy:
        """Download what the cache lacks. For a pinned commit that it holds, nothing is asked."""
        with impatient():
            commit, listing = self._resolve()
        self._cache.keep("files", commit, listing)
        # A config file can name code, which can import more.
        while missing := self._missing(commit, listing):
            with without_progress_bars(), ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
                list(pool.map(partial(self._download, commit), missing))
        self._keep_commit(commit)
        return self._copy(commit, listing)

    def from_cache(self, failure: Exception | None, or_cached: bool) -> Copy:
        """Return the cached copy. `failure` is what the Hub did, if it was asked."""
        from huggingface_hub.constants import HF_HUB_OFFLINE as is_offline

        cause = explain(failure) if failure else "the Hub was not asked if the cache is current"
        go_online = f"Run it once without {_OFFLINE}"
        if (commit := self._cached_commit()) is None:
            reason = f"it is not in the cache. {go_online}" if is_offline else cause
            is_unknown = failure is None or status_of(failure) in (401, 403, 404)
            raise DownloadError(self._reference, reason, is_unknown) from failure

        listing = self._cache.listing(commit)
        copy, missing = self._copy(commit, listing), self._missing(commit, listing)
        is_current = is_offline or commit.startswith(self._revision.ljust(SHORT_COMMIT))
        if is_current and not missing:
            return copy
        cached = f"cached commit {commit[:SHORT_COMMIT]}"
        notices = [f"The {cached} may be out of date: {cause}."] if failure else []
        reason = f"{cause}. To use the {cached}, set {_OFFLINE}"
        if missing:
            verb = "may be" if listing is None else "is"
            gap = f"{cached} {verb} incomplete: the cache lacks {in_words(missing, 6)}"
            notices = [f"The {gap}.", *([] if is_current else notices)]
            reason = f"the {gap}. {go_online}" if is_offline else f"{cause}. The {gap}"
        error = DownloadError(self._reference, reason)
        lacks_a_main_file = listing is not None and {*missing} & {*_MAIN_FILES, *self._weights}
        if not or_cached or lacks_a_main_file or not copy.has_tokenizer:
            raise error from failure
        return copy._replace(doubt=Doubt(" ".join(notices), str(error)))

    def _resolve(self) -> tuple[str, Listing]:
        """Return the revision's commit, and its files.

        The commit is that of a file. A repository's own record is shown even to those whom its
        gate refuses, and on a mirror it can name a newer commit than the mirror holds.
        """
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        revision = self._revision
        if self._is_pinned:
            return revision, self._cache.listing(revision) or self._list(revision)
        if not (listing := self._list(revision)):
            raise HubError("the Hub lists no files for it")
        url = hf_hub_url(self._cache.name, min(self._wanted(listing) or listing), revision=revision)
        commit = get_hf_file_metadata(url).commit_hash or ""
        if not COMMIT_HASH.fullmatch(commit):
            raise ValueError("no commit")
        if listing != self._cache.listing(commit):
            with _unless_not_found():  # The branch may have moved between the two requests.
                listing = self._list(commit) or listing
        return commit, listing

    def _wanted(self, listing: Listing) -> list[str]:
        return [self._prefix + n for n in self._below(listing) if _matches(n, TOKENIZER_FILES)]

    def _cached_commit(self) -> str | None:
        return self._cache.commit_of(self._revision)

    def _keep_commit(self, commit: str) -> None:
        self._cache.keep_commit_of(self._revision, commit)

    def _list(self, revision: str) -> Listing:
        from huggingface_hub import RepoFile, list_repo_tree

        entries = list_repo_tree(self._cache.name, revision=revision, recursive=True)
        return {entry.path: str(entry.blob_id) for entry in entries if isinstance(entry, RepoFile)}

    def _download(self, commit: str, name: str) -> None:
        """Download one file. Weights are left to the client's retries, which resume them."""
        from huggingface_hub import hf_hub_download

        get = partial(hf_hub_download, self._cache.name, self._prefix + name)
        file = self._cache.snapshot(commit) / self._prefix / name
        with nullcontext() if name in self._weights else impatient(downloading=True):
            with nullcontext() if self._is_pinned else _unless_not_found():
                get(revision=commit)
            if not file.is_file():
                get(revision=self._revision)
        if not file.is_file():
            raise HubError(f"the Hub did not give {name} as of commit {commit[:SHORT_COMMIT]}")

    def _missing(self, commit: str, listing: Listing | None) -> list[str]:
        """List the files to read that are not cached: without a listing, those that may exist."""
        folder = self._cache.snapshot(commit) / self._prefix
        named = [] if self._is_file else [file.name for file in code_files(folder)]
        with suppress(TokvizError):  # Opening the tokenizer reports that.
            named += filter(None, [read_config_files(folder).versioned_file])
        if listing is None:
            is_absent = partial(self._cache.is_known_absent, commit)
            # transformers asks for code only if it is trusted to run it.
            asked_for = [*_MAIN_FILES, *(name for name in named if not name.endswith(".py"))]
            wanted = [name for name in asked_for if not is_absent(self._prefix + name)]
        else:
            if not (folder.is_dir() and tokenizer_files(folder)):
                named.append(ADAPTER_CONFIG)
            patterns = [*TOKENIZER_FILES, *map(glob.escape, [*named, *self._weights])]
            wanted = [name for name in self._below(listing) if _matches(name, patterns)]
        return [name for name in wanted if not (folder / name).is_file()]

    def _below(self, listing: Listing) -> dict[str, str]:
        """Return the listing of this folder alone, with paths relative to it."""
        names = sorted(name for name in listing if name.startswith(self._prefix))
        return {name.removeprefix(self._prefix): listing[name] for name in names}

    def _copy(self, commit: str, listing: Listing | None) -> Copy:
        files = _UNLISTED if listing is None else self._below(listing).items()
        listed = tuple((name, id) for name, id in files if not is_harmless(name))
        path = self._cache.snapshot(commit) / self._inside
        return Copy(path, commit, () if self._is_file else listed, self._cache.name)


class _Header(_Folder):
    """The start of the one file that a reference names. The whole file serves, if it is cached."""

    def __init__(self, reference: str, read: HeaderReader) -> None:
        super().__init__(reference, ())
        self._read = read

    def _wanted(self, listing: Listing) -> list[str]:
        return [self._inside] if self._inside in listing else []

    def _cached_commit(self) -> str | None:
        return self._cache.commit_of(self._revision, of_headers=True)

    def _keep_commit(self, commit: str) -> None:
        self._cache.keep_commit_of_headers(self._revision, commit)

    def _download(self, commit: str, name: str) -> None:
        from huggingface_hub import hf_hub_url

        def fetch(revision: str) -> bytes:
            url = hf_hub_url(self._cache.name, name, revision=revision)
            with impatient(downloading=True), closing(RemoteFile(url, commit)) as file:
                header = self._read(f"hf:{self._reference}", file.read, file.size)
                if revision != commit:
                    file.check_commit()
                return header

        header = b""
        with nullcontext() if self._is_pinned else _unless_not_found():
            header = fetch(commit)
        self._cache.keep_header(commit, name, header or fetch(self._revision))
        if not self._file(commit).is_file():
            raise HubError("its header cannot be written to the cache. Check HF_HOME")

    def _missing(self, commit: str, listing: Listing | None) -> list[str]:
        may_exist = listing is None or self._inside in listing
        return [self._inside] if may_exist and not self._file(commit).is_file() else []

    def _copy(self, commit: str, listing: Listing | None) -> Copy:
        return Copy(self._file(commit), commit, (), self._cache.name)

    def _file(self, commit: str) -> Path:
        whole = self._cache.snapshot(commit) / self._inside
        return whole if whole.is_file() else self._cache.header(commit, self._inside)


def _matches(name: str, patterns: Collection[str]) -> bool:
    """Match a relative path as a shell does: a `*` stands for no `/`."""
    return any(fnmatchcase(name, p) and name.count("/") == p.count("/") for p in patterns)


@contextmanager
def _unless_not_found() -> Iterator[None]:
    """Pass over a 404 for a commit. Some mirrors list and serve only the files of a branch."""
    try:
        yield
    except Exception as error:
        if status_of(error) != 404:
            raise
