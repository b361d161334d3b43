"""What `lint` reports."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, ClassVar, Literal, NamedTuple, get_args

from tokviz.analysis.chat.conversation import Conversation
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.frames import Frame, frame
from tokviz.runtime.notices import Notice

Severity = Literal["error", "warning", "info"]
SEVERITIES = get_args(Severity)
"""The gravest first."""
FAILING = ("error", "warning")
"""The severities from which a command can be asked to fail."""
_COLUMNS = ["code", "severity", "message", "consequence", "remedy", "example"]


class ConfigFix(NamedTuple):
    """A remedy that sets one key of the model's config files."""

    files: tuple[str, ...]
    key: str
    value: int | list[int] | None


class Files(NamedTuple):
    """The contents of `tokenizer.json` and `tokenizer_config.json`, which a fix changes."""

    tokenizer: dict[str, Any]
    config: dict[str, Any]
    find: Callable[[str], int | None]
    """Gives a token's id."""
    roles: Collection[str]
    """The roles, such as `pad`, for which the config files name a token."""


FileFix = Callable[[Files], None]
"""A remedy that changes a `tokenizer.json`. It is sent to a worker, so it cannot be a closure."""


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
    """A text that the fault concerns. With a `conversation`, it is as a rule the rendering."""
    conversation: Conversation | None = field(default=None, kw_only=True, hash=False)
    """The shortest conversation that was found to show a chat template's fault."""
    inspect_text: str | None = field(default=None, kw_only=True, repr=False)
    """A text that was seen to show the fault in the token view: as a rule, the example."""
    in_file: bool = field(default=False, kw_only=True, repr=False)
    """Whether only the folder's own file shows `inspect_text`'s fault, and not `AutoTokenizer`."""
    fix: ConfigFix | FileFix | None = field(default=None, kw_only=True, repr=False)
    """What `tokviz edit --fix` does about it. Only a fault with one safe remedy has that."""
    why_not_fixed: str = field(default="", kw_only=True, repr=False)
    """The reason, if there is no `fix`."""

    def to_dict(self) -> dict[str, Any]:
        conversation = self.conversation and self.conversation.to_dict()
        return {name: getattr(self, name) for name in _COLUMNS} | {"conversation": conversation}


class Coverage(NamedTuple):
    """What one chat template was tried on."""

    name: str
    conversations: int
    refused: int
    """How many of them the template refuses by `raise_exception`, which is no fault."""
    not_tried: list[str]
    """What the template does not support, such as `tools`."""


@dataclass(frozen=True)
class Lint:
    """The findings for one tokenizer, the gravest first."""

    _frame_columns: ClassVar[Sequence[str]] = _COLUMNS

    name: str
    findings: Sequence[Finding]
    notices: Sequence[Notice] = ()
    ignored: Sequence[str] = field(default=(), kw_only=True)
    """The code of each finding that was left out on request."""
    fail_on: str = field(default=FAILING[0], kw_only=True)
    chat_templates: Sequence[Coverage] = field(default=(), kw_only=True)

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
        tried = [coverage._asdict() for coverage in self.chat_templates]
        return {
            "name": self.name,
            "passed": self.passed,
            "findings": [finding.to_dict() for finding in self.findings],
            "fixable": self.fixable,
            "ignored": list(self.ignored),
            "notices": list(self.notices),
            **({"chat_templates": tried} if tried else {}),
        }

    def to_frame(self) -> Frame:
        """Return a table with a row per finding."""
        return frame([f.to_dict() for f in self.findings], columns=[*self._frame_columns])


def check_fail_on(severity: str) -> None:
    if severity not in FAILING:
        raise TokvizError(f"fail_on is {severity!r}. Give {' or '.join(FAILING)}.")


def parse_codes(words: Iterable[str], known: Collection[str]) -> frozenset[str]:
    """Read codes in any letter case, with `_` or `-`, and with commas or spaces between them."""
    codes = " ".join(words).lower().replace("_", "-").replace(",", " ").split()
    for code in codes:
        if code not in known:
            close = get_close_matches(code, known, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"There are {', '.join(known)}."
            raise TokvizError(f"{code}: no such code. {remedy}")
    return frozenset(codes)
