"""Get tokenizer files from the Hugging Face Hub and its local cache.

Each function imports huggingface_hub itself: it is slow to import, and most runs never need it.
"""

import glob
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tokviz.formats.detect import CUSTOMARY_NAMES
from tokviz.formats.flavor import META_FILE
from tokviz.loading.hub_names import Reference
from tokviz.model.config_files import FILES, NAMED_TEMPLATES
from tokviz.runtime.errors import TokvizError

_FAILED = "the download failed"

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
    META_FILE,
]


class DownloadError(TokvizError):
    def __init__(self, reference: str, reason: str) -> None:
        super().__init__(f"hf:{reference}: {reason}.")
        self.reason = reason


def download(reference: str, files: list[str] = TOKENIZER_FILES, offline: bool = False) -> Path:
    """Download a `Reference`'s matching files, and return its folder or file in the cache.

    With `offline`, or when the Hub cannot be reached, use the files that are already cached.
    """
    repository, inside, revision = Reference.parse(reference)
    parent, _, last = inside.rpartition("/")
    is_file = any(fnmatchcase(last, pattern) for pattern in TOKENIZER_FILES)
    subfolder = parent if is_file else inside
    patterns = [posixpath.join(glob.escape(subfolder), pattern) for pattern in files]
    try:
        with _without_progress_bars():
            return _snapshot(repository, revision, patterns, offline) / inside
    except Exception as error:  # The client lets its HTTP library's errors through.
        raise DownloadError(reference, _explain_failure(error)) from error


class Commit(NamedTuple):
    id: str
    date: str
    title: str


def commits(reference: str) -> list[Commit]:
    """List the commits of `OWNER/NAME[@REVISION]`, the oldest first."""
    from huggingface_hub import list_repo_commits

    repository, _, revision = Reference.parse(reference)
    try:
        listed = list_repo_commits(repository, revision=revision)
    except Exception as error:  # As in `download`.
        reason = _explain_failure(error).removeprefix(f"{_FAILED}: ")
        raise DownloadError(reference, f"its commits cannot be listed: {reason}") from error
    return [Commit(c.commit_id, f"{c.created_at:%Y-%m-%d}", c.title) for c in reversed(listed)]


def cache_directory() -> Path:
    """Return the folder in which huggingface_hub keeps its downloads."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def cached_repository(directory: Path) -> str | None:
    """Return `OWNER/NAME` if the directory is a snapshot in a Hub cache."""
    repository = directory.parent.parent.name
    if directory.parent.name == "snapshots" and repository.startswith("models--"):
        return repository.removeprefix("models--").replace("--", "/")
    return None


def is_cached_file(target: Path) -> bool:
    """Tell whether a resolved path is one of the files that a Hub cache's snapshots link to."""
    return any(
        parent.name == "blobs"
        and ((parent.parent / "snapshots").is_dir() or any(parent.parent.glob("models--*")))
        for parent in target.parents
    )


def _snapshot(repository: str, revision: str | None, files: list[str], offline: bool) -> Path:
    """Download the files of one commit.

    A mirror can name a newer commit than it holds, and then fails to list that commit's files. It
    still lists and serves those of the branch.
    """
    from huggingface_hub import errors, hf_hub_download, list_repo_files, snapshot_download

    try:
        folder = snapshot_download(
            repository, revision=revision, allow_patterns=files, local_files_only=offline
        )
    except errors.LocalEntryNotFoundError as error:
        cause = error.__cause__
        if not (isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code == 404):
            if cached := _partial_snapshot(repository, revision, files):
                return cached
            raise
        names = list_repo_files(repository, revision=revision)
        folders = {
            Path(hf_hub_download(repository, name, revision=revision)).parents[name.count("/")]
            for name in names
            if any(fnmatchcase(name, pattern) for pattern in files)
        }
        if len(folders) != 1:  # The branch moved meanwhile, or has no such file.
            raise
        return folders.pop()
    return Path(folder)


def _partial_snapshot(repository: str, revision: str | None, files: list[str]) -> Path | None:
    """Find a cached snapshot with some of the files, as `from_pretrained` leaves one."""
    from huggingface_hub import try_to_load_from_cache

    for name in files:
        if isinstance(found := try_to_load_from_cache(repository, name, revision=revision), str):
            return Path(found).parents[name.count("/")]
    return None


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    """Hide the client's progress bars, and afterwards leave them as the calling program had them.

    `disable_progress_bars` is a context manager only from huggingface_hub 1.14.
    """
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    were_shown = not are_progress_bars_disabled()
    disable_progress_bars()
    try:
        yield
    finally:
        if were_shown:
            enable_progress_bars()


def _explain_failure(error: Exception) -> str:
    """Say why a download failed and what to do about it, without a final full stop."""
    from huggingface_hub import errors

    match error:
        case errors.HFValidationError():
            return "not a Hub name. Write hf:OWNER/NAME or hf:OWNER/NAME@REVISION"
        case errors.GatedRepoError():  # A kind of RepositoryNotFoundError, so it comes first.
            return "gated. Accept its terms on the Hub, then run `hf auth login`"
        case errors.RevisionNotFoundError():
            return "the repository has no such revision. Check what follows the @"
        case errors.RepositoryNotFoundError():
            return "no such repository. Check the name or, if it is private, run `hf auth login`"
        case errors.LocalEntryNotFoundError():
            return (
                "the Hub is offline or refused it, and it is not in the local cache. "
                "Check the name and the connection, or give a local path"
            )
    first_line = str(error).strip().partition("\n")[0]
    return f"{_FAILED}: {first_line}".rstrip(".")
