"""Print `Stats`, for `tokviz stats`."""

from rich.console import Console
from rich.text import Text

from tokviz.analysis.stats.result import Stats
from tokviz.render.terminal.common import line, plain_table, print_notices
from tokviz.render.text import stats as stats_text
from tokviz.render.text.labels import visible
from tokviz.render.text.stats import Grid
from tokviz.render.text.stats_summary import conclusion, corpus_description


def print_stats(console: Console, stats: Stats) -> None:
    """Print the conclusion, two metrics by group, and the summaries. The rest would not fit."""
    line(console, Text(visible(conclusion(stats)), "bold"))
    line(console, Text(visible(corpus_description(stats.corpus))))
    print_notices(console, stats.notices)
    console.line()
    grids = [
        stats_text.by_group(stats, stats_text.default_metric(stats)),
        stats_text.by_group(stats, "premium" if stats.reference else "tokens"),
        stats_text.by_condition(stats),
        stats_text.lengths(stats),
        stats_text.by_tokenizer(stats),
    ]
    for grid in grids:
        if grid.rows:
            _print_grid(console, grid)
    closing = [*stats_text.lossy_legend(stats), "--json and --csv have every metric."]
    line(console, Text(" ".join(closing), "dim"))


def _print_grid(console: Console, grid: Grid) -> None:
    line(console, Text.assemble((f"{grid.title}. ", "bold"), (visible(grid.about), "dim")))
    table = plain_table(left=grid.headings[:1], right=grid.headings[1:])
    for row in grid.rows:
        table.add_row(*map(_cell, row))
    console.print(table)
    console.line()


def _cell(text: str) -> Text:
    return Text(visible(text), "red" if stats_text.LOSSY_MARK in text else "")
