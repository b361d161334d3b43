"""The report of `stats`, and its tables, which the app draws one by one."""

from collections.abc import Sequence
from itertools import combinations

from tokviz.analysis.stats.result import (
    CELL_METRICS,
    LOSSY,
    PERCENTILES,
    RATIO,
    TOKENIZER_METRICS,
    CorpusSummary,
    Metric,
    Record,
    Stats,
)
from tokviz.render.blocks import Block, Paragraph, Report, Section, Table, notes
from tokviz.render.text.labels import file_size
from tokviz.render.text.languages import group_labels
from tokviz.runtime.wording import counted, listing

LOSSY_MARK, BEST_MARK = "⚠", "★"
_MOST_PAIRS = 6


def report(stats: Stats) -> Report:
    """Return the conclusion, two metrics by group and the summaries, and in HTML every metric."""
    shown = [default_metric(stats), "premium" if stats.reference else "tokens"]
    others = [key for key in CELL_METRICS if key not in (*shown, "premium")]
    pairs = [*combinations(tokenizer_names(stats), 2)]
    rest: list[Block] = [ratios(stats, pairs[:_MOST_PAIRS])]
    if len(pairs) > _MOST_PAIRS:
        more = f"… and {len(pairs) - _MOST_PAIRS:,} more. The JSON has every pair's ratios."
        rest.append(Paragraph(more, "small"))
    closing = " ".join([*lossy_legend(stats), "The JSON and the CSV have every metric."])
    blocks = [
        *summary(stats),
        *notes(stats.notices),
        *(by_group(stats, key) for key in shown),
        by_condition(stats),
        lengths(stats),
        by_tokenizer(stats),
        Paragraph(closing, "small"),
        Section([*rest, *(by_group(stats, key) for key in others)], optional=True),
    ]
    return Report("Cost per language", blocks)


def summary(stats: Stats) -> list[Block]:
    return [
        Paragraph(conclusion(stats), "strong"),
        Paragraph(corpus_description(stats.corpus), "small"),
    ]


def conclusion(stats: Stats) -> str:
    """Say which tokenizer needs the fewest tokens, and which group pays most in it.

    A lossy tokenizer never wins, since text that is lost costs few tokens or none.
    """
    lossy = [record["tokenizer"] for record in stats.tokenizers if record["lossy"]]
    fair = sorted((r for r in stats.tokenizers if not r["lossy"]), key=lambda r: r["tokens"])
    sentences = []
    if fair:
        sentences += [_fewest(fair, bool(lossy)), _highest_premium(stats, fair[0]["tokenizer"])]
    if lossy:
        where = " in at least one group" if stats.corpus.groups > 1 else ""
        verb, outcome = "loses", "its count flatters"
        if len(lossy) > 1:
            verb, outcome = "lose", "their counts flatter"
        sentences.append(f"{listing(lossy)} {verb} over 10% of the text{where}, so {outcome}.")
    return " ".join(filter(None, sentences))


def _fewest(ranked: Sequence[Record], others_are_lossy: bool) -> str:
    """Name the first of the tokenizers that are not lossy, and its lead over the second."""
    name, tokens = ranked[0]["tokenizer"], ranked[0]["tokens"]
    if len(ranked) == 1:
        return f"{name} needs {counted(tokens, 'token')}."
    among = " among those that are not lossy" if others_are_lossy else ""
    tied = [record["tokenizer"] for record in ranked if record["tokens"] == tokens]
    if len(tied) > 1:
        return f"{listing(tied)} tie for the fewest tokens{among}: {tokens:,}."
    second = ranked[1]
    saved = second["tokens"] - tokens
    share = saved / second["tokens"]
    lead = f"{share:.1%}" if 0.001 <= share <= 0.999 else f"{saved:,}"
    return (
        f"{name} needs the fewest tokens{among}: {tokens:,}, "
        f"which is {lead} fewer than {second['tokenizer']}."
    )


def _highest_premium(stats: Stats, name: str) -> str:
    """Name the groups that cost most in one tokenizer, or return nothing without premiums."""
    premiums = {row["group"]: row["premium"] for row in stats.rows if row["tokenizer"] == name}
    if stats.reference is None or None in premiums.values():
        return ""
    labels, highest = labelled_groups(stats), max(premiums.values())
    reference = labels[stats.reference]
    if highest == 1:
        return f"In {name}, no group needs more tokens than {reference}."
    groups = listing([labels[group] for group, premium in premiums.items() if premium == highest])
    return f"In {name}, the highest premium over {reference} is {highest:.2f}, for {groups}."


def corpus_description(corpus: CorpusSummary) -> str:
    """Name the corpus and its size, and say where line ends were left out."""
    groups = f" in {corpus.groups:,} groups" if corpus.groups > 1 else ""
    size = f"{counted(corpus.documents, 'document')}{groups}, {file_size(corpus.bytes)} of text"
    described = f"Corpus: {listing(corpus.paths)} ({size})."
    if not corpus.plain_text_files:
        return described
    lead = "Each" if corpus.plain_text_files == corpus.files else "In plain text files, each"
    return f"{described} {lead} non-empty line is a document, counted without its line end."


