"""Rebuild as much of the old tokenizer and its folder as a snapshot's head allows."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tokviz.analysis.diff import growth
from tokviz.analysis.diff.changes import sentences
from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.folder.folders import ModelFolder
from tokviz.analysis.diff.folder.text_witness import FolderPair
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.snapshots import file, recorded_folder
from tokviz.analysis.diff.snapshots.fingerprint import FIELDS, FingerprintDiff, Row
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.definition import Definition
from tokviz.model.readings import as_spelled
from tokviz.runtime.errors import TokvizError

_NAME = "the snapshot"


class SnapshotHead(NamedTuple):
    """The rows before a snapshot's texts, in a form that can be hashed and sent to a worker."""

    path: Path
    rows_json: str
    ids_only: bool
    """Whether only ids are to be compared with it."""

    def of_file(self) -> "SnapshotHead":
        """Return the head with the fingerprint of the folder's own file, if it has a second one."""
        header, *rows = json.loads(self.rows_json)
        if in_file := [row[file.IN_FILE] for row in rows if file.IN_FILE in row]:
            rows = [*in_file, *(row for row in rows if not FIELDS.intersection(row))]
        return self._replace(rows_json=json.dumps([header, *rows]))


class StandIn(NamedTuple):
    """The recorded steps and added tokens on the present model."""

    handle: TokenizerHandle
    pair: TokenizerPair
    """The stand-in as the old tokenizer, and the one that is checked as the new."""


@dataclass(frozen=True)
class Baseline:
    """What a snapshot's head tells of the old tokenizer, held against the present one."""

    present: Definition | None
    diff: FingerprintDiff | None
    """None if the two definitions cannot be compared."""
    stand_in: StandIn | None
    folders: FolderPair
    covers_folder: bool
    """Whether the snapshot recorded every kind of setting that the present folder has."""

    @property
    def changes(self) -> list[Change]:
        return self.diff.changes if self.diff else []

    @property
    def only_new_tokens(self) -> bool:
        """Whether the tokenizer has at most gained pieces and their merges."""
        diff, new = self.diff, self.present
        if not (diff and diff.original and new) or any(c.stage for c in diff.other_setting_changes):
            return False
        new_pieces = growth.all_ids(new).keys() - growth.all_ids(diff.original).keys()
        others = [change for change in diff.changes if change not in diff.table_changes]
        return all(growth.is_addition(change, new_pieces) for change in others)


@lru_cache(maxsize=2)  # A folder, and its own file.
def baseline_of(handle: TokenizerHandle, head: SnapshotHead) -> Baseline:
    """Compare the head with the tokenizer. A process keeps this between the jobs of one check."""
    definition, present = handle.backend.definition, ModelFolder.of(handle)
    try:
        rows = json.loads(head.rows_json)
        diff = FingerprintDiff.of(rows, definition) if definition else None
        # Some damage, such as a count that is no number, shows only when a change is worded.
        for change in diff.changes if diff else []:
            sentences.describe(change, as_spelled)
        folders = FolderPair(_old_folder(rows, present, diff), present, head.ids_only)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise file.damaged(head.path) from error
    covers = file.version_of(rows) > 1 or not recorded_folder.exceeds_version_1(present, rows)
    return Baseline(definition, diff, _stand_in(handle, diff, head.ids_only), folders, covers)


def folders_of(handle: TokenizerHandle, head: SnapshotHead) -> FolderPair:
    return baseline_of(handle, head).folders


def _stand_in(
    handle: TokenizerHandle, diff: FingerprintDiff | None, ids_only: bool
) -> StandIn | None:
    """Return None if nothing changed, or if the recorded steps make no tokenizer any more."""
    built = _built(handle, diff.restored) if diff and diff.changes else None
    if built is None:
        return None
    origins = _NAME, handle.origin
    return StandIn(built, TokenizerPair.of(built.backend, handle.backend, origins, ids_only))


def _old_folder(rows: list[Row], present: ModelFolder, diff: FingerprintDiff | None) -> ModelFolder:
    handle, can_run = replace(present.handle, name=_NAME), bool(diff and not diff.changes)
    # Any other format has its config files built in, and they cannot be taken out of a stand-in.
    if diff and diff.changes and diff.restored and handle.info.format == "huggingface":
        built = _built(handle, diff.original or diff.restored)
        handle, can_run = built or handle, bool(built and diff.original)
    if file.version_of(rows) == 1:
        return recorded_folder.restore_version_1(rows, present, handle, can_run)
    return recorded_folder.restore(rows, handle, can_run)


def _built(handle: TokenizerHandle, definition: Definition | None) -> TokenizerHandle | None:
    if definition is None or definition.build is None:
        return None
    try:
        backend = definition.build(definition)
    except (TokvizError, KeyError):
        return None
    return replace(handle.running(backend), name="snapshot", info=backend.info)
