"""Audit a shard, a few million ids at a time, with no Python code for each document.

A job checks the documents that start in its part, and follows the last of them to its end.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tokviz.analysis.audit import documents
from tokviz.analysis.audit.id_table import END, SEPARATOR, id_table
from tokviz.analysis.audit.origin import SAMPLE_TOKENS
from tokviz.analysis.audit.search import sparse_nonzero
from tokviz.analysis.audit.tally import Tally
from tokviz.analysis.audit.training import Training
from tokviz.corpus.shards import Shard
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.text import Ints

PART_TOKENS = 8_000_000

_SAMPLES = 60
_LOOK_AHEAD = 200_000


class Splitting(NamedTuple):
    """How a shard falls into documents."""

    delimiter: int | None = None
    """The id at which a shard without an index is split."""
    comes_first: bool = False
    """Whether that id starts a document, and does not end one."""
    should_end: bool = True


class Part(NamedTuple):
    first: int
    stop: int
    edges: Ints | None
    """With an index: the start of each document that starts in the part, and the last one's end."""
    size: int
    """Decides the job's time limit. Its last document can reach to the end of the shard."""


def parts(shard: Shard) -> Iterator[Part]:
    for first in range(0, shard.count, PART_TOKENS):
        stop, edges = min(first + PART_TOKENS, shard.count), None
        if shard.starts is not None:
            low, high = shard.starts.searchsorted([first, stop + (stop == shard.count)])
            edges = np.append(shard.starts[low : high + 1], shard.count)[: high - low + 1]
        # An id takes far less time than a byte of text.
        yield Part(first, stop, edges, (shard.count - first) // 8)


def tell_splitting(
    handle: TokenizerHandle, training: Training, shard: Shard, has_index: bool
) -> Splitting:
    """Choose the delimiter among the tokenizer's end tokens and BOS, by the shard's start."""
    table = id_table(handle, training.template)
    if has_index:
        return Splitting(should_end=table.has_ends)
    ids = shard.ids()
    head = ids[:PART_TOKENS]
    starts = [] if table.bos is None else [table.bos]
    for candidates in (table.ids_with(SEPARATOR), table.ids_with(END), starts):
        counts = {id: np.count_nonzero(head == id) for id in candidates}
        if any(counts.values()):
            delimiter = max(counts, key=counts.__getitem__)
            is_end, is_llm_c = bool(table.flags[delimiter] & END), shard.layout == "llm.c"
            is_first = not is_end or ids[0] == delimiter or (is_llm_c and ids[-1] != delimiter)
            should_end = table.has_ends and not (is_first and (is_end or is_llm_c))
            return Splitting(delimiter, bool(is_first), should_end)
    ends = [*table.ids_with(SEPARATOR), *table.ids_with(END)]
    return Splitting(ends[0] if ends else None, should_end=table.has_ends)


def samples(shard: Shard) -> list[Ints]:
    """Return stretches from all over a shard. With an index, none reaches across documents."""
    ids, stretches = shard.ids(), list[Ints]()
    for first in range(0, shard.count, max(shard.count // _SAMPLES, SAMPLE_TOKENS)):
        stretch, cuts = ids[first : first + SAMPLE_TOKENS].astype(np.int64), []
        if shard.starts is not None:
            low, high = shard.starts.searchsorted([first + 1, first + SAMPLE_TOKENS])
            cuts = (shard.starts[low:high] - first).tolist()
        stretches += np.split(stretch, cuts)
    return stretches


def starts_in(ids: Ints, splitting: Splitting, first: int, stop: int) -> Ints:
    """Return where documents start between two positions of a shard without an index."""
    delimiter, comes_first, _ = splitting
    starts = np.zeros(int(first == 0), np.int64)
    if delimiter is not None:
        low, shift = max(first, 1), int(not comes_first)
        found = sparse_nonzero(ids[low - shift : stop - shift] == delimiter)
        starts = np.append(starts, found + low)
    # A run of delimiters that come first opens one document.
    return starts[(starts == 0) | (ids[starts - 1] != delimiter)] if comes_first else starts


def end_of_document(shard: Shard, splitting: Splitting, position: int) -> int:
    """Return the first start of a document from a position on, or else the shard's end."""
    for first in range(position, shard.count, _LOOK_AHEAD):
        ids, stop = shard.ids(), min(first + _LOOK_AHEAD, shard.count)  # A new map frees its pages.
        if len(starts := starts_in(ids, splitting, first, stop)):
            return int(starts[0])
    return shard.count


def scan_part(
    handle: TokenizerHandle, training: Training, shard: Shard, splitting: Splitting, part: Part
) -> Tally:
    """Check the documents that start in a part. They are numbered from 1."""
    ids, loss, edges = shard.ids(), shard.loss(), part.edges
    if edges is None:
        edges = starts_in(ids, splitting, part.first, part.stop)
        if len(edges):
            edges = np.append(edges, end_of_document(shard, splitting, part.stop))
    if len(edges) < 2:
        return Tally()
    tally, own = Tally(len(edges) - 1), slice(edges[0], edges[-1])
    should_end = np.full(tally.rows, splitting.should_end)
    should_end[-1] &= part.edges is not None or not is_cut_off(shard, edges[-2], edges[-1])
    table, mask = id_table(handle, training.template), None if loss is None else loss[own]
    found = documents.of_shard(table, training, ids[own], mask, edges - edges[0], should_end)
    tally.check(found, shard.name, np.arange(1, tally.rows + 1))
    return tally


def is_cut_off(shard: Shard, start: int, stop: int) -> bool:
    """Tell whether a document is the last of several in a stream, which is cut up by size."""
    return start > 0 and stop == shard.count
