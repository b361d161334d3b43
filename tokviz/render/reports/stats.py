"""The report of `stats`."""

from collections.abc import Sequence
from itertools import combinations

from tokviz.analysis.stats.result import CELL_METRICS, CorpusSummary, Record, Stats
from tokviz.render.blocks import Block, Paragraph, Report, Section, notes
from tokviz.render.text import stats as tables
from tokviz.render.text.labels import file_size
from tokviz.render.text.stats import labelled_groups
from tokviz.runtime.wording import counted, listing

_MOST_PAIRS = 6


def report(stats: Stats) -> Report:
    """Return the conclusion, two metrics by group and the summaries, and in HTML every metric."""
    shown = [tables.default_metric(stats), "premium" if stats.reference else "tokens"]
    others = [key for key in CELL_METRICS if key not in (*shown, "premium")]
    pairs = [*combinations(tables.tokenizer_names(stats), 2)]
    rest: list[Block] = [tables.ratios(stats, pairs[:_MOST_PAIRS])]
    if len(pairs) > _MOST_PAIRS:
        more = f"… and {len(pairs) - _MOST_PAIRS:,} more. The JSON has every pair's ratios."
        rest.append(Paragraph(more, "small"))
    closing = " ".join([*tables.lossy_legend(stats), "The JSON and the CSV have every metric."])
    blocks = [
        *summary(stats),
        *notes(stats.notices),
        *(tables.by_group(stats, key) for key in shown),
        tables.by_condition(stats),
        tables.lengths(stats),
        tables.by_tokenizer(stats),
        Paragraph(closing, "small"),
        Section([*rest, *(tables.by_group(stats, key) for key in others)], optional=True),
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
