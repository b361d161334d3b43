"""What belongs to one browser, and is shared by its tabs. It outlives every connection."""

import secrets
import threading
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakSet

from tokviz.formats.credentials import scrubbed
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice
from tokviz.ui.state.jobs import Job
from tokviz.ui.state.open_tokenizers import OpenTokenizers
from tokviz.ui.state.roles import Role
from tokviz.ui.state.store import Store
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.state.uploads import Files, Kind, Uploads


class TrainedTokenizer(NamedTuple):
    name: str
    """Its name in the tokenizer list."""
    notices: list[Notice]


class TrainingRun(NamedTuple):
    title: str
    facts: list[tuple[str, str]]
    """What it is trained on, and under which condition."""
    job: Job[TrainedTokenizer]


class Visitor:
    def __init__(self, launch_names: Sequence[str], role: Role) -> None:
        self.key = secrets.token_urlsafe(24)
        """The browser keeps it, and no link carries it."""
        self.role, self.is_owner = role, role is Role.OWNER
        self.tokenizer_list = TokenizerList(launch_names, role)
        self.uploads = Uploads()
        self.tokenizers = OpenTokenizers(self.tokenizer_list, self.uploads, self.redraw)
        self.training_runs: list[TrainingRun] = []
        self.stores: WeakSet[Store] = WeakSet()
        self.lock = threading.RLock()

    def add_upload(self, files: Files, kind: Kind = "upload", number: int = 0) -> str:
        """Store a folder and list its tokenizers. Return the name of the first.

        Its configs lose their credentials, since a workspace file carries uploads to others.
        """
        known = self.uploads.all()
        files = {path: scrubbed(path, data) for path, data in files.items()}
        upload = self.uploads.store(files, kind, number)
        try:
            return self.tokenizer_list.add_upload(upload)
        except TokvizError:
            if upload not in known:
                self.uploads.remove(upload)
            raise

    def remove_uploads(self) -> None:
        """Delete all that the visitor has uploaded and trained."""
        with self.lock:
            self.training_runs = [run for run in self.training_runs if not run.job.done()]
            self.tokenizer_list.remove_uploads()
            self.uploads.clear()
        self.redraw()

    def redraw(self) -> None:
        with self.lock:
            stores = list(self.stores)
        for store in stores:
            store.redraw()
