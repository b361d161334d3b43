"""One visitor's uploaded folders. Each lasts as long as a session holds it."""

import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import streamlit as st

from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.ui.widgets.common import per_session

Files = Sequence[tuple[str, bytes]]
"""Relative paths, as the browser gives them, and their contents."""

_HOLDERS: dict[Path, list["Uploads"]] = {}
_LOCK = threading.Lock()


class Uploads:
    def __init__(self) -> None:
        self._folders: dict[Path, tuple[tempfile.TemporaryDirectory[str], int]] = {}
        self._expiry: threading.Timer | None = None

    def store(self, files: Files) -> Path:
        """A new folder with the files in it, whatever their names try to reach."""
        size = sum(len(data) for _, data in files)
        total = size + sum(stored for _, stored in self._folders.values())
        limits.check_size("The total of your uploads", total, limits.UPLOAD_BYTES)
        folder = tempfile.TemporaryDirectory(prefix="tokviz-")
        root = Path(folder.name).resolve() / "upload"
        self._folders[root], _HOLDERS[root] = (folder, size), [self]
        for name, data in files:
            parts = [p for p in PurePosixPath(name.replace("\\", "/")).parts if p.strip(". /")]
            target = root.joinpath(*(part.replace(":", "_") for part in parts))
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(data)
            except (OSError, ValueError, RecursionError) as error:
                self.discard(root)
                raise TokvizError(f"{name[:200]}: no file can be saved by this name.") from error
        return root

    def hold(self, path: Path) -> None:
        """If that was uploaded before a reload, keep it for this session too."""
        with _LOCK:
            for root in ({path, *path.parents} - self._folders.keys()) & _HOLDERS.keys():
                self._folders[root] = _HOLDERS[root][0]._folders[root]
                _HOLDERS[root].append(self)

    def discard(self, root: Path) -> None:
        with _LOCK:
            folder, _ = self._folders.pop(root)
            _HOLDERS[root].remove(self)
            if not _HOLDERS[root]:
                del _HOLDERS[root]
                folder.cleanup()

    def clear(self) -> None:
        for root in [*self._folders]:
            self.discard(root)

    def expire(self) -> None:
        """Clear them once the visitor can no longer reconnect."""
        self._expiry = threading.Timer(st.get_option("server.disconnectedSessionTTL"), self.clear)
        self._expiry.daemon = True
        self._expiry.start()

    def renew(self) -> None:
        if self._expiry:
            self._expiry.cancel()


def visitor_uploads() -> Uploads:
    return _while_connected(per_session("uploaded", Uploads))


@st.cache_resource(scope="session", on_release=Uploads.expire, show_spinner=False)
def _while_connected(_uploads: Uploads) -> Uploads:
    _uploads.renew()
    return _uploads
