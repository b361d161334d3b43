"""What `history` reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokviz.analysis.diff.result import Diff
from tokviz.loading.versions import Version
from tokviz.runtime.frames import Frame, frame
from tokviz.runtime.notices import Notice


class Entry(NamedTuple):
    """One version, and how it differs from the last one that could be read."""

    version: Version
    previous: Version | None
    """The last one before it that could be read."""
    change: Diff | None = None
    """None for the first, and for one that is identical to the last."""
    error: str | None = None
    """Why it could not be read."""

    @property
    def name(self) -> str:
        return self.version.name

    @property
    def label(self) -> str:
        return self.version.label

    @property
    def status(self) -> str:
        if self.error:
            return "unreadable"
        if self.previous is None:
            return "first"
        return self.change.verdict if self.change else "identical"


@dataclass(frozen=True)
class History:
    """A tokenizer's versions, the oldest first."""

    entries: Sequence[Entry]
    notices: Sequence[Notice] = ()
    not_compared: Sequence[str] = ()
    """The files that any diff of neighbours left out, even an identical one."""

    @property
    def tokenizers(self) -> list[str]:
        return [entry.name for entry in self.entries]

    @property
    def changes(self) -> list[Diff]:
        """The diff of each pair of neighbours that is not identical."""
        return [entry.change for entry in self.entries if entry.change]

    @property
    def unreadable(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.error]

    @property
    def passed(self) -> bool:
        """Whether the command exits with status 0."""
        return all(change.passed for change in self.changes) and not self.unreadable

    @property
    def periods(self) -> list[list[Entry]]:
        """The entries in runs of identical ones. One that could not be read stands alone."""
        periods: list[list[Entry]] = []
        for entry in self.entries:
            if not periods or entry.change or entry.error or periods[-1][0].error:
                periods.append([])
            periods[-1].append(entry)
        return periods

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz history --json`, without its version."""
        return {
            "tokenizers": self.tokenizers,
            "passed": self.passed,
            "changes": [change.to_dict() for change in self.changes],
            "unreadable": [{"tokenizer": e.name, "error": e.error} for e in self.unreadable],
            "not_compared": list(self.not_compared),
            "notices": list(self.notices),
        }

    def to_frame(self) -> Frame:
        """Return a table with a row per version."""
        rows = [
            (
                entry.name,
                entry.status,
                [cause.summary for cause in entry.change.causes] if entry.change else [],
            )
            for entry in self.entries
        ]
        return frame(rows, columns=["tokenizer", "status", "causes"])
