"""What a corpus costs in each tokenizer, by group."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from tokviz.analysis.stats import counting, formulas
from tokviz.analysis.stats.counting import KEPT_LINES, Cell, Group
from tokviz.analysis.stats.result import Record, Stats
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import TokenizerHandle
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import DEMOS
from tokviz.runtime.wording import listing

_LOSSY_SHARE = 0.1
_ENGLISH = re.compile(r"(en|eng|english)([_-].*)?", re.IGNORECASE)


def stats(
    handles: Sequence[TokenizerHandle],
    corpus: Corpus,
    reference: str | None = None,
    via: str | None = None,
) -> Stats:
    """`via` is a command that gives the same ids faster; `{}` in it stands for the tokenizer."""
    groups = _count(handles, corpus, via)
    reference = _reference(groups, reference)
    parallel = (
        len(groups) > 1 and len({group.counts["documents"] for group in groups.values()}) == 1
    )
    base = groups[reference] if parallel else None
    rows = [
        _row(handle, name, group, number, base)
        for number, handle in enumerate(handles)
        for name, group in groups.items()
    ]
    for name in groups:
        fair = [row for row in rows if row["group"] == name and not row["lossy"]]
        fewest = min((row["tokens"] for row in fair), default=None)
        for row in fair:
            row["best"] = row["tokens"] == fewest
    totals = [Cell() for _ in handles]
    for group in groups.values():
        for total, cell in zip(totals, group.cells, strict=True):
            total.add(cell)
    named = [*zip(handles, totals, strict=True)]
    return Stats(
        rows,
        [_tokenizer(handle, total, rows, parallel) for handle, total in named],
        [*_ratios(handles, groups, rows, parallel)],
        reference if parallel else None,
        [*corpus.notices, *_notices(handles, groups, base)],
        [record for handle, total in named for record in _frequencies(handle, total)],
        {
            (handle.name, name): [text for _, text in cell.costliest]
            for name, group in groups.items()
            for handle, cell in zip(handles, group.cells, strict=True)
        },
    )


def _count(handles: Sequence[TokenizerHandle], corpus: Corpus, via: str | None) -> dict[str, Group]:
    groups: dict[str, Group] = {}
    job = partial(counting.count, handles, via)
    try:
        for part in map_batches(job, corpus.batches(), handles, corpus.scheduler):
            for name, group in part.items():
                if groups.setdefault(name, group) is not group:
                    groups[name].add(group)
            if len(groups) > limits.GROUPS:
                raise TokvizError(
                    f"The corpus has over {limits.GROUPS:,} groups. Group it by another field."
                )
    finally:
        counting.forget()  # In this process, it would keep an engine's child alive.
    return groups


def _reference(groups: dict[str, Group], wanted: str | None) -> str:
    if wanted is None:
        return next(filter(_ENGLISH.fullmatch, groups), next(iter(groups)))
    found = [name for name in groups if name == wanted]
    found = found or [name for name in groups if name.casefold() == wanted.casefold()]
    if len(found) != 1:
        raise TokvizError(
            f"No group {wanted!r} for a reference. There are {listing([*groups], 12)}."
        )
    return found[0]


def _row(
    handle: TokenizerHandle, name: str, group: Group, number: int, base: Group | None
) -> Record:
    text, cell = group.counts, group.cells[number]
    tokens = cell.counts["tokens"]
    spaced = 2 * text["unspaced"] <= text["letters"]
    return {
        "tokenizer": handle.name,
        "group": name,
        **{key: text[key] for key in ("documents", "bytes", "characters", "words")},
        "tokens": tokens,
        "bytes_per_token": _over(text["bytes"], tokens),
        "tokens_per_character": _over(tokens, text["characters"]),
        "tokens_per_sentence": _over(tokens, text["documents"]),
        "fertility": _over(tokens, text["words"]) if spaced else None,
        "premium": _over(tokens, base.cells[number].counts["tokens"]) if base else None,
        **{
            f"{trait}_rate": cell.counts[trait] / max(tokens, 1)
            for trait in ("unknown", "byte_fallback", "byte_piece", "single_character")
        },
        "distinct_ids": len(cell.ids),
        "bytes_lost": cell.counts["bytes_lost"],
        "lossy": cell.counts["bytes_lost"] > _LOSSY_SHARE * text["bytes"],
        "best": False,
    }


def _tokenizer(
    handle: TokenizerHandle, total: Cell, rows: Sequence[Record], parallel: bool
) -> Record:
    info, own = handle.info, [row for row in rows if row["tokenizer"] == handle.name]
    costs = np.array([row["tokens_per_sentence"] for row in own], np.float64)
    return {
        "tokenizer": handle.name,
        "flavor": info.flavor,
        "condition": info.condition,
        "vocab_size": info.vocab_size,
        "gini": formulas.gini(costs) if parallel else None,
        "renyi_efficiency": formulas.renyi_efficiency(total.uses, len(total.ids)),
        "renyi_v": "ids seen",
        "renyi_efficiency_over_vocabulary": formulas.renyi_efficiency(total.uses, info.vocab_size),
        "vocab_utilisation": _over(len(total.ids), info.vocab_size),
        "serialized_size": handle.size if handle.file else None,
        "lossy": any(row["lossy"] for row in own),
    }


def _ratios(
    handles: Sequence[TokenizerHandle],
    groups: dict[str, Group],
    rows: Sequence[Record],
    parallel: bool,
) -> Iterator[Record]:
    lossy = {(row["tokenizer"], row["group"]) for row in rows if row["lossy"]}
    lines = next(iter(groups.values())).counts["documents"]
    draws = None
    if parallel and len(handles) > 1 and 1 < lines <= KEPT_LINES:
        lengths = np.column_stack([cell.lengths for g in groups.values() for cell in g.cells])
        draws = formulas.resampled_totals(lengths).reshape(-1, len(groups), len(handles))
    for (a, first), (b, second) in combinations(enumerate(handles), 2):
        for place, (name, group) in enumerate(groups.items()):
            yield {
                "numerator": first.name,
                "denominator": second.name,
                "group": name,
                "ratio": _over(group.cells[a].counts["tokens"], group.cells[b].counts["tokens"]),
                "interval": None
                if draws is None
                else formulas.interval(*draws[:, place, [a, b]].T),
                "lossy": bool(lossy & {(first.name, name), (second.name, name)}),
            }


def _notices(
    handles: Sequence[TokenizerHandle], groups: dict[str, Group], base: Group | None
) -> Iterator[str]:
    for handle in handles:
        yield from (f"{handle.name}: {notice}" for notice in handle.info.notices)
    demos = [s.name for s in handles if s.file and s.file.absolute().is_relative_to(DEMOS)]
    if demos and any(group.counts["samples"] for group in groups.values()):
        yield (
            f"The sample texts are the training text of {listing(demos, 6)}, so these figures "
            "flatter. Measure on other text."
        )
    if base is None and len(groups) > 1:
        sizes = {group.counts["documents"]: name for name, group in reversed(groups.items())}
        some = listing([f"{name} has {size:,}" for size, name in reversed(sizes.items())])
        yield f"The groups differ in their number of documents ({some}), so they are not parallel."
    if base and (strays := [name for name, group in groups.items() if _unrelated(group, base)]):
        yield (
            f"The lines of {listing(strays)} do not vary in length with the reference's. "
            "If they are not its translations, premiums and Gini mean nothing."
        )


def _unrelated(group: Group, base: Group) -> bool:
    def correlation(a: Cell, b: Cell) -> float:
        varied = len(a.lengths) >= 300 and a.lengths.std() and b.lengths.std()
        return float(np.corrcoef(a.lengths, b.lengths)[0, 1]) if varied else 1

    return max(map(correlation, group.cells, base.cells)) < 0.15


def _frequencies(handle: TokenizerHandle, total: Cell) -> Iterator[Record]:
    shares = np.sort(total.uses)[::-1] / max(total.uses.sum(), 1)
    for rank in np.unique(np.geomspace(1, len(shares), 80).astype(int)) if len(shares) else ():
        yield {"tokenizer": handle.name, "rank": int(rank), "share": float(shares[rank - 1])}


def _over(numerator: int, denominator: int) -> float | None:
    return numerator / denominator if denominator else None
