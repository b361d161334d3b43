"""The sentences that open `stats`: its conclusion, and what was measured."""

from collections.abc import Sequence

from tokviz.analysis.stats.result import CorpusSummary, Record, Stats
from tokviz.render.text.labels import file_size
from tokviz.render.text.stats import labelled_groups
from tokviz.runtime.wording import counted, listing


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
