"""`stats` as grids of text, for the terminal and for HTML alike."""

from collections.abc import Sequence
from typing import NamedTuple

from tokviz.analysis.stats.result import (
    CELL_METRICS,
    LOSSY,
    RATIO,
    TOKENIZER_METRICS,
    Metric,
    Record,
    Stats,
)
from tokviz.render.text.languages import group_labels

LOSSY_MARK, BEST_MARK = "⚠", "★"
MARKS = f"{BEST_MARK} The fewest tokens. {LOSSY_MARK} {LOSSY}"


class Grid(NamedTuple):
    title: str
    about: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def default_metric(stats: Stats) -> str:
    return "tokens_per_sentence" if stats.reference else "bytes_per_token"


def arranged(stats: Stats) -> list[str]:
    """Order the tokenizers' names, flavor directories by flavor and then by condition."""
    order = sorted(
        stats.tokenizers, key=lambda record: (record["flavor"] or "~", record["condition"] or "")
    )
    return [record["tokenizer"] for record in order]


def labelled_groups(stats: Stats) -> dict[str, str]:
    """Return each group with its label, in the order of a grid's rows."""
    return group_labels(row["group"] for row in stats.rows)


def figure(value: float | None, metric: Metric) -> str:
    return "–" if value is None else format(value, metric.format)


def marked(row: Record, key: str, several: bool) -> str:
    mark = LOSSY_MARK if row["lossy"] else BEST_MARK if row["best"] and several else ""
    return f"{mark} {figure(row[key], CELL_METRICS[key])}".strip()


def by_group(stats: Stats, key: str) -> Grid:
    names, metric = arranged(stats), CELL_METRICS[key]
    cells = {
        (row["group"], row["tokenizer"]): marked(row, key, len(names) > 1) for row in stats.rows
    }
    labels = labelled_groups(stats)
    rows = [[label, *(cells[group, name] for name in names)] for group, label in labels.items()]
    about = metric.definition
    if key == "premium" and stats.reference:
        about += f" The reference is {labels[stats.reference]}."
    return Grid(metric.title, about, ["group", *names], rows)


def by_tokenizer(stats: Stats) -> Grid:
    rows = [
        [
            f"{record['tokenizer']} {LOSSY_MARK * record['lossy']}".strip(),
            *(figure(record[key], metric) for key, metric in TOKENIZER_METRICS.items()),
        ]
        for record in stats.tokenizers
    ]
    metrics = TOKENIZER_METRICS.values()
    about = " ".join(f"{metric.title}: {metric.definition}" for metric in metrics)
    return Grid("By tokenizer", about, ["tokenizer", *(metric.title for metric in metrics)], rows)


def ratios(stats: Stats, pairs: Sequence[tuple[str, str]], title: str = "Ratios") -> Grid:
    cells = {}
    for record in stats.ratios:
        a, b, group = record["numerator"], record["denominator"], record["group"]
        cells[a, b, group], cells[b, a, group] = _ratio(record, 1), _ratio(record, -1)
    labels = labelled_groups(stats)
    rows = [[label, *(cells[a, b, group] for a, b in pairs)] for group, label in labels.items()]
    return Grid(title, RATIO, ["group", *(f"{a} / {b}" for a, b in pairs)], rows if pairs else [])


def by_condition(stats: Stats) -> Grid:
    """Compare each flavor's conditions with each other."""
    flavors = sorted(
        (record for record in stats.tokenizers if record["flavor"]),
        key=lambda record: record["flavor"],
    )
    pairs = [
        (a["tokenizer"], b["tokenizer"])
        for a in flavors
        for b in flavors
        if a["flavor"] == b["flavor"] and (a["condition"] or "") > (b["condition"] or "")
    ]
    return ratios(stats, pairs, "Flavor by condition")


def _ratio(record: Record, power: int) -> str:
    if not record["ratio"]:
        return "–"
    bounds = sorted(bound**power for bound in record["interval"] or () if bound)
    interval = f" ({bounds[0]:.3f}–{bounds[1]:.3f})" if len(bounds) == 2 else ""
    return f"{LOSSY_MARK * record['lossy']} {record['ratio'] ** power:.3f}{interval}".strip()
