"""Open one row of audited data again, token by token, with its mask, its cut and its faults."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.audit import documents, shard_scan
from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import IdTable, id_table
from tokviz.analysis.audit.layouts import RowFormat
from tokviz.analysis.audit.row_scan import Unusable, failure_of_row, read_rows
from tokviz.analysis.audit.rule import Fault
from tokviz.analysis.audit.rules import NEED_RIGHT_TOKENIZER, RULES
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.sequences import EncodedChat, EncodedText, RowSequence, TokenSequence
from tokviz.analysis.audit.shard_scan import Splitting
from tokviz.analysis.audit.tally import EMPTY, Tally
from tokviz.analysis.audit.training import Training
from tokviz.analysis.chat.chat_tokens import tokenized
from tokviz.analysis.chat.conservation import Dropped
from tokviz.corpus.held import KeptRows
from tokviz.corpus.lines import BadRowError
from tokviz.corpus.rows import Bookmark, RowFile
from tokviz.corpus.shards import Shard
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.spans import index_pieces
from tokviz.model.text import Ints
from tokviz.model.tokenization import Tokenization
from tokviz.offsets.decoded import spans_in_decoded
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError

_MOST_SHOWN = 20_000
_MOST_READ = 2_000_000
"""Of a document in a shard, which can have billions of tokens."""
_LONGEST_SOURCE = 2000


@dataclass(frozen=True)
class ScannedFile:
    """A file after its audit, with what it takes to find any of its rows at once."""

    source: Shard | RowFile | KeptRows
    layout: str
    how: Splitting | RowFormat
    training: Training
    rows: int
    bookmarks: Sequence[Bookmark] = ()
    rows_before_part: Sequence[int] = ()
    is_foreign: bool = False
    """Whether its ids are not this tokenizer's, so that what they spell means nothing."""

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def shard(self) -> Shard | None:
        return self.source if isinstance(self.source, Shard) else None

    def to_dict(self) -> dict[str, Any]:
        dtype = self.shard and np.dtype(self.shard.dtype).name
        return {"file": self.name, "layout": self.layout, "rows": self.rows, "dtype": dtype}


class Evidence(NamedTuple):
    """What a row shows of a fault."""

    detail: str
    """A clause about the row, or nothing."""
    example: str | None


class ShownSequence(NamedTuple):
    title: str
    result: Tokenization
    labels: list[str]
    """For each token: trained, masked, padding, cut, "trained, but cut", or fault."""
    trained: list[int]
    faults: dict[str, list[int]]
    """For each code, the positions in the whole sequence of the shown tokens that are at fault."""
    first: int
    """The position of the first token that is shown, from 0."""
    length: int
    focus: int
    """The byte of the text at which the first fault is."""
    dropped: Sequence[Dropped] = ()
    """The row's strings that are not in these tokens."""

    def to_dict(self) -> dict[str, Any]:
        names = "title", "trained", "faults", "first", "length"
        own = {name: getattr(self, name) for name in names}
        own["dropped"] = [dropped.to_dict() for dropped in self.dropped]
        return self.result.to_dict() | {"text": self.result.text, "ids": self.result.ids} | own


class RowView(NamedTuple):
    file: str
    row: int
    sequences: list[ShownSequence]
    evidence: dict[str, Evidence]
    """For the code of each fault, the gravest first, what this row shows of it."""
    source: str | None = None
    """The start of a row that gives no tokens."""
    is_foreign: bool = False
    """Whether its file's ids are not this tokenizer's, so that some checks were left out."""

    @property
    def sentences(self) -> list[tuple[str, str]]:
        """The code of each fault of the row, and a sentence on it."""
        if EMPTY in self.evidence:
            return [("skipped", "Its text is empty.")]
        return [
            (code, f"It has {RULES[code].having}{': ' * bool(detail)}{detail}.")
            for code, (detail, _) in self.evidence.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "row": self.row,
            "faults": {code: found.detail for code, found in self.evidence.items()},
            "sequences": [sequence.to_dict() for sequence in self.sequences],
            "source": self.source,
        }


def open_row(
    handle: TokenizerHandle,
    file: ScannedFile,
    number: int,
    code: str = "",
    first: int | None = None,
) -> RowView:
    """Read and check one row.

    Of many stored ids, those from position `first` are shown, or else those at the fault `code`.
    """
    if not 1 <= number <= file.rows:
        raise TokvizError(f"{file.name}: it has no row {number:,}, but only 1 to {file.rows:,}.")
    if isinstance(file.source, Shard):
        row: Any = _document(file, file.source, number)
    else:
        row = file.source.row(number, file.bookmarks)
    unchecked = NEED_RIGHT_TOKENIZER if file.is_foreign else set()
    job = partial(_check_row, handle, file.training, file.how, row, unchecked, code, first)
    try:
        found = run_isolated(job, [handle], workers.LOADING_SIZE + len(str(row)), slow=True)
    except TokvizError as error:
        found = failure_of_row(error)
    if isinstance(found, Unusable):
        source = None if isinstance(row, BadRowError) else str(row)[:_LONGEST_SOURCE]
        return RowView(file.name, number, [], {found.code: Evidence(found.reason, None)}, source)
    return RowView(file.name, number, *found, is_foreign=file.is_foreign)


