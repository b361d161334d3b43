"""A comparison in a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tokviz.analysis.diff.result import Cause, Diff
from tokviz.render.terminal.tokens import line, plain_table, print_notices
from tokviz.render.text import diff as words
from tokviz.render.text.labels import visible

_COLOURS = {"identical": "green", "different": "red", "no_difference_found": "yellow"}
_MOST_GROUPS = 30


def print_diff(console: Console, diff: Diff) -> None:
    title, detail = words.headline(diff)
    line(console, Text(f"{visible(diff.old)} → {visible(diff.new)}", "dim"))
    line(console, Text.assemble((f"{title}. ", f"bold {_COLOURS[diff.verdict]}"), detail))
    print_notices(console, diff.notices)
    for number, cause in enumerate(diff.causes, 1):
        console.line()
        _print_cause(console, number, cause)
    if diff.unexercised:
        console.line()
        line(console, Text("Changes that no text exercised", "bold"))
    for change in diff.unexercised:
        stage = (f"  {words.stage_title(change.stage)}: ", "dim")
        line(console, Text.assemble(stage, visible(change.summary)))
    if len(diff.groups) > 1 and diff.documents["different"]:
        console.line()
        console.print(_groups(diff))


def _print_cause(console: Console, number: int, cause: Cause) -> None:
    stage = (f"{number}. {words.stage_title(cause.stage)}: ", "bold")
    line(console, Text.assemble(stage, visible(cause.summary)))
    witness = f"“{visible(words.shortened(cause.witness))}”" if cause.witness else "the empty text"
    line(console, Text.assemble(("   witness     ", "dim"), witness))
    for trail in words.trails(cause):
        if trail.differs or trail.title == "ids":
            for side, cells in (("old", trail.old), ("new", trail.new)):
                label = f"   {trail.title if side == 'old' else '':<11} {side} "
                line(console, Text.assemble((label, "dim"), _joined(trail.title, cells)))
    if cause.documents:
        line(console, Text(f"   {words.reach(cause)}"))
    for example in cause.examples:
        place = f"   {visible(example.file)}:{example.line}"
        counts = f" {example.old_tokens:,} → {example.new_tokens:,} "
        line(console, Text.assemble((place, "cyan"), (counts, "dim"), visible(example.text[:60])))


def _joined(title: str, cells: Sequence[str]) -> str:
    marks = ("", "") if title in ("ids", "pieces") else ("“", "”")
    return " ".join(visible(cell).join(marks) for cell in cells) or "nothing"


def _groups(diff: Diff) -> Table:
    table = plain_table(["group"], ["documents", "changed", "tokens"])
    groups = sorted(diff.groups, key=lambda group: -group.different)
    for group in groups[:_MOST_GROUPS]:
        tokens = words.token_change(group.old_tokens, group.new_tokens)
        table.add_row(
            *map(Text, [visible(group.group), f"{group.total:,}", f"{group.different:,}", tokens])
        )
    if len(groups) > _MOST_GROUPS:
        table.add_row(f"… {len(groups) - _MOST_GROUPS:,} more; --json lists all")
    return table
