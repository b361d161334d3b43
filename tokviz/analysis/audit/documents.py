"""Many documents as NumPy columns: what every rule checks, whatever file they came from.

A batch of rows, a part of a shard and the one row of the row view all become `Documents`. These
two rows, of which the first is packed and the second padded, are three documents:

    ids             a </s> b c </s>   d </s> <pad>
    sequence_edges  0                 5            8
    edges           0      2          5            8
    tokens          the run from 0 to 7
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from tokviz.analysis.audit.id_table import ABSENT, BLANK, PAD, SEPARATOR, IdTable
from tokviz.analysis.audit.padding import padding_in
from tokviz.analysis.audit.runs import NONE, Runs
from tokviz.analysis.audit.search import seek, windows
from tokviz.analysis.audit.sequences import EncodedText, StoredRow, TokenSequence
from tokviz.analysis.audit.stored_chats import StoredChats, read_chats
from tokviz.analysis.audit.stored_text import StoredDocument, StoredText
from tokviz.analysis.audit.training import Training
from tokviz.model.text import Ints, Mask

S = TypeVar("S", bound=TokenSequence)


@dataclass(eq=False)
class Documents:
    """Whole documents end to end. A `Mask` here has an entry for each document."""

    table: IdTable
    training: Training
    ids: Ints
    """A shard's are mapped, and can be billions. Index them, or search with `having` or `seek`."""
    edges: Ints
    """Where each document starts, and where the last stops. Its padding is part of a document."""
    sequence_edges: Ints
    """The same for the sequences, each of which holds whole documents."""
    tokens: Runs
    """Every position that is not padding."""
    trained: Runs
    has_mask: Mask
    should_end: Mask
    is_stored: Mask
    """Whether the file holds the ids, and not a text that tokviz encoded."""
    sequences: Sequence[TokenSequence] = ()
    """A shard has none: it has only ids and a mask."""
    found: dict[str, Runs] = field(default_factory=dict)
    """By code, the faults of each rule that has run."""

    @cached_property
    def ranks(self) -> Ints:
        """`edges`, counted without padding."""
        return self.tokens.rank(self.edges)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.ranks)

    @cached_property
    def trained_lengths(self) -> Ints:
        return (self.trained & self.tokens).count(self.edges)

    @cached_property
    def cut(self) -> Runs:
        """The tokens that truncation to `max_len` takes away. It cuts a packed row as one."""
        max_len, edges = self.training.max_len, self.sequence_edges
        if max_len is None:
            return NONE
        ranks = self.ranks if edges is self.edges else self.tokens.rank(edges)
        long = np.flatnonzero(np.diff(ranks) > max_len)
        return Runs(self.tokens.nth(ranks[long] + max_len), edges[long + 1]) & self.tokens

    @cached_property
    def stored(self) -> StoredText:
        """The documents in rows of stored ids, spelled out. Shards are too large for that."""
        rows = [s if isinstance(s, StoredRow) else None for s in self.sequences]
        if not any(rows):
            return StoredText.of(self.table, self.ids[:0], self.edges[:0], [])
        owners = self.sequence_edges.searchsorted(self.edges[:-1], "right") - 1
        firsts = self.sequence_edges[owners].tolist()
        has_absent = (self.having(ABSENT).count(self.edges) > 0).tolist()
        parts = []
        ranks = pairwise(self.ranks.tolist())
        for number, (owner, (start, stop)) in enumerate(zip(owners.tolist(), ranks, strict=True)):
            if (row := rows[owner]) and start < stop and not has_absent[number]:
                sampled = None if row.prompt_length is None else firsts[number] + row.prompt_length
                may_be_cut = row.is_chunk or stop - start == self.training.cut_at
                parts.append(StoredDocument(number, start, stop, may_be_cut, row.is_chunk, sampled))
        positions = self.tokens.nth(np.arange(self.tokens.size))
        return StoredText.of(self.table, self.ids[positions], positions, parts)

    @cached_property
    def chats(self) -> StoredChats:
        """The turns of the stored documents that are chats."""
        return read_chats(self.table, self.training.variables, self.stored)

    @cached_property
    def stored_prompts(self) -> Runs:
        """The messages of stored chats that are not the assistant's."""
        chats, positions = self.chats, self.stored.positions
        first, last = chats.first[~chats.is_answer], chats.last[~chats.is_answer]
        first[1:] = np.maximum(first[1:], last[:-1] + 1)  # One token can reach into two.
        return Runs.between(positions[first[first <= last]], positions[last[first <= last]] + 1)

    @cached_property
    def mask_edges(self) -> Ints:
        """The tokens of `stored` that are trained while the one before is not, or the reverse."""
        return np.flatnonzero(np.diff(self.trained.has(self.stored.positions))) + 1

    def at(self, indices: Ints) -> Runs:
        """Return the positions of some tokens of `stored`."""
        return Runs.at(self.stored.positions[np.unique(indices)])

    def whole(self, chosen: Mask) -> Runs:
        """Return every position of the chosen documents."""
        neighbours = Runs.of(chosen)
        return Runs.between(self.edges[neighbours.start], self.edges[neighbours.stop])

    def having(self, flag: int, among: Runs | None = None) -> Runs:
        """Find the tokens whose ids have a flag.

        Of a last document that is longer than a window, each further window gives only its first
        run. So memory stays flat, and a document that has such a token still has one in the result.
        """
        parts = []
        for first, ids in windows(self.ids):
            runs = self.table.runs_with(ids, flag, first)
            runs = runs if among is None else runs & among
            kept = slice(1 if first > self.edges[-2] else None)
            parts.append(Runs(runs.start[kept].copy(), runs.stop[kept].copy()))
        return Runs.joined(parts)

    def in_each(self, kind: type[S], find: Callable[[S, IdTable], Iterable[int]]) -> Runs:
        """Ask each sequence of a kind for its positions at fault: for checks of a row's text."""
        found: list[int] = []
        for sequence, first in zip(self.sequences, self.sequence_edges, strict=False):
            if isinstance(sequence, kind) and len(sequence.ids):
                found += [first + position for position in find(sequence, self.table)]
        return Runs.at(np.unique(np.array(found, np.int64)))


