"""What `verify` reports."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.diff.result import Cause, WitnessOutput
from tokviz.runtime.frames import Frame, frame
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

Status = Literal["passed", "failed", "not_checked"]
Basis = Literal["proven", "ran", "predicted"]

OF_THE_MODEL = ("folder", "adapter", "data")
OF_A_TARGET = ("loads", "vocabulary", "ids", "chat", "stop")


class Failure(NamedTuple):
    """One reason why a check fails."""

    cause: Cause
    """Its `key` is the code that ignores it. `old` is what the model makes of the witness, and
    `new` the target, each with a `tokenization` for the token view if it gives ids."""
    remedy: str

    @classmethod
    def of(
        cls, code: str, summary: str, remedy: str, witness: str | None = None, **more: Any
    ) -> "Failure":
        cause = Cause("", summary, witness or "", key=code, has_witness=witness is not None, **more)
        return cls(cause, remedy)

    @property
    def code(self) -> str:
        return self.cause.key

    @property
    def witness(self) -> str | None:
        return self.cause.witness if self.cause.has_witness else None

    def to_dict(self) -> dict[str, Any]:
        chat = self.cause.conversation

        def side(output: WitnessOutput) -> dict[str, Any]:
            ids = output.ids if output.was_run else None
            text = output.decoded if chat and output.decoded else None
            return {"ids": ids, "pieces": output.pieces, "text": text}

        sides = {"model": side(self.cause.old), "target": side(self.cause.new)}
        return {
            "code": self.code,
            "summary": self.cause.summary,
            "remedy": self.remedy,
            "witness": self.witness,
            "conversation": chat and chat.to_dict(),
            **{f"{name}_{key}": value for name, s in sides.items() for key, value in s.items()},
        }


@dataclass(frozen=True)
class Check:
    name: str
    target: str | None
    """None for a check of the model alone."""
    status: Status
    basis: Basis | None
    """None if it was not checked."""
    summary: str
    remedy: str = ""
    failures: Sequence[Failure] = field(default=(), repr=False)
    """The check's own summary, remedy and witness are those of the first."""
    notices: Sequence[Notice] = field(default=(), repr=False)

    @classmethod
    def of(
        cls,
        name: str,
        target: str | None,
        basis: Basis,
        if_passed: str,
        failures: Sequence[Failure] = (),
        notices: Sequence[Notice] = (),
        ignored: Collection[str] = (),
    ) -> "Check":
        """Conclude a check. It passes if every failure has a code that is `ignored`."""
        check = cls(name, target, "passed", basis, if_passed, notices=notices)
        if kept := [failure for failure in failures if failure.code not in ignored]:
            first = {"summary": kept[0].cause.summary, "remedy": kept[0].remedy}
            return replace(check, status="failed", failures=kept, **first)  # type: ignore[arg-type]
        if codes := [*dict.fromkeys(failure.code for failure in failures)]:
            summary = f"It differs only by {listing(codes, len(codes))}, which is ignored."
            return replace(check, summary=summary)
        return check

    @classmethod
    def skipped(cls, name: str, target: str | None, reason: str, remedy: str = "") -> "Check":
        return cls(name, target, "not_checked", None, reason, remedy)

    @property
    def witness(self) -> str | None:
        return self.failures[0].witness if self.failures else None

    @property
    def conversation(self) -> Conversation | None:
        return self.failures[0].cause.conversation if self.failures else None

    def to_dict(self) -> dict[str, Any]:
        failures = [failure.to_dict() for failure in self.failures]
        first = failures[0] if failures else dict.fromkeys(Failure.of("", "", "").to_dict())
        own = {key: getattr(self, key) for key in ("name", "target", "status", "basis", "summary")}
        return own | first | own | {"remedy": self.remedy or None, "failures": failures}


@dataclass(frozen=True)
class Verification:
    model: str
    targets: Sequence[str]
    checks: Sequence[Check]
    notices: Sequence[Notice] = ()

    @property
    def passed(self) -> bool:
        """Whether no check failed, so that the exit status is 0."""
        return not self.having("failed")

    def having(self, status: Status) -> list[Check]:
        return [check for check in self.checks if check.status == status]

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz verify --json`, without its version."""
        return {
            "model": self.model,
            "targets": list(self.targets),
            "passed": self.passed,
            "checks": [check.to_dict() for check in self.checks],
            "notices": list(self.notices),
        }

    def to_frame(self) -> Frame:
        """Return a table with a row for each check."""
        columns = ["name", "target", "status", "basis", "summary", "remedy", "witness"]
        return frame([check.to_dict() for check in self.checks], columns=columns)
