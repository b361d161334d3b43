"""Say where the figures could mislead."""

from collections.abc import Iterator, Sequence

import numpy as np

from tokviz.analysis.stats.totals import GroupTotals
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.text import Ints
from tokviz.runtime.notices import Notice
from tokviz.runtime.resources import DEMOS
from tokviz.runtime.wording import listing

_MIN_CORRELATION = 0.15
"""A long sentence has a long translation, so parallel lines correlate more than this."""
_MIN_LINES_FOR_CORRELATION = 300


def caveats(
    handles: Sequence[TokenizerHandle],
    groups: dict[str, GroupTotals],
    reference: GroupTotals | None,
) -> Iterator[Notice]:
    """Yield the tokenizers' notices, and then doubts about the corpus.

    `reference` is None unless the groups are taken to be parallel.
    """
    for handle in handles:
        yield from handle.named(handle.info.notices)
    yield from _measured_on_training_text(handles, groups)
    if reference is not None:
        yield from _doubtful_translations(groups, reference)
    elif len(groups) > 1:
        yield _unequal_sizes(groups)


def _measured_on_training_text(
    handles: Sequence[TokenizerHandle], groups: dict[str, GroupTotals]
) -> Iterator[Notice]:
    demos = [
        handle.name
        for handle in handles
        if handle.file and handle.file.absolute().is_relative_to(DEMOS)
    ]
    if demos and any(group.text["sample_lines"] for group in groups.values()):
        yield Notice(
            "training-text",
            f"The sample texts are the training text of {listing(demos, 6)}, so these figures "
            "flatter. Measure on other text.",
        )


def _unequal_sizes(groups: dict[str, GroupTotals]) -> Notice:
    """Name the first group of each size, in the order of the last group of that size."""
    name_by_size = {group.text["documents"]: name for name, group in reversed(groups.items())}
    sizes = listing([f"{name} has {size:,}" for size, name in reversed(name_by_size.items())])
    return Notice(
        "not-parallel",
        f"The groups differ in their number of documents ({sizes}), so they are not parallel.",
    )


def _doubtful_translations(
    groups: dict[str, GroupTotals], reference: GroupTotals
) -> Iterator[Notice]:
    doubtful = [name for name, group in groups.items() if not _may_translate(group, reference)]
    if doubtful:
        yield Notice(
            "doubtful-translation",
            f"The lines of {listing(doubtful)} do not vary in length with the reference's. "
            "If they are not its translations, premiums and Gini mean nothing.",
        )


def _may_translate(group: GroupTotals, reference: GroupTotals) -> bool:
    """Return whether the lengths of the lines allow it in at least one tokenizer."""
    pairs = zip(group.by_tokenizer, reference.by_tokenizer, strict=True)
    return any(_may_correlate(first.lengths, second.lengths) for first, second in pairs)


def _may_correlate(first: Ints, second: Ints) -> bool:
    can_tell = len(first) >= _MIN_LINES_FOR_CORRELATION and first.std() > 0 and second.std() > 0
    if not can_tell:
        return True
    return float(np.corrcoef(first, second)[0, 1]) >= _MIN_CORRELATION
