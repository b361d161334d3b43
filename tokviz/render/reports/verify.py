"""The report of `verify`: a table of checks by targets, and then each failure."""

from tokviz.analysis.verify.result import OF_A_TARGET, Check, Failure, Verification
from tokviz.render.blocks import (
    Block,
    Entry,
    Heading,
    Report,
    Section,
    Table,
    Tone,
    Verdict,
    notes,
)
from tokviz.render.reports.diff import witness_blocks
from tokviz.runtime.wording import counted, listing

_SIDES = ("model", "target")
_SIGNS = {"passed": "✓ passed", "failed": "✗ FAILED", "not_checked": "– not checked"}
_TONES: dict[str, Tone] = {"passed": "good", "failed": "bad", "not_checked": "doubtful"}
BASES = (
    "ran: the real program answered. proven: the files settle it. "
    "predicted: worked out from the files."
)


def report(result: Verification) -> Report:
    blocks: list[Block] = [verdict(result), table(result)]
    failures = [(check, failure) for check in result.checks for failure in check.failures]
    blocks += [Section(failure_blocks(*found)) for found in failures]
    for title, checks in (("Not checked", _skipped(result)), ("Passed", result.having("passed"))):
        if checks:
            blocks.append(Section([Heading(title), *map(_entry, checks)]))
    if result.notices:
        blocks.append(Section(notes(result.notices)))
    return Report(result.model, blocks)


def verdict(result: Verification) -> Verdict:
    """Count the checks. One that was not made keeps the verdict from looking like a full pass."""
    failed, passed = result.having("failed"), result.having("passed")
    skipped = result.having("not_checked")
    rest = f"{len(passed):,} passed" + f", and {len(skipped):,} not checked" * bool(skipped) + "."
    if failed:
        names = listing([*dict.fromkeys(check.name for check in failed)], 8)
        title = f"{counted(len(failed), 'check')} failed: {names}"
        return Verdict("bad", "✗", title, rest, subject=result.model)
    if skipped:
        return Verdict("doubtful", "?", "No check failed", rest, subject=result.model)
    return Verdict("good", "✓", f"All {len(passed):,} checks passed", subject=result.model)


def grid(result: Verification) -> dict[str, list[Check | None]]:
    """Lay out the checks that have been made so far. The model has a column for its own."""
    checks = {(check.name, check.target): check for check in result.checks}
    names = [*(c.name for c in result.checks if c.target is None), *OF_A_TARGET]
    return {n: [checks.get((n, column)) for column in (None, *result.targets)] for n in names}


def table(result: Verification) -> Table:
    laid_out = grid(result)
    rows = [[name, *map(cell, row)] for name, row in laid_out.items()]
    tones: list[list[Tone]] = [
        ["neutral", *(_TONES[check.status] if check else "neutral" for check in row)]
        for row in laid_out.values()
    ]
    return Table("", ["check", result.model, *result.targets], rows, BASES, whole=True, tones=tones)


def check_blocks(check: Check) -> list[list[Block]]:
    """Return the blocks of each of a check's failures, or else one entry on its outcome."""
    return [failure_blocks(check, failure) for failure in check.failures] or [[_entry(check)]]


def failure_blocks(check: Check, failure: Failure) -> list[Block]:
    facts = [("remedy", failure.remedy), ("code", failure.code)]
    entry = Entry(_label(check), failure.cause.summary, "bad", facts)
    return [entry, *witness_blocks(failure.cause, _SIDES)]


def _skipped(result: Verification) -> list[Check]:
    """Leave out the checks of a target that did not load, since its first check says why."""
    unloaded = {c.target for c in result.checks if c.name == "loads" and c.status != "passed"}
    skipped = result.having("not_checked")
    return [c for c in skipped if c.name == "loads" or c.target not in unloaded]


def cell(check: Check | None) -> str:
    return "" if check is None else _SIGNS[check.status] + f" ({check.basis})" * bool(check.basis)


def _label(check: Check) -> str:
    return check.name if check.target is None else f"{check.name}, {check.target}"


def _entry(check: Check) -> Entry:
    facts = [("remedy", check.remedy)] if check.remedy else []
    return Entry(_label(check), check.summary, _TONES[check.status], facts)
