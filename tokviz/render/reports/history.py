"""The report of `history`."""

from collections.abc import Sequence

from tokviz.analysis.diff.result import Diff
from tokviz.analysis.history import result
from tokviz.analysis.history.result import History
from tokviz.render.blocks import (
    Block,
    Entry,
    Heading,
    Period,
    Report,
    Section,
    Step,
    Strip,
    Verdict,
    notes,
)
from tokviz.render.reports import diff
from tokviz.runtime.wording import counted, listing

_MOST_REASONS = 5


def report(history: History) -> Report:
    """Return the verdict, the timeline, and then each change as `diff` reports it."""
    timeline: list[Block] = []
    changes: list[Block] = []
    for entries in history.periods:
        if change := entries[0].change:
            title, blocks = diff.report(change)
            timeline.append(step(change))
            changes += [Heading(title), diff.verdict(change)._replace(subject=""), *blocks[1:]]
        timeline.append(period(entries))
    title = f"{history.tokenizers[0]} → {history.tokenizers[-1]}"
    return Report(title, [*overview(history), Section(timeline), *changes])


def overview(history: History) -> list[Block]:
    marks = [(entry.status, entry.label) for entry in history.entries]
    return [
        diff.naming_files(_verdict(history), history.not_compared),
        *notes(history.notices),
        Strip(marks),
    ]


def _verdict(history: History) -> Verdict:
    read = counted(len(history.entries) - len(history.unreadable), "tokenizer")
    changed = [entry.label for entry in history.entries if entry.change]
    unread = f" {len(history.unreadable):,} could not be read." if history.unreadable else ""
    failing = [entry.label for entry in history.entries if entry.change and not entry.change.passed]
    passing = [label for label in changed if label not in failing]
    unproven = f" Not identical either: {listing(passing)}." if passing else ""
    if failing:
        title = counted(len(failing), "change")
        return Verdict("bad", "≠", title, f"Among {read}: at {listing(failing)}.{unproven}{unread}")
    if unread:
        others = len(history.entries) - len(history.unreadable)
        same = f" The other {others:,} are identical." if others > 1 else ""
        return Verdict("bad", "≠", "Incomplete", unread.strip() + (unproven or same))
    if changed:
        sentence = f"Among {read}, none fails, but {listing(changed)} cannot be called identical."
        return Verdict("doubtful", "?", "No failing change", sentence)
    if len(history.entries) < 2:
        return Verdict("doubtful", "?", "Nothing to compare", f"There is {read} so far.")
    return Verdict("good", "=", "No change", f"All {read} are identical.")


def period(entries: Sequence[result.Entry]) -> Period:
    """Name a run of identical versions by its ends."""
    first, last = entries[0], entries[-1]
    if first.error:
        return Period(first.label, f"Not read. {first.error}", is_unreadable=True)
    about = [f"{len(entries):,} identical"] if len(entries) > 1 else []
    if first.previous and not first.change:
        about.append(f"the same as {first.previous.label}")
    names = f"{first.label} to {last.label}" if len(entries) > 1 else first.label
    return Period(names, ", ".join(about), is_unreadable=False)


def step(change: Diff) -> Step:
    """Sum up a change by its first causes, or without any, by its first listed changes."""
    reasons = [Entry(diff.stage_title(r.stage), r.summary) for r in change.causes or change.changes]
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [Entry("…", f"and {len(reasons) - _MOST_REASONS:,} more")]
    return Step(diff.verdict(change), reasons)
