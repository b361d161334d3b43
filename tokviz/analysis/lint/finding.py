"""What `lint` reports."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from tokviz.runtime.errors import TokvizError

if TYPE_CHECKING:
    import pandas as pd

Severity = Literal["error", "warning", "info"]
SEVERITIES = get_args(Severity)
"""The gravest first."""
FAILING = ("error", "warning")
"""The severities from which a command can be asked to fail."""
CODES = (
    *("missing-bytes", "lossy-round-trip", "byte-fallback-off", "encoding-fails"),
    *("stream-decode-differs", "unreachable-token", "id-gap", "duplicate-id"),
    *("template-id-mismatch", "added-id-mismatch", "pad-is-eos", "pad-is-unk"),
    *("added-token-splits-words", "added-token-changes-spacing"),
    *("baked-truncation", "baked-padding", "baked-dropout"),
    *("double-bos", "chat-template-fails", "turn-end-not-stop", "prompt-not-prefix"),
    *("no-generation-marks", "files-disagree", "broken-file", "config-id-mismatch"),
    *("class-rebuilds-pipeline", "special-in-text", "control-not-special"),
    *("embedding-rows", "under-trained-token"),
)
_COLUMNS = ["code", "severity", "message", "consequence", "remedy", "example"]


class ConfigFix(NamedTuple):
    """A remedy that sets one key of the model's config files."""

    files: tuple[str, ...]
    key: str
    value: int | list[int] | None


class FileFix(Enum):
    """A remedy that changes a `tokenizer.json`, by the part that is at fault."""

    TRUNCATION = auto()
    PADDING = auto()
    DROPOUT = auto()
    TEMPLATE_IDS = auto()
    PADDING_ID = auto()
    DOUBLED_BOS = auto()
    BYTE_FALLBACK = auto()
    BYTE_LEVEL_DECODER = auto()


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
    fix: ConfigFix | FileFix | None = field(default=None, kw_only=True, repr=False)
    """What `tokviz edit --fix` does about it. Only a fault with one safe remedy has that."""

    @property
    def readable_message(self) -> str:
        """The message as people are shown it, with a reading beside each piece that needs one."""
        return self.message_with_readings or self.message

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COLUMNS}


@dataclass(frozen=True)
class Lint:
    """The findings for one tokenizer, the gravest first."""

    name: str
    findings: Sequence[Finding]
    notices: Sequence[str] = ()
    ignored: Sequence[str] = field(default=(), kw_only=True)
    """The code of each finding that was left out on request."""
    fail_on: str = field(default=FAILING[0], kw_only=True)

    @property
    def passed(self) -> bool:
        """Whether no finding is as grave as `fail_on`, so that the exit status is 0."""
        return not any(map(self.count, SEVERITIES[: SEVERITIES.index(self.fail_on) + 1]))

    @property
    def fixable(self) -> list[str]:
        """The codes of the findings that `tokviz edit --fix` mends."""
        return [*dict.fromkeys(finding.code for finding in self.findings if finding.fix)]

    def count(self, severity: str) -> int:
        """Return how many findings have this severity."""
        return sum(finding.severity == severity for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz lint --json`, but for its version."""
        return {
            "name": self.name,
            "passed": self.passed,
            "findings": [finding.to_dict() for finding in self.findings],
            "fixable": self.fixable,
            "ignored": list(self.ignored),
            "notices": list(self.notices),
        }

    def to_frame(self) -> "pd.DataFrame":
        """Return a table with a row per finding."""
        import pandas as pd  # Slow to import, and the command line rarely needs it.

        return pd.DataFrame([finding.to_dict() for finding in self.findings], columns=_COLUMNS)


def check_fail_on(severity: str) -> None:
    if severity not in FAILING:
        raise TokvizError(f"fail_on is {severity!r}. Give {' or '.join(FAILING)}.")


def parse_codes(words: Iterable[str], known: Collection[str] = CODES) -> frozenset[str]:
    """Read codes in any letter case, with `_` or `-`, and with commas or spaces between them."""
    codes = " ".join(words).lower().replace("_", "-").replace(",", " ").split()
    for code in codes:
        if code not in known:
            close = get_close_matches(code, known, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"There are {', '.join(known)}."
            raise TokvizError(f"{code}: no such code. {remedy}")
    return frozenset(codes)