def _document(file: ScannedFile, shard: Shard, number: int) -> TokenSequence:
    splitting, ids = file.how, shard.ids()
    assert isinstance(splitting, Splitting)
    if shard.starts is not None:
        edges = shard.starts[number - 1 : number + 1]
    else:
        part = bisect_left(file.rows_before_part, number) - 1
        first = part * shard_scan.PART_TOKENS
        stop = min(first + shard_scan.PART_TOKENS + _MOST_READ, shard.count)
        starts = shard_scan.starts_in(ids, splitting, first, stop)
        edges = starts[number - 1 - file.rows_before_part[part] :][:2]
    if not len(edges):
        raise TokvizError(f"{file.name}: it no longer has a row {number:,}.")
    start, end = [*edges.tolist(), shard.count][:2]
    read, loss = slice(start, min(end, start + _MOST_READ)), shard.loss()
    is_open = read.stop < end or (shard.starts is None and shard_scan.is_cut_off(shard, start, end))
    return TokenSequence(
        ids[read].astype(np.int64),
        None if loss is None else loss[read] != 0,
        starts=np.empty(0, np.int64),
        should_end=splitting.should_end and not is_open,
        title=f"its first {_MOST_READ:,} tokens" if read.stop < end else "",
    )


def _check_row(
    handle: TokenizerHandle,
    training: Training,
    how: Splitting | RowFormat,
    row: Any,
    unchecked: set[str],
    code: str,
    first: int | None,
) -> tuple[list[ShownSequence], dict[str, Evidence]] | Unusable:
    table, sequences = id_table(handle, training.template), [row]
    if isinstance(how, RowFormat):
        (read,) = read_rows(table, training, how, [row], Tally())
        if isinstance(read, Unusable):
            return read
        sequences = read
    rules = [rule for rule in RULES.values() if rule.code not in unchecked]
    shown, evidence = [], dict[str, Evidence]()
    for sequence in sequences:
        checked = documents.of_rows(table, training, [sequence])
        faults = {rule.code: runs for rule in rules if (runs := rule.find(checked))}
        for name, runs in faults.items():
            fault, rule = (
                Fault(sequence, table, training, int(runs.start[0]), runs.size),
                RULES[name],
            )
            evidence.setdefault(name, Evidence(rule.detail(fault), rule.example(fault)))
        shown.append(_shown(checked, faults, code, first))
    return shown, {name: evidence[name] for name in RULES if name in evidence}


def _shown(
    checked: Documents, faults: dict[str, Runs], code: str, first: int | None
) -> ShownSequence:
    (sequence,), table, length = checked.sequences, checked.table, len(checked.ids)
    leading = faults.get(code, next(iter(faults.values()), None))
    at_fault = int(leading.start[0]) if leading else 0
    first = at_fault - _MOST_SHOWN // 2 if first is None else first
    first = max(0, min(first, length - _MOST_SHOWN))
    if isinstance(sequence, EncodedChat):
        result, first = tokenized(table.model, sequence.rendered), 0
    elif isinstance(sequence, EncodedText):
        result, first = Tokenizer(table.model).inspect(sequence.text), 0
    else:
        result = _decoded(table, sequence.ids[first : first + _MOST_SHOWN])
    shown = np.arange(first, min(first + len(result.spans), length))
    trained, is_cut = checked.trained.has(shown), checked.cut.has(shown)
    labels = np.where(trained, "trained", "masked").astype(object)
    labels[~checked.tokens.has(shown)] = "padding"
    labels[is_cut] = np.where(trained[is_cut], "trained, but cut", "cut")
    for name, runs in faults.items():
        if RULES[name].marks_tokens:
            labels[runs.has(shown)] = "fault"
    return ShownSequence(
        sequence.title,
        replace(result, name=f"{result.name}: {sequence.title}") if sequence.title else result,
        labels.tolist(),
        trained.astype(int).tolist(),
        {name: shown[runs.has(shown)].tolist() for name, runs in faults.items()},
        first,
        length,
        int(result.spans.start[at_fault - first]) if 0 <= at_fault - first < len(shown) else 0,
        [*sequence.dropped, *sequence.ignored] if isinstance(sequence, RowSequence) else (),
    )


def _decoded(table: IdTable, ids: Ints) -> Tokenization:
    """Decode stored ids. One that the tokenizer lacks is written as a token such as `<id 7>`."""
    view, handle, size = table.view, table.handle, table.view.info.vocab_size
    pieces, index = index_pieces(ids, view.piece_or_placeholder)
    known = {piece.id for piece in pieces if view.piece(piece.id)}
    text = "".join(
        view.decode([*run], keep_specials=True)
        if is_known
        else "".join(view.piece_or_placeholder(id).spelling for id in run)
        for is_known, run in groupby(ids.tolist(), known.__contains__)
    )
    spans = spans_in_decoded(text, pieces, index)
    return Tokenization(handle.name, handle.info.format, size, text, spans, text, ())
