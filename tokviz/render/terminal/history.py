"""Print a `History`, for `tokviz history`."""

from rich.console import Console
from rich.text import Text

from tokviz.analysis.history.result import History
from tokviz.render.terminal.common import line, print_notices
from tokviz.render.terminal.diff import OUTCOME_COLOURS, print_diff
from tokviz.render.text import diff as diff_text
from tokviz.render.text import history as history_text
from tokviz.render.text.labels import visible


def print_history(console: Console, history: History) -> None:
    """Print the headline, the timeline, and then each change as `diff` does."""
    outcome, title, detail = history_text.headline(history)
    line(
        console, Text.assemble((f"{title}. ", f"bold {OUTCOME_COLOURS[outcome]}"), visible(detail))
    )
    print_notices(console, history.notices)
    console.line()
    for period in history.periods:
        if change := period[0].change:
            style = OUTCOME_COLOURS[change.outcome]
            title, detail = diff_text.headline(change)
            line(console, Text.assemble(("│  ", "dim"), (f"{title}. ", style), detail))
        names, about = history_text.period_title(period)
        mark = ("✗  ", "red") if period[0].error else "●  "
        line(console, Text.assemble(mark, (visible(names), "bold"), (f"  {visible(about)}", "dim")))
    for change in history.changes:
        console.line()
        print_diff(console, change)