def _table(title: str, about: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    return Table(title, headings, rows, about, numeric=True, whole=True)


def default_metric(stats: Stats) -> str:
    return "tokens_per_sentence" if stats.reference else "bytes_per_token"


def tokenizer_names(stats: Stats) -> list[str]:
    """Return the tokenizers' names, in the order in which the user gave them."""
    return [record["tokenizer"] for record in stats.tokenizers]


def lossy_legend(stats: Stats) -> list[str]:
    """Return the sentence that explains the mark of a lossy cell, if any cell has it."""
    return [f"{LOSSY_MARK} {LOSSY}"] if any(row["lossy"] for row in stats.rows) else []


def labelled_groups(stats: Stats) -> dict[str, str]:
    """Return each group with its label, in the order of a table's rows."""
    return group_labels(row["group"] for row in stats.rows)


def marked_cells(stats: Stats, key: str) -> dict[tuple[str, str], str]:
    """Return one metric's figure with any mark, by group and tokenizer."""
    rows_by_group: dict[str, list[Record]] = {}
    for row in stats.rows:
        rows_by_group.setdefault(row["group"], []).append(row)
    cells = {}
    for group, rows in rows_by_group.items():
        best = _best_value(rows, key)
        for row in rows:
            is_best = best is not None and row[key] == best
            mark = LOSSY_MARK if row["lossy"] else BEST_MARK * is_best
            cells[group, row["tokenizer"]] = (
                f"{mark} {_figure(row[key], CELL_METRICS[key])}".strip()
            )
    return cells


def _best_value(rows: Sequence[Record], key: str) -> float | None:
    """Return the best value among a group's rows that are not lossy. None if all rows tie."""
    best = CELL_METRICS[key].best
    values: list[float] = [row[key] for row in rows if not row["lossy"] and row[key] is not None]
    if best is None or not values or values.count(values[0]) == len(rows):
        return None
    return min(values) if best == "lowest" else max(values)


def by_group(stats: Stats, key: str) -> Table:
    """Tabulate one metric by group and tokenizer. Each cell but a lossy one is tinted by value."""
    names, metric = tokenizer_names(stats), CELL_METRICS[key]
    cells = marked_cells(stats, key)
    labels = labelled_groups(stats)
    rows = [[label, *(cells[group, name] for name in names)] for group, label in labels.items()]
    about = metric.definition
    if key == "premium" and stats.reference:
        about += f" The reference is {labels[stats.reference]}."
    if any(BEST_MARK in cell for cell in cells.values()):
        among = f", among those without {LOSSY_MARK}" if lossy_legend(stats) else ""
        about += f" {BEST_MARK} The {metric.best} in its row{among}."
    values = {(r["group"], r["tokenizer"]): r[key] or 0 for r in stats.rows if not r["lossy"]}
    highest = max(values.values(), default=0) or 1
    shades = [[0, *(values.get((group, name), 0) / highest for name in names)] for group in labels]
    return _table(metric.title, about, ["group", *names], rows)._replace(shades=shades)


def lengths(stats: Stats) -> Table:
    """Tabulate the percentiles of each tokenizer's tokens per document."""
    rows = [
        [_marked_name(record), *(f"{record[key]:,}" for key in PERCENTILES)]
        for record in stats.tokenizers
    ]
    headings = ["tokenizer", *(key.removeprefix("length_") for key in PERCENTILES)]
    return _table(
        "Tokens per document", "Exact percentiles, over the whole corpus.", headings, rows
    )


def _marked_name(record: Record) -> str:
    return f"{record['tokenizer']} {LOSSY_MARK * record['lossy']}".strip()


def by_tokenizer(stats: Stats) -> Table:
    rows = [
        [
            _marked_name(record),
            *(_figure(record[key], metric) for key, metric in TOKENIZER_METRICS.items()),
        ]
        for record in stats.tokenizers
    ]
    metrics = TOKENIZER_METRICS.values()
    about = " ".join(f"{metric.title}: {metric.definition}" for metric in metrics)
    return _table("By tokenizer", about, ["tokenizer", *(metric.title for metric in metrics)], rows)


def ratios(stats: Stats, pairs: Sequence[tuple[str, str]], title: str = "Ratios") -> Table:
    cells = {}
    for record in stats.ratios:
        a, b, group = record["numerator"], record["denominator"], record["group"]
        cells[a, b, group], cells[b, a, group] = _ratio(record, 1), _ratio(record, -1)
    labels = labelled_groups(stats)
    rows = [[label, *(cells[a, b, group] for a, b in pairs)] for group, label in labels.items()]
    return _table(title, RATIO, ["group", *(f"{a} / {b}" for a, b in pairs)], rows if pairs else [])


def by_condition(stats: Stats) -> Table:
    """Compare each flavor's conditions with each other."""
    flavors = [record for record in stats.tokenizers if record["flavor"]]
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


def _figure(value: float | None, metric: Metric) -> str:
    return "–" if value is None else format(value, metric.format)
