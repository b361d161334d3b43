"""The result of an edit. The page, the terminal, the JSON and the report only present it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokviz.analysis.lint.finding import Finding
from tokviz.building.written import Written
from tokviz.runtime.frames import Frame, frame
from tokviz.runtime.notices import Notice

_COLUMNS = ["id", "piece", "from_ids"]


class NewToken(NamedTuple):
    """A token with an id that the source did not have."""

    id: int
    piece: str
    from_ids: list[int]
    """The source's ids for its text. There are none if the source drops that."""
    reading: str = ""
    """What the piece stands for, if people cannot read that from its spelling."""

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COLUMNS}


@dataclass(frozen=True)
class Edit(Written):
    """The diff of a tokenizer against its edited copy, and what `lint` says of the two."""

    new_tokens: Sequence[NewToken] = field(default=(), kw_only=True, repr=False)
    file: str = field(default="", kw_only=True, repr=False)
    """The written file that was compared, if it was not the directory as a whole."""
    role_ids: Mapping[str, int] = field(default_factory=dict, kw_only=True, repr=False)
    """The id of each role that was set."""
    remarks: Sequence[Notice] = field(default=(), kw_only=True)
    """What the edit itself has to say. The JSON has them among the notices."""
    findings_gone: Sequence[Finding] = field(default=(), kw_only=True)
    findings_new: Sequence[Finding] = field(default=(), kw_only=True)
    not_fixed: Sequence[tuple[Finding, str]] = field(default=(), kw_only=True)
    """The findings that were to be mended and remain, each with the reason."""

    @property
    def passed(self) -> bool:
        """An edit is meant to make a difference, so that is no failure."""
        return True

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz edit --json`, without its version."""
        return super().to_dict() | {
            "notices": [*self.remarks, *self.notices],
            "new_tokens": [token.to_dict() for token in self.new_tokens],
            "findings_gone": [finding.to_dict() for finding in self.findings_gone],
            "findings_new": [finding.to_dict() for finding in self.findings_new],
            "not_fixed": [f.to_dict() | {"reason": reason} for f, reason in self.not_fixed],
        }

    def to_frame(self) -> Frame:
        """Return a table with a row for each new token."""
        return frame([token.to_dict() for token in self.new_tokens], columns=_COLUMNS)
