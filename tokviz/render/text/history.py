"""Put a `History` into words, for the terminal and for HTML alike."""

from collections.abc import Sequence

from tokviz.analysis.diff.result import Diff, Outcome
from tokviz.analysis.history.result import Entry, History
from tokviz.render.text import diff as diff_text
from tokviz.runtime.wording import counted, listing

_MOST_REASONS = 5


def headline(history: History) -> tuple[Outcome, str, str]:
    """Return the outcome that colours it, its title, and what it rests on."""
    read = counted(len(history.entries) - len(history.unreadable), "tokenizer")
    changed = [entry.label for entry in history.entries if entry.change]
    unread = f" {len(history.unreadable):,} could not be read." if history.unreadable else ""
    failing = [entry.label for entry in history.entries if entry.change and not entry.change.passed]
    passing = [label for label in changed if label not in failing]
    unproven = f" Not identical either: {listing(passing)}." if passing else ""
    if failing:
        title = counted(len(failing), "change")
        return "different", title, f"Among {read}: at {listing(failing)}.{unproven}{unread}"
    if unread:
        others = len(history.entries) - len(history.unreadable)
        same = f" The other {others:,} are identical." if others > 1 else ""
        return "different", "Incomplete", unread.strip() + (unproven or same)
    if changed:
        sentence = f"Among {read}, none fails, but {listing(changed)} cannot be called identical."
        return "no_difference_found", "No failing change", sentence
    if len(history.entries) < 2:
        return "no_difference_found", "Nothing to compare", f"There is {read} so far."
    return "identical", "No change", f"All {read} are identical."


def period_title(period: Sequence[Entry]) -> tuple[str, str]:
    """Return the names at both ends of a run of identical versions, and what is said of it."""
    first, last = period[0], period[-1]
    if first.error:
        return first.label, f"Not read. {first.error}"
    about = [f"{len(period):,} identical"] if len(period) > 1 else []
    if first.previous and not first.change:
        about.append(f"the same as {first.previous.label}")
    return f"{first.label} to {last.label}" if len(period) > 1 else first.label, ", ".join(about)


def reasons(change: Diff) -> list[tuple[str, str]]:
    """Return the stage and the summary of the first causes, or without any, of the changes."""
    found = [(cause.stage, cause.readable_summary) for cause in change.causes]
    listed = found or [(other.stage or "other", other.readable_summary) for other in change.changes]
    rows = [(diff_text.stage_title(stage), summary) for stage, summary in listed]
    if len(rows) > _MOST_REASONS:
        rows[_MOST_REASONS:] = [("…", f"and {len(rows) - _MOST_REASONS:,} more")]
    return rows
