"""Audit a shard, a few million ids at a time, with no Python code for each document.

A document can reach across parts. So a job describes the *segments* of its part: first the rest of
the document that is open, and then each that starts there. `Documents` joins them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tokviz.analysis.audit.id_table import ABSENT, BLANK, END, SEPARATOR, UNKNOWN, IdTable, id_table
from tokviz.analysis.audit.origin import SAMPLE_TOKENS
from tokviz.analysis.audit.tally import Tally
from tokviz.corpus.shards import Shard
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.text import Ints, Mask

PART_TOKENS = 8_000_000

_SAMPLES = 60
_MOST_TRAILING_BLANKS = 8
_FEW_IDS = 3
"""For so few ids, a comparison with each is quicker than a table."""
# The columns of a segment. Each is summed over a document's segments.
_ABSENT, _UNKNOWN, _DOUBLE_BOS, _ENDED, _TRAINED, _TRAINED_ENDS, _TRAINED_CUT = _COLUMNS = range(7)


class Splitting(NamedTuple):
    """How a shard falls into documents."""

    delimiter: int | None = None
    """The id at which one without an index is split."""
    comes_first: bool = False
    """Whether that id starts a document, and does not end one."""
    should_end: bool = True


class Part(NamedTuple):
    first: int
    stop: int
    starts: Ints | None
    """Of the documents that start in it, if the shard has an index."""
    open_start: int = 0
    """Of the document that is open at `first`, if it has one."""

    @property
    def size(self) -> int:
        return (self.stop - self.first) // 8  # An id takes far less time than a byte of text.


class Segments(NamedTuple):
    starts: Ints
    """Of all segments but the first. The last part has one more, at the shard's end."""
    columns: Ints


def parts(shard: Shard) -> Iterator[Part]:
    for first in range(0, shard.count, PART_TOKENS):
        stop, starts = min(first + PART_TOKENS, shard.count), shard.starts
        if starts is None:
            yield Part(first, stop, None)
        else:
            low, high = starts.searchsorted([first, stop + (stop == shard.count)])
            yield Part(first, stop, starts[low:high], int(starts[max(low - 1, 0)]))


def tell_splitting(handle: TokenizerHandle, shard: Shard, has_index: bool) -> Splitting:
    """Choose the delimiter among the tokenizer's end tokens and BOS, by the shard's start."""
    table = id_table(handle)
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
    low = max(first, 1)
    if delimiter is None:
        found = np.empty(0, np.int64)
    elif comes_first:
        found = np.flatnonzero(ids[low:stop] == delimiter) + low
        found = found[ids[found - 1] != ids[found]]
    else:
        found = np.flatnonzero(ids[low - 1 : stop - 1] == delimiter) + low
    return found if first else np.concatenate([[0], found])


def scan_part(
    handle: TokenizerHandle, shard: Shard, splitting: Splitting, max_len: int | None, part: Part
) -> Segments:
    table, ids, (first, stop, starts, open_start) = id_table(handle), shard.ids(), part
    if starts is None:
        starts = starts_in(ids, splitting, first, stop)
    if stop == shard.count:
        starts = np.append(starts, stop)
    own, columns = ids[first:stop], np.zeros((len(_COLUMNS), len(starts) + 1), np.int32)

    def count(column: int, is_event: Mask) -> None:
        segments = starts.searchsorted(np.flatnonzero(is_event) + first, "right")
        columns[column] = np.bincount(segments, minlength=columns.shape[1])

    def flags_at(positions: Ints) -> Ints:
        return table.flags_of(ids[np.clip(positions, 0, shard.count - 1)])

    is_negative = own.dtype.kind == "i" and own.min() < 0
    if is_negative or int(own.max()) >= table.size or table.ids_with(ABSENT):
        count(_ABSENT, table.flags_of(own) & ABSENT > 0)
    if unknown := table.ids_with(UNKNOWN):
        count(_UNKNOWN, _among(own, unknown, table, UNKNOWN))
    if table.bos is not None:
        pairs = ids[np.minimum([starts, starts + 1], shard.count - 1)]
        columns[_DOUBLE_BOS, 1:] = (pairs == table.bos).all(axis=0)
    # Step back from each document's end, over white space.
    last, earliest = starts - 1, np.concatenate([[open_start], starts])[:-1]
    blank = np.arange(len(last))
    for _ in range(_MOST_TRAILING_BLANKS):
        blank = blank[(flags_at(last[blank]) & BLANK > 0) & (last[blank] > earliest[blank])]
        last[blank] -= 1
    columns[_ENDED, :-1] = flags_at(last) & END > 0

    if (loss := shard.loss()) is not None:
        is_trained = loss[first:stop] != 0
        count(_TRAINED_ENDS, is_trained & _among(own, table.ids_with(END), table, END))
        before = np.concatenate([[0], np.cumsum(is_trained, dtype=np.int32)])
        edges = np.concatenate([[first], starts, [stop]]) - first
        columns[_TRAINED] = np.diff(before[edges])
        if max_len is not None:
            cuts = np.concatenate([[open_start], starts]) + max_len - first
            columns[_TRAINED_CUT] = before[edges[1:]] - before[np.clip(cuts, edges[:-1], edges[1:])]
    return Segments(starts, columns)


