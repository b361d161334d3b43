"""Count a corpus in each tokenizer, group by group, and assemble the result."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from tokviz.analysis.stats import figures
from tokviz.analysis.stats.counting import count_batch, token_counter
from tokviz.analysis.stats.notices import caveats
from tokviz.analysis.stats.result import CorpusSummary, Record, Stats
from tokviz.analysis.stats.totals import GroupTotals, TokenTotals
from tokviz.corpus.batch import Batch
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.formats.corpus_encoding.encoder import forget_encoders
from tokviz.loading.handle import TokenizerHandle
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing

_ENGLISH = re.compile(r"(en|eng|english)([_-].*)?", re.IGNORECASE)


def stats(
    handles: Sequence[TokenizerHandle],
    corpus: Corpus,
    reference: str | None = None,
    via: str | None = None,
) -> Stats:
    """Measure what each group of a corpus costs in each tokenizer.

    Several groups with the same number of documents are taken to be parallel: translations of each
    other, line by line. Only then are they compared with the `reference` group.
    `via` is a command that gives the same ids faster; `{}` in it stands for the tokenizer.
    """
    groups, summary = _count_corpus(handles, corpus, via)
    reference = _choose_reference(groups, reference)
    document_counts = {group.text["documents"] for group in groups.values()}
    parallel = len(groups) > 1 and len(document_counts) == 1
    reference_group = groups[reference] if parallel else None
    rows = figures.group_rows(handles, groups, reference_group)
    tokenizers = []
    frequencies: list[Record] = []
    for place, handle in enumerate(handles):
        whole_corpus = TokenTotals()
        for group in groups.values():
            whole_corpus.add(group.by_tokenizer[place])
        tokenizers.append(figures.tokenizer_row(handle, whole_corpus, rows, parallel))
        frequencies += figures.rank_frequencies(handle, whole_corpus)
    costliest = {
        (handle.name, name): [text for _, text in totals.costliest]
        for name, group in groups.items()
        for handle, totals in zip(handles, group.by_tokenizer, strict=True)
    }
    return Stats(
        rows=rows,
        tokenizers=tokenizers,
        ratios=list(figures.token_ratios(handles, groups, rows, parallel)),
        reference=reference if parallel else None,
        notices=[*corpus.notices, *caveats(handles, groups, reference_group)],
        corpus=summary,
        frequencies=frequencies,
        costliest=costliest,
    )


def _count_corpus(
    handles: Sequence[TokenizerHandle], corpus: Corpus, via: str | None
) -> tuple[dict[str, GroupTotals], CorpusSummary]:
    """Count every batch, and add the totals up by group."""
    groups: dict[str, GroupTotals] = {}
    is_plain_text: dict[str, bool] = {}

    def batches() -> Iterator[Batch]:
        for batch in corpus.batches():
            is_plain_text[batch.file] = batch.is_plain_text
            yield batch

    job = partial(count_batch, handles, via, corpus.size())
    try:
        for batch_groups in map_batches(job, batches(), handles, corpus.scheduler):
            for name, totals in batch_groups.items():
                if name in groups:
                    groups[name].add(totals)
                else:
                    groups[name] = totals
            if len(groups) > limits.GROUPS:
                raise TokvizError(
                    f"The corpus has over {limits.GROUPS:,} groups. Group it by another field."
                )
    finally:
        token_counter.cache_clear()
        forget_encoders()
    # The folder of an upload has no name that the user knows, so its files stand for it.
    named = [corpus.name_of(path) for path in corpus.paths if path != corpus.named_from]
    return groups, CorpusSummary(
        paths=list(dict.fromkeys(named or is_plain_text)),
        documents=sum(group.text["documents"] for group in groups.values()),
        bytes=sum(group.text["bytes"] for group in groups.values()),
        groups=len(groups),
        files=len(is_plain_text),
        plain_text_files=sum(is_plain_text.values()),
    )


def _choose_reference(groups: dict[str, GroupTotals], wanted: str | None) -> str:
    """Return the wanted group's name, in any case. The default is English, or else the first."""
    names = list(groups)
    if wanted is None:
        return next((name for name in names if _ENGLISH.fullmatch(name)), names[0])
    if wanted in groups:
        return wanted
    matches = [name for name in names if name.casefold() == wanted.casefold()]
    if len(matches) != 1:
        raise TokvizError(f"No group {wanted!r} for a reference. There are {listing(names, 12)}.")
    return matches[0]
