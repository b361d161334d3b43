"""What huggingface_hub's cache knows of a repository, and what tokviz adds to that.

A snapshot's folder cannot tell a file that was never downloaded from one that the repository
lacks. So tokviz keeps each commit's listing beside it, where it goes when the model is deleted.
"""

import json
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

COMMIT_HASH = re.compile("[0-9a-f]{40}")
_HEADERS = "tokviz/.headers"
"""Hidden, so that a search of the cache for tokenizers passes it by."""

Listing = Mapping[str, str]
"""Each file of a commit, by its path, with its id in git."""


def cache_directory() -> Path:
    """Return the folder in which huggingface_hub keeps its downloads."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


class CachedRepository:
    """A repository's folder in the cache. It need not exist, nor be writable."""

    def __init__(self, repository: str) -> None:
        self.name = repository
        folder = "--".join(["models", *repository.split("/")])
        self._folder = cache_directory().expanduser().resolve() / folder

    def snapshot(self, commit: str) -> Path:
        return self._folder / "snapshots" / commit

    def header(self, commit: str, name: str) -> Path:
        """Return where the start of a file is kept. In a snapshot, it would pass for the whole."""
        return self._folder / _HEADERS / commit / re.sub(r"[\\:]", "_", name)

    def keep_header(self, commit: str, name: str, data: bytes) -> None:
        self._write(self.header(commit, name), data)

    def commit_of(self, revision: str, of_headers: bool = False) -> str | None:
        """Return the commit that a revision had when it was last downloaded, if it ever was.

        `of_headers` also counts the times when only a header was.
        """
        if not COMMIT_HASH.fullmatch(revision):
            folders = ["refs", f"{_HEADERS}/refs"] if of_headers else ["refs"]
            with suppress(OSError, ValueError):
                refs = filter(Path.is_file, (self._folder / f / revision for f in folders))
                latest = max(refs, key=lambda ref: ref.stat().st_mtime_ns)
                revision = latest.read_text("ascii").strip()
        if not COMMIT_HASH.fullmatch(revision):
            return None
        is_cached = self.snapshot(revision).is_dir() or self.kept("files", revision) is not None
        return revision if is_cached else None

    def keep_commit_of_headers(self, revision: str, commit: str) -> None:
        """Record a branch's commit apart from the client's, which leads to the user's weights."""
        if revision != commit:
            self._write(f"{_HEADERS}/refs/{revision}", commit.encode())

    def keep_commit_of(self, revision: str, commit: str) -> None:
        """Record a branch's commit as the client does, which expects the snapshot to exist."""
        if self.commit_of(revision) != commit and self.snapshot(commit).is_dir():
            self._write(f"refs/{revision}", commit.encode())

    def is_known_absent(self, commit: str, name: str) -> bool:
        """Tell whether the client asked for this file, and the Hub said that there is none."""
        return (self._folder / ".no_exist" / commit / name).is_file()

    def listing(self, commit: str) -> Listing | None:
        """Return the listing that tokviz kept, or else the one that a recent client did."""
        import huggingface_hub

        if isinstance(kept := self.kept("files", commit), dict):
            return kept
        if read := getattr(huggingface_hub, "get_cached_repo_tree", None):
            with suppress(Exception):  # Older clients have no class for "not cached".
                return {file.path: file.blob_id for file in read(self.name, revision=commit)}
        return None

    def kept(self, kind: str, commit: str) -> Any:
        """Return the JSON value that `keep` was given, or None."""
        with suppress(OSError, ValueError):
            return json.loads((self._folder / f"tokviz/{commit}.{kind}.json").read_bytes())
        return None

    def keep(self, kind: str, commit: str, value: object) -> None:
        """Keep one of the Hub's answers about a commit."""
        if self.kept(kind, commit) != value:
            self._write(f"tokviz/{commit}.{kind}.json", json.dumps(value).encode())

    def _write(self, name: str | Path, data: bytes) -> None:
        """Replace a file at once, since other programs read the cache meanwhile."""
        file, draft = self._folder / name, self._folder / "tokviz" / uuid.uuid4().hex
        with suppress(OSError):
            # Without `snapshots`, `hf cache ls` calls the repository corrupted.
            for folder in (file.parent, draft.parent, self._folder / "snapshots"):
                folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(data)
            draft.replace(file)