class Documents:
    """Joins the segments of a shard's parts, in order, and counts the documents that they end."""

    def __init__(self, shard: Shard, splitting: Splitting, max_len: int | None) -> None:
        self.tally = Tally()
        self.rows_before_part: list[int] = []
        """How many documents start before each part."""
        self._shard, self._splitting, self._max_len = shard, splitting, max_len
        self._open = Segments(np.empty(0, np.int64), np.empty((len(_COLUMNS), 0), np.int64))

    def add(self, segments: Segments) -> None:
        self.rows_before_part.append(self.tally.rows + len(self._open.starts))
        starts = np.concatenate([self._open.starts, segments.starts])
        rest, begun = segments.columns[:, :1], segments.columns[:, 1:]
        columns = np.concatenate([self._open.columns + rest[:, : len(self._open.starts)], begun], 1)
        self._open = Segments(starts[-1:], columns[:, -1:])
        self._count(np.diff(starts), columns[:, :-1], is_last=starts[-1] == self._shard.count)

    def _count(self, lengths: Ints, columns: Ints, is_last: bool) -> None:
        tally, max_len, has_loss = self.tally, self._max_len, self._shard.loss_path is not None
        is_unended = (columns[_ENDED] == 0) & (lengths > 0) & self._splitting.should_end
        if is_last and may_end_anywhere(self._shard, tally.rows + len(lengths)):
            is_unended[-1] = False
        faults = {
            "id-out-of-range": columns[_ABSENT] > 0,
            "text-lost": columns[_UNKNOWN] > 0,
            "double-bos": (columns[_DOUBLE_BOS] > 0) & (lengths > 1),
            "missing-eos": is_unended,
        }
        if has_loss:
            faults["nothing-trained"] = (columns[_TRAINED] == 0) & (lengths > 0)
            has_end = (columns[_ENDED] > 0) & self._splitting.should_end
            faults["eos-not-trained"] = (
                has_end & (columns[_TRAINED] > 0) & (columns[_TRAINED_ENDS] == 0)
            )
            faults["answer-cut"] = columns[_TRAINED_CUT] > 0
        if max_len is not None:
            faults["over-length"] = lengths > max_len
            cut = int(np.maximum(lengths - max_len, 0).sum())
            tally.cut += cut
            tally.trained_cut += int(columns[_TRAINED_CUT].sum()) if has_loss else cut
        for code, has_fault in faults.items():
            if len(rows := np.flatnonzero(has_fault)):
                tally.note(code, self._shard.name, rows + tally.rows + 1, len(rows))
        distinct, counts = np.unique(lengths, return_counts=True)
        tally.lengths.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
        tally.trained += int((columns[_TRAINED] if has_loss else lengths).sum())
        tally.rows += len(lengths)


def may_end_anywhere(shard: Shard, rows: int) -> bool:
    """Tell whether the last document needs no end: a stream is cut into shards by their size."""
    return shard.starts is None and rows > 1


def without_index(shard: Shard) -> Shard:
    """Return what a job needs, which is small to send."""
    return replace(shard, starts=None)


def _among(ids: Ints, wanted: list[int], table: IdTable, flag: int) -> Mask:
    if not wanted or len(wanted) > _FEW_IDS:
        return table.flags_of(ids) & flag > 0
    found: Mask = (
        np.logical_or.reduce([ids == id for id in wanted]) if wanted[1:] else ids == wanted[0]
    )
    return found
