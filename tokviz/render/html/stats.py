"""`stats` in a terminal, as CSV and as a page."""

import csv
import io
from itertools import combinations

from rich.console import Console
from rich.text import Text

from tokviz.analysis.stats.result import CELL_METRICS, Stats
from tokviz.render.html import page
from tokviz.render.terminal.tokens import line, plain_table, print_notices
from tokviz.render.text import stats as tables
from tokviz.render.text.labels import escape, spreadsheet_safe, visible
from tokviz.render.text.stats import Grid

_MOST_PAIRS = 6


def print_stats(console: Console, stats: Stats) -> None:
    print_notices(console, stats.notices)
    keys = [tables.default_metric(stats), "premium" if stats.reference else "tokens"]
    grids = [tables.by_group(stats, key) for key in keys]
    for grid in filter(
        lambda g: g.rows, [*grids, tables.by_condition(stats), tables.by_tokenizer(stats)]
    ):
        line(console, Text.assemble((f"{grid.title}. ", "bold"), (visible(grid.about), "dim")))
        table = plain_table([], [])
        for number, heading in enumerate(grid.headings):
            table.add_column(
                Text(visible(heading)), justify="right" if number else "left", overflow="fold"
            )
        for row in grid.rows:
            table.add_row(
                *(Text(visible(cell), "red" * (tables.LOSSY_MARK in cell)) for cell in row)
            )
        console.print(table)
        console.line()
    line(console, Text(f"{tables.MARKS} --json, --csv and --html have every metric.", "dim"))


def to_csv(stats: Stats) -> str:
    out = io.StringIO()
    writer = csv.DictWriter(out, [*stats.rows[0]])
    writer.writeheader()
    writer.writerows(
        row | {key: spreadsheet_safe(row[key]) for key in ("tokenizer", "group")}
        for row in stats.rows
    )
    text = out.getvalue()
    return text if text.isascii() else "\ufeff" + text  # A spreadsheet needs it to know UTF-8.


def report(stats: Stats) -> str:
    first = tables.default_metric(stats)
    keys = [
        key for key in dict.fromkeys([first, *CELL_METRICS]) if key != "premium" or stats.reference
    ]
    pairs = [*combinations(tables.arranged(stats), 2)][:_MOST_PAIRS]
    grids = [tables.by_tokenizer(stats), tables.by_condition(stats), tables.ratios(stats, pairs)]
    maps = [heat_table(stats, key) for key in keys]
    body = [
        page.notices([*stats.notices, tables.MARKS]),
        maps[0],
        *map(grid_html, grids),
        *maps[1:],
    ]
    return page.document("Cost per language", [f"<div>{part}</div>" for part in body if part])


def grid_html(grid: Grid, table: str | None = None) -> str:
    table = table or page.table(grid.headings, grid.rows)
    return table and page.titled(grid.title, f'<p class="tv-about">{escape(grid.about)}</p>{table}')


def heat_table(stats: Stats, key: str) -> str:
    grid = tables.by_group(stats, key)
    values = {
        (row["group"], row["tokenizer"]): row[key] or 0 for row in stats.rows if not row["lossy"]
    }
    top = max(values.values(), default=0) or 1
    shades = [
        [0, *(values.get((row[0], name), 0) / top for name in grid.headings[1:])]
        for row in grid.rows
    ]
    return grid_html(grid, page.table(grid.headings, grid.rows, shades))
