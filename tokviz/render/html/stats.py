"""Render `Stats`: tables for the Languages page, and the report made of them."""

from collections.abc import Sequence
from itertools import combinations

from markupsafe import Markup

from tokviz.analysis.stats.result import CELL_METRICS, Stats
from tokviz.render.html import fragments, page
from tokviz.render.html.templating import render
from tokviz.render.text import stats as stats_text
from tokviz.render.text.stats import Grid
from tokviz.render.text.stats_summary import conclusion, corpus_description

_MOST_PAIRS = 6


def report(stats: Stats) -> str:
    """Return the page of `tokviz stats --html`: the conclusion, the main metric, and the rest."""
    main_metric = stats_text.default_metric(stats)
    other_metrics = [key for key in CELL_METRICS if key != main_metric]
    if not stats.reference:
        other_metrics.remove("premium")
    pairs = list(combinations(stats_text.tokenizer_names(stats), 2))
    more_pairs = fragments.more(len(pairs) - _MOST_PAIRS, "The JSON has every pair's ratios.")
    parts = [
        summary(stats),
        fragments.notices([*stats.notices, *stats_text.lossy_legend(stats)]),
        _heat_table(stats, main_metric),
        grid_html(stats_text.lengths(stats)),
        grid_html(stats_text.by_tokenizer(stats)),
        grid_html(stats_text.by_condition(stats)),
        grid_html(stats_text.ratios(stats, pairs[:_MOST_PAIRS])) + more_pairs,
        *(_heat_table(stats, key) for key in other_metrics),
    ]
    return page.document("Cost per language", [render("stats.html", "blocks", parts=parts)])


def summary(stats: Stats) -> Markup:
    """Render the conclusion, and under it what was measured."""
    corpus = corpus_description(stats.corpus)
    return render("stats.html", "summary", conclusion=conclusion(stats), corpus=corpus)


def heading(title: str, about: str) -> Markup:
    """Render the title of a table or a chart, with a sentence on what it shows."""
    return render("stats.html", "heading", title=title, about=about)


def grid_html(grid: Grid, shades: Sequence[Sequence[float]] = ()) -> Markup:
    """Render a grid under its heading, or nothing if it has no rows."""
    table = fragments.table(grid.headings, grid.rows, shades)
    return render("stats.html", "grid", title=grid.title, about=grid.about, table=table)


def _heat_table(stats: Stats, key: str) -> Markup:
    """Render one metric by group and tokenizer. Each cell but a lossy one is tinted by value."""
    grid = stats_text.by_group(stats, key)
    values = {
        (row["group"], row["tokenizer"]): row[key] or 0 for row in stats.rows if not row["lossy"]
    }
    highest = max(values.values(), default=0) or 1
    tokenizers = grid.headings[1:]
    shades = []
    for group in stats_text.labelled_groups(stats):
        row_shades = [values.get((group, name), 0) / highest for name in tokenizers]
        shades.append([0, *row_shades])  # The first column holds the group's name.
    return grid_html(grid, shades)