def of_shard(
    table: IdTable, training: Training, ids: Ints, loss: Ints | None, edges: Ints, should_end: Mask
) -> Documents:
    """Take each document of a shard for a sequence of its own."""
    padding = padding_in(table, ids, Runs.between(edges[:-1], edges[1:]))
    trained = tokens = Runs.between([0], [len(ids)]) - padding
    if loss is not None:
        trained = Runs.joined(Runs.of(part != 0, first) for first, part in windows(loss))
    every = np.ones(len(should_end), bool)
    has_mask = every & (loss is not None)
    return Documents(
        table, training, ids, edges, edges, tokens, trained, has_mask, should_end, is_stored=every
    )


def of_rows(table: IdTable, training: Training, sequences: Sequence[TokenSequence]) -> Documents:
    """Put sequences end to end, find their padding, and split the packed ones into documents."""
    bounds = np.cumsum([0, *(len(sequence.ids) for sequence in sequences)])
    ids = np.concatenate([np.empty(0, np.int64), *(sequence.ids for sequence in sequences)])
    in_loss, ignored = np.zeros((2, len(ids)), bool)
    stated = [np.empty(0, np.int64)]
    for sequence, start, stop in zip(sequences, bounds.tolist(), bounds[1:].tolist(), strict=False):
        if sequence.trained is not None:
            in_loss[start:stop] = sequence.trained
        if sequence.attended is not None:
            ignored[start:stop] = ~sequence.attended
        if sequence.starts is not None:
            stated.append(start + sequence.starts.clip(0, stop - start))
    padding, trained, starts = Runs.of(ignored), Runs.of(in_loss), np.concatenate(stated)

    def column(test: Callable[[TokenSequence], bool]) -> Mask:
        return np.array([*map(test, sequences)], bool)

    def owners(positions: Ints) -> Ints:
        return bounds.searchsorted(positions, "right") - 1

    is_stored = column(lambda sequence: not isinstance(sequence, EncodedText))
    has_mask = column(lambda sequence: sequence.trained is not None)
    is_unmarked = is_stored & (padding.count(bounds) == 0)
    for edges in [bounds, np.union1d(bounds, starts)] if len(starts) else [bounds]:
        parts = Runs.between(edges[:-1], edges[1:])  # A packed row's documents can be padded too.
        chosen = is_unmarked[owners(parts.start)]
        padding |= padding_in(table, ids, Runs(parts.start[chosen], parts.stop[chosen]))
    padding |= _padding_as_document(table, ids, trained, starts, bounds, has_mask)
    tokens = Runs.between([0], [len(ids)]) - padding
    spared = column(
        lambda sequence: isinstance(sequence, StoredRow) and not sequence.trains_padding
    )
    if spared.any():
        trained -= padding & Runs.between(bounds[:-1][spared], bounds[1:][spared])

    is_all_trained = ~has_mask | ((tokens - trained).count(bounds) == 0)
    may_be_packed = is_stored & is_all_trained & column(lambda sequence: sequence.starts is None)
    starts = np.append(starts, _after_separators(table, ids, tokens, bounds, may_be_packed))
    # Going by ranks leaves no document that is only padding, unless its whole sequence is.
    edges = np.union1d(bounds, tokens.nth(np.setdiff1d(tokens.rank(starts), tokens.rank(bounds))))

    plain = ~has_mask & column(lambda sequence: sequence.target_tokens is None)
    trained |= Runs.between(bounds[:-1][plain], bounds[1:][plain]) & tokens
    should_end = column(lambda sequence: sequence.should_end) & table.has_ends
    masked, ending, stored = np.array([has_mask, should_end, is_stored])[:, owners(edges[:-1])]
    return Documents(
        table, training, ids, edges, bounds, tokens, trained, masked, ending, stored, sequences
    )


