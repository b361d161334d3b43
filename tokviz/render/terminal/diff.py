"""Print a `Diff`, for `tokviz diff` and `tokviz check`."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tokviz.analysis.diff.result import Cause, Diff
from tokviz.render.terminal.common import cell_text, line, plain_table, print_notices
from tokviz.render.text import diff as diff_text
from tokviz.render.text.diff import StageOutput
from tokviz.render.text.labels import Cell, shortened, visible

OUTCOME_COLOURS = {
    "identical": "green",
    "only_new_tokens": "green",
    "no_difference_found": "yellow",
}
OUTCOME_COLOURS |= {"different": "red", "unexercised": "red"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "dim"}
_MOST_GROUPS = 30
_EXAMPLE_CHARACTERS = 60


def print_diff(console: Console, diff: Diff) -> None:
    """Print the verdict, each cause, the other changes, and the groups."""
    title, detail = diff_text.headline(diff)
    line(console, Text(f"{visible(diff.old)} → {visible(diff.new)}", "dim"))
    line(console, Text.assemble((f"{title}. ", f"bold {OUTCOME_COLOURS[diff.outcome]}"), detail))
    for statement in diff_text.statements(diff):
        line(console, Text(statement))
    print_notices(console, diff.notices)
    for number, cause in enumerate(diff.causes, 1):
        console.line()
        _print_cause(console, number, cause)
    if diff.unexercised:
        console.line()
        line(console, Text(diff_text.unexercised_title(diff), "bold"))
        for change in diff.unexercised:
            stage = (f"  {diff_text.change_label(change)}: ", "dim")
            line(console, Text.assemble(stage, visible(change.readable_summary)))
    if len(diff.groups) > 1 and diff.documents["different"]:
        console.line()
        console.print(_group_table(diff))


def _print_cause(console: Console, number: int, cause: Cause) -> None:
    stage = (f"{number}. {diff_text.stage_title(cause.stage)}: ", "bold")
    line(console, Text.assemble(stage, visible(cause.readable_summary)))
    witness = f"“{visible(shortened(cause.witness))}”" if cause.witness else "the empty text"
    if cause.has_witness:
        line(console, Text.assemble(("   witness     ", "dim"), witness))
    for row, (name, value) in enumerate(diff_text.witness_lines(cause)):
        title = f"   {'' if row else 'witness':<11} "
        line(console, Text.assemble((title, "dim"), f"{visible(name)}: {visible(value)}"))
    for output in diff_text.stage_outputs(cause):
        if output.differs or output.title == "ids":
            _print_output(console, output)
    for row, text in enumerate((cause.template_diff or "").split("\n")[2:]):
        title = f"   {'' if row else 'template':<11} "
        line(
            console, Text.assemble((title, "dim"), (visible(text), _DIFF_COLOURS.get(text[0], "")))
        )
    if cause.documents:
        line(console, Text(f"   {diff_text.corpus_impact(cause)}"))
    for example in cause.examples[:_MOST_GROUPS]:
        place = f"   {visible(example.file)}:{example.line}"
        counts = f" {example.old_tokens:,} → {example.new_tokens:,} "
        start = visible(example.text[:_EXAMPLE_CHARACTERS])
        start += "…" * (len(example.text) > _EXAMPLE_CHARACTERS)
        line(console, Text.assemble((place, "cyan"), (counts, "dim"), start))
    if (rest := len(cause.examples) - _MOST_GROUPS) > 0:
        line(console, Text(f"   … and {rest:,} more; --json lists all"))


def _print_output(console: Console, output: StageOutput) -> None:
    quote = output.title not in ("ids", "pieces")
    old, new = _join_cells(output.old, quote), _join_cells(output.new, quote)
    line(console, Text.assemble((f"   {output.title:<11} old ", "dim"), old))
    line(console, Text.assemble((f"   {'':<11} new ", "dim"), new))


def _join_cells(cells: Sequence[Cell], quote: bool) -> Text:
    return Text(" ").join(cell_text(cell, quote) for cell in cells) or Text("nothing")


def _group_table(diff: Diff) -> Table:
    table = plain_table(left=["group"], right=["documents", "changed", "tokens"])
    for row in diff_text.group_rows(diff, _MOST_GROUPS):
        table.add_row(*(Text(visible(cell)) for cell in row))
    if len(diff.groups) > _MOST_GROUPS:
        table.add_row(f"… and {len(diff.groups) - _MOST_GROUPS:,} more; --json lists all")
    return table
