"""Compute the records of the result from a corpus's totals. `result.py` defines each figure."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from tokviz.analysis.stats import formulas
from tokviz.analysis.stats.result import PERCENTILES, Record
from tokviz.analysis.stats.totals import KEPT_LENGTHS, TOKEN_TRAITS, GroupTotals, TokenTotals
from tokviz.loading.handle import TokenizerHandle

_LOSSY_SHARE = 0.1
"""A tokenizer that loses more of a group's bytes than this has too few tokens to compare."""
_PLOTTED_RANKS = 80


def group_rows(
    handles: Sequence[TokenizerHandle],
    groups: dict[str, GroupTotals],
    reference: GroupTotals | None,
) -> list[Record]:
    """Return a row for each tokenizer and group.

    In each group, the `best` rows have the fewest tokens among those that are not lossy.
    """
    rows = [
        {"tokenizer": handle.name, "group": name, **_group_figures(group, place, reference)}
        for place, handle in enumerate(handles)
        for name, group in groups.items()
    ]
    for name in groups:
        eligible = [row for row in rows if row["group"] == name and not row["lossy"]]
        fewest = min((row["tokens"] for row in eligible), default=None)
        for row in eligible:
            row["best"] = row["tokens"] == fewest
    return rows


def _group_figures(group: GroupTotals, place: int, reference: GroupTotals | None) -> Record:
    """Return the figures of one group in the tokenizer at this place."""
    text = group.text
    totals = group.by_tokenizer[place]
    tokens = totals.counts["tokens"]
    has_spaces = text["unspaced_letters"] <= text["letters"] / 2
    reference_tokens = reference.by_tokenizer[place].counts["tokens"] if reference else 0
    return {
        "documents": text["documents"],
        "bytes": text["bytes"],
        "characters": text["characters"],
        "words": text["words"],
        "tokens": tokens,
        "bytes_per_token": _ratio(text["bytes"], tokens),
        "tokens_per_character": _ratio(tokens, text["characters"]),
        "tokens_per_sentence": _ratio(tokens, text["documents"]),
        "fertility": _ratio(tokens, text["words"]) if has_spaces else None,
        "premium": _ratio(tokens, reference_tokens),
        **{f"{trait}_rate": totals.counts[trait] / max(tokens, 1) for trait in TOKEN_TRAITS},
        "distinct_ids": len(totals.ids),
        "bytes_lost": totals.counts["bytes_lost"],
        "lossy": totals.counts["bytes_lost"] > _LOSSY_SHARE * text["bytes"],
        "best": False,
        **_length_percentiles(totals),
    }


def _length_percentiles(totals: TokenTotals) -> Record:
    return {
        key: formulas.percentile(totals.documents_by_length, percent)
        for key, percent in PERCENTILES.items()
    }


def tokenizer_row(
    handle: TokenizerHandle, totals: TokenTotals, rows: Sequence[Record], parallel: bool
) -> Record:
    """Return a tokenizer's figures over the whole corpus, from its totals and the group rows."""
    info = handle.info
    its_rows = [row for row in rows if row["tokenizer"] == handle.name]
    costs = np.array([row["tokens_per_sentence"] for row in its_rows], np.float64)
    return {
        "tokenizer": handle.name,
        "flavor": info.flavor,
        "condition": info.condition,
        "vocab_size": info.vocab_size,
        "gini": formulas.gini(costs) if parallel else None,
        "renyi_efficiency": formulas.renyi_efficiency(totals.uses, len(totals.ids)),
        "renyi_v": "ids seen",
        "renyi_efficiency_over_vocabulary": formulas.renyi_efficiency(totals.uses, info.vocab_size),
        "vocab_utilisation": _ratio(len(totals.ids), info.vocab_size),
        "serialized_size": handle.size if handle.file else None,
        "lossy": any(row["lossy"] for row in its_rows),
        "tokens": totals.counts["tokens"],
        **_length_percentiles(totals),
    }


def token_ratios(
    handles: Sequence[TokenizerHandle],
    groups: dict[str, GroupTotals],
    rows: Sequence[Record],
    parallel: bool,
) -> Iterator[Record]:
    """Yield the ratio of tokens for each two tokenizers in each group.

    It has an interval if the groups are parallel, and short enough that every line's count is kept.
    """
    lossy = {(row["tokenizer"], row["group"]) for row in rows if row["lossy"]}
    resamples = _bootstrap(groups) if parallel and len(handles) > 1 else None
    for first, second in combinations(range(len(handles)), 2):
        numerator, denominator = handles[first].name, handles[second].name
        for place, (name, group) in enumerate(groups.items()):
            tokens = [totals.counts["tokens"] for totals in group.by_tokenizer]
            interval = None
            if resamples is not None:
                resampled = resamples[:, place]
                interval = formulas.ratio_interval(resampled[:, first], resampled[:, second])
            yield {
                "numerator": numerator,
                "denominator": denominator,
                "group": name,
                "ratio": _ratio(tokens[first], tokens[second]),
                "interval": interval,
                "lossy": (numerator, name) in lossy or (denominator, name) in lossy,
            }


def _bootstrap(groups: dict[str, GroupTotals]) -> NDArray[np.float64] | None:
    """Return the token totals of parallel groups by resample, group and tokenizer, if possible."""
    any_group = next(iter(groups.values()))
    if not 1 < any_group.text["documents"] <= KEPT_LENGTHS:
        return None
    columns = [totals.lengths for group in groups.values() for totals in group.by_tokenizer]
    resamples = formulas.resampled_totals(np.column_stack(columns))
    return resamples.reshape(-1, len(groups), len(any_group.by_tokenizer))


def rank_frequencies(handle: TokenizerHandle, totals: TokenTotals) -> Iterator[Record]:
    """Yield the share of tokens of the nth most frequent id, at ranks spaced for a log axis."""
    if not len(totals.uses):
        return
    shares = np.sort(totals.uses)[::-1] / totals.uses.sum()
    ranks = np.unique(np.geomspace(1, len(shares), _PLOTTED_RANKS).astype(int))
    for rank in ranks.tolist():
        yield {"tokenizer": handle.name, "rank": rank, "share": float(shares[rank - 1])}


def _ratio(numerator: int, denominator: int) -> float | None:
    return numerator / denominator if denominator else None