def _padding_as_document(
    table: IdTable, ids: Ints, trained: Runs, starts: Ints, bounds: Ints, has_mask: Mask
) -> Runs:
    """Find padding that has positions of its own, as TRL gives it: a last, untrained document."""
    if not len(starts := np.setdiff1d(starts, bounds)):
        return NONE
    owner = bounds.searchsorted(starts, "right") - 1
    is_last = (np.diff(owner, append=-1) != 0) & has_mask[owner]
    start, stop = starts[is_last], bounds[owner[is_last] + 1]
    other = seek(ids, start, stop, 1, lambda at: ~table.has(ids[at], PAD) | trained.has(at))
    return Runs.between(start[other == stop], stop[other == stop])


def _after_separators(table: IdTable, ids: Ints, tokens: Runs, bounds: Ints, chosen: Mask) -> Ints:
    """Return the positions in the chosen sequences that follow a separator and start a document."""
    if not chosen.any():
        return bounds[:0]
    separators = table.runs_with(ids, SEPARATOR) & tokens
    others, owner = tokens - separators, bounds.searchsorted(separators.stop - 1, "right") - 1
    # Separators at a sequence's start open its text, and those before mere white space close it.
    is_inside = chosen[owner] & (others.rank(separators.start) > others.rank(bounds[owner]))
    is_inside &= others.has(tokens.nth(tokens.rank(separators.stop)))  # Padding can split a run.
    after, owner = separators.stop[is_inside], owner[is_inside]
    stop = tokens.nth(tokens.rank(bounds[owner + 1]) - 1) + 1
    word = seek(ids, after, stop, 1, lambda at: ~table.has(ids[at], BLANK) & tokens.has(at))
    starts: Ints = after[word < stop]
    return starts
