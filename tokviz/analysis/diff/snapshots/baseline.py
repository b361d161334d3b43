"""Rebuild as much of the old tokenizer and its folder as a snapshot's head allows."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tokviz.analysis.diff.changes import sentences
from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.folder.folders import ModelFolder
from tokviz.analysis.diff.folder.own_files import has_own_file
from tokviz.analysis.diff.folder.text_witness import FolderPair
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.result import Allowances
from tokviz.analysis.diff.snapshots import file, recorded_folder
from tokviz.analysis.diff.snapshots.conversion import RecordedConversion
from tokviz.analysis.diff.snapshots.fingerprint import FIELDS, FingerprintDiff, Row
from tokviz.loading.handle import TokenizerHandle, file_view
from tokviz.model.definition import Definition
from tokviz.model.readings import as_spelled
from tokviz.runtime.errors import TokvizError

_NAME = "the snapshot"


class Sides(NamedTuple):
    """A snapshot's head and the tokenizer to check. It can be hashed, and sent to a worker."""

    path: Path
    rows_json: str
    """The rows before the snapshot's texts."""
    handle: TokenizerHandle
    allowances: Allowances

    def folders(self) -> FolderPair:
        """Return the recorded and the present folder, each around its own file."""
        return baseline_of(self.files()).folders

    def files(self) -> "Sides":
        """Return both tokenizers as their own files have them, if both have one."""
        header, *rows = json.loads(self.rows_json)
        if not has_own_file(self.handle) or header.get("format") != self.handle.info.format:
            return self
        if in_file := [row[file.IN_FILE] for row in rows if file.IN_FILE in row]:
            rows = [*in_file, *(row for row in rows if not FIELDS.intersection(row))]
        return self._replace(rows_json=json.dumps([header, *rows]), handle=file_view(self.handle))


class StandIn(NamedTuple):
    """The recorded steps and added tokens on the present model."""

    handle: TokenizerHandle
    pair: TokenizerPair
    """The stand-in as the old tokenizer, and the one that is checked as the new."""


@dataclass(frozen=True)
class Baseline:
    """What a snapshot's head tells of the old tokenizer, held against the present one."""

    diff: FingerprintDiff | None
    """None if the two definitions cannot be compared."""
    stand_in: StandIn | None
    """None if nothing changed, or if the recorded steps make no tokenizer any more."""
    folders: FolderPair
    covers_folder: bool
    """Whether the snapshot recorded every kind of setting that the present folder has."""
    conversion: RecordedConversion | None
    """What takes the place of `diff` if just one of the two is a GGUF file."""

    @property
    def changes(self) -> list[Change]:
        compared = self.diff or self.conversion
        return compared.changes if compared else []


@lru_cache(maxsize=2)  # A folder, and its own file.
def baseline_of(sides: Sides) -> Baseline:
    """Compare the head with the tokenizer. A process keeps this between the jobs of one check."""
    handle, ids_only = sides.handle, sides.allowances.ids_only
    definition, present = handle.backend.definition, ModelFolder.of(handle)
    try:
        rows = json.loads(sides.rows_json)
        # The steps of a GGUF file only describe llama.cpp, and are comparable to no other format's.
        is_alike = (rows[0].get("format") == "gguf") == (handle.info.format == "gguf")
        diff = FingerprintDiff.of(rows, definition) if definition and is_alike else None
        conversion = (
            RecordedConversion.of(rows, definition) if definition and not is_alike else None
        )
        compared = diff or conversion
        # Some damage, such as a count that is no number, shows only when a change is worded.
        for change in compared.changes if compared else []:
            sentences.describe(change, as_spelled)
        folders = FolderPair(_old_folder(rows, present, diff), present, ids_only)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise file.damaged(sides.path) from error
    version = file.version_of(rows)
    covers = version > 1 or not recorded_folder.exceeds_version_1(present, rows)
    covers = covers and (version > 2 or not recorded_folder.unrecorded(handle))
    stand_in = None
    if diff and diff.changes and (built := _built(handle, diff.restored)):
        pair = TokenizerPair.of(built.backend, handle.backend, (_NAME, handle.origin), ids_only)
        stand_in = StandIn(built, pair)
    return Baseline(diff, stand_in, folders, covers, conversion)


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
