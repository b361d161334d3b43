"""Word the faults that an audit counted."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tokviz.analysis.audit.rules import RULES
from tokviz.analysis.audit.tally import Evidence, Place, Tally
from tokviz.analysis.lint.finding import Finding
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted


@dataclass(frozen=True)
class DataFinding(Finding):
    """A fault of some rows, or of some whole files."""

    _: KW_ONLY
    count: int
    rows: Sequence[Place]
    """The first hundred."""
    counts_files: bool = False
    """Whether `count` is of files, each of which is in `rows` by its first row."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"count": self.count, "rows": [p._asdict() for p in self.rows]}


def findings(tally: Tally, several_files: bool) -> Iterator[DataFinding]:
    for code, rule in RULES.items():
        if not (count := tally.counts[code]):
            continue
        places = tally.places[code]
        detail, example = tally.evidence.get(code, Evidence("", None))
        message = f"{counted(count, 'file' if rule.counts_files else 'row')} with {rule.having}."
        if rule.counts_files:
            before = f"{message} In {places[0].file}, "
            message = (
                detail.reworded(before.__add__) if isinstance(detail, Notice) else before + detail
            )
        elif detail:
            where = f"row {places[0].row:,}" + f" of {places[0].file}" * several_files
            message += f" In {where}{': ' if detail[:1].isupper() else ', '}{detail}."
        words = code, rule.severity, message, rule.consequence, rule.remedy, example
        yield DataFinding(*words, count=count, rows=places, counts_files=rule.counts_files)
