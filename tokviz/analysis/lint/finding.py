"""What `lint` reports."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

if TYPE_CHECKING:
    import pandas as pd

Severity = Literal["error", "warning", "info"]
SEVERITIES = get_args(Severity)


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    """What a tokenizer does by design is `info`."""
    message: str
    consequence: str
    remedy: str
    example: str | None = None


@dataclass(frozen=True)
class Lint:
    name: str
    findings: Sequence[Finding]
    notices: Sequence[str] = ()

    def count(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        """The output of `tokviz lint --json`, but for its version."""
        findings = [asdict(finding) for finding in self.findings]
        return {"name": self.name, "findings": findings, "notices": list(self.notices)}

    def to_frame(self) -> "pd.DataFrame":
        """A row per finding."""
        import pandas as pd  # Slow to import, and the command line rarely needs it.

        return pd.DataFrame(self.to_dict()["findings"], columns=[*Finding.__annotations__])
