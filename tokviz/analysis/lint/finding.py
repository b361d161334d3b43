"""What `lint` reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, get_args

if TYPE_CHECKING:
    import pandas as pd

Severity = Literal["error", "warning", "info"]
SEVERITIES = get_args(Severity)
"""The gravest first."""
_COLUMNS = ["code", "severity", "message", "consequence", "remedy", "example"]


@dataclass(frozen=True)
class Finding:
    """One fault of a tokenizer: what it is, what it leads to, and what to do about it."""

    code: str
    """The stable name of the kind of fault, such as `pad-is-eos`."""
    severity: Severity
    """What a tokenizer does by design is `info`."""
    message: str
    consequence: str
    remedy: str
    example: str | None = None
    """A text that the fault concerns."""
    inspect_text: str | None = field(default=None, kw_only=True, repr=False)
    """A text that was seen to show the fault in the token view: as a rule, the example."""
    message_with_readings: str | None = field(default=None, kw_only=True, repr=False)
    """Only for a message that names pieces of the model."""

    @property
    def readable_message(self) -> str:
        """The message as people are shown it, with a reading beside each piece that needs one."""
        return self.message_with_readings or self.message


@dataclass(frozen=True)
class Lint:
    """The findings for one tokenizer, the gravest first."""

    name: str
    findings: Sequence[Finding]
    notices: Sequence[str] = ()
    asides: Sequence[str] = field(default=(), repr=False)
    """Those of the notices that warn of nothing."""

    def count(self, severity: str) -> int:
        """Return how many findings have this severity."""
        return sum(finding.severity == severity for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz lint --json`, but for its version."""
        findings = [
            {name: getattr(finding, name) for name in _COLUMNS} for finding in self.findings
        ]
        return {"name": self.name, "findings": findings, "notices": list(self.notices)}

    def to_frame(self) -> "pd.DataFrame":
        """Return a table with a row per finding."""
        import pandas as pd  # Slow to import, and the command line rarely needs it.

        return pd.DataFrame(self.to_dict()["findings"], columns=_COLUMNS)
