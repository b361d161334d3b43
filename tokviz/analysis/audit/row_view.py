"""Open one row of audited data again, token by token, with its mask, its cut and its faults."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.audit import shard_scan
from tokviz.analysis.audit.evidence import evidence
from tokviz.analysis.audit.id_table import IdTable, id_table
from tokviz.analysis.audit.layouts import RowFormat
from tokviz.analysis.audit.row_scan import Unusable, failure_of_row, read_rows
from tokviz.analysis.audit.sequences import TokenSequence, check
from tokviz.analysis.audit.shard_scan import Splitting
from tokviz.analysis.audit.tally import Evidence
from tokviz.corpus.lines import BadRowError
from tokviz.corpus.rows import Bookmark, RowFile
from tokviz.corpus.shards import Shard
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.loading.isolation import run_isolated
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.spans import index_pieces
from tokviz.model.text import Ints, Mask
from tokviz.model.tokenization import Tokenization
from tokviz.offsets.decoded import spans_in_decoded
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError

_MOST_SHOWN = 20_000
_MOST_READ = 2_000_000
"""Of a document in a shard, which can have billions of tokens."""
_LONGEST_SOURCE = 2000
_SHOWN_BY_THE_MASK = ("over-length", "answer-cut", "nothing-trained")
"""These faults are not marked, since that would hide the labels that show them."""
NEED_THE_RIGHT_TOKENIZER = ("double-bos", "missing-eos", "eos-not-trained", "text-lost")


@dataclass(frozen=True)
class ScannedFile:
    """A file after its audit, with what it takes to find any of its rows at once."""

    source: Shard | RowFile
    how: Splitting | RowFormat
    rows: int
    bookmarks: Sequence[Bookmark] = ()
    rows_before_part: Sequence[int] = ()
    is_foreign: bool = False
    """Whether its ids are not this tokenizer's, so that what they spell means nothing."""

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def layout(self) -> str:
        return self.how.layout if isinstance(self.how, RowFormat) else self.shard.layout

    @property
    def shard(self) -> Shard:
        assert isinstance(self.source, Shard)
        return self.source

    def to_dict(self) -> dict[str, Any]:
        dtype = np.dtype(self.source.dtype).name if isinstance(self.source, Shard) else None
        return {"file": self.name, "layout": self.layout, "rows": self.rows, "dtype": dtype}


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

    def to_dict(self) -> dict[str, Any]:
        own = {
            name: getattr(self, name) for name in ("title", "trained", "faults", "first", "length")
        }
        return self.result.to_dict() | {"text": self.result.text, "ids": self.result.ids} | own


class RowView(NamedTuple):
    file: str
    row: int
    sequences: list[ShownSequence]
    evidence: dict[str, Evidence]
    """For the code of each fault, what this row shows of it."""
    source: str | None = None
    """The start of a row that gives no tokens."""
    is_foreign: bool = False
    """Whether its file's ids are not this tokenizer's, so that some checks were left out."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "row": self.row,
            "faults": {code: found.detail for code, found in self.evidence.items()},
            "sequences": [sequence.to_dict() for sequence in self.sequences],
            "source": self.source,
        }


def open_row(
    handle: TokenizerHandle, file: ScannedFile, number: int, max_len: int | None, code: str = ""
) -> RowView:
    """Read and check one row. Of a long one, the part with the fault `code` is shown."""
    if not 1 <= number <= file.rows:
        raise TokvizError(f"{file.name}: it has no row {number:,}, but only 1 to {file.rows:,}.")
    if isinstance(file.source, RowFile):
        row = file.source.row(number, file.bookmarks)
    else:
        row = _document(file, number)
    light = ScannedFile(file.source, file.how, file.rows, is_foreign=file.is_foreign)
    if isinstance(file.source, Shard):
        light = replace(light, source=shard_scan.without_index(file.source))
    job = partial(_view, handle, light, number, row, max_len, code)
    try:
        return run_isolated(job, [handle], workers.LOADING_SIZE + len(str(row)), slow=True)
    except TokvizError as error:
        return _without_tokens(file, number, row, failure_of_row(error))


def _without_tokens(file: ScannedFile, number: int, row: object, why: Unusable) -> RowView:
    source = None if isinstance(row, BadRowError) else str(row)[:_LONGEST_SOURCE]
    return RowView(file.name, number, [], {why.code: Evidence(why.reason, None)}, source)


def _document(file: ScannedFile, number: int) -> TokenSequence:
    shard, splitting, ids = file.shard, file.how, file.shard.ids()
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
    is_open = read.stop < end or (
        number == file.rows and shard_scan.may_end_anywhere(shard, number)
    )
    return TokenSequence(
        ids[read].astype(np.int64),
        None if loss is None else loss[read] != 0,
        starts=np.empty(0, np.int64),
        should_end=splitting.should_end and not is_open,
        title=f"its first {_MOST_READ:,} tokens" if read.stop < end else "",
        in_a_shard=True,
    )


def _view(
    handle: TokenizerHandle,
    file: ScannedFile,
    number: int,
    row: Any,
    max_len: int | None,
    code: str,
) -> RowView:
    sequences: list[TokenSequence] | Unusable = [row]
    if isinstance(file.how, RowFormat):
        (sequences,), _ = read_rows(handle, file.how, [row])
    if isinstance(sequences, Unusable):
        return _without_tokens(file, number, row, sequences)

    table, shown, details = id_table(handle), [], dict[str, Evidence]()
    for sequence in sequences:
        checked = check(sequence, table, max_len)
        hidden = NEED_THE_RIGHT_TOKENIZER if file.is_foreign else ()
        found = {name: places for name, places in checked.faults.items() if name not in hidden}
        for name, places in found.items():
            details.setdefault(name, evidence(name, sequence, places, table))
        shown.append(_shown(handle, table, sequence, found, checked.padding, code))
    return RowView(file.name, number, shown, details, is_foreign=file.is_foreign)


def _shown(
    handle: TokenizerHandle,
    table: IdTable,
    sequence: TokenSequence,
    faults: dict[str, Ints],
    padding: Mask | None,
    code: str,
) -> ShownSequence:
    length = len(sequence.ids)
    trained = np.ones(length, bool) if sequence.trained is None else sequence.trained
    if sequence.target_tokens is not None:
        trained = np.zeros(length, bool)
    labels = np.where(trained, "trained", "masked").astype(object)
    if padding is not None:
        labels[padding] = "padding"
        trained = trained & ~padding if sequence.trained is None else trained
    cut = faults.get("over-length", np.empty(0, np.int64))
    labels[cut] = np.where(trained[cut], "trained, but cut", "cut")
    for name in faults.keys() - {*_SHOWN_BY_THE_MASK}:
        labels[faults[name]] = "fault"

    at_fault = int(faults.get(code, next(iter(faults.values()), np.zeros(1)))[0])
    first = max(0, min(at_fault - _MOST_SHOWN // 2, length - _MOST_SHOWN))
    if sequence.text is not None:
        model, first = Tokenizer(as_its_model_sees(handle)), 0
        result = model.inspect(sequence.text, specials=not sequence.should_end)
    else:
        result = _decoded(handle, table, sequence.ids[first : first + _MOST_SHOWN])
    part = slice(first, first + len(result.spans))
    positions = {n: p[(p >= part.start) & (p < part.stop)].tolist() for n, p in faults.items()}
    return ShownSequence(
        sequence.title,
        replace(result, name=f"{result.name}: {sequence.title}") if sequence.title else result,
        labels[part].tolist(),
        trained[part].astype(int).tolist(),
        positions,
        first,
        length,
        int(result.spans.start[at_fault - first]) if length else 0,
    )


def _decoded(handle: TokenizerHandle, table: IdTable, ids: Ints) -> Tokenization:
    """Decode stored ids. One that the tokenizer lacks is written as a token such as `<id 7>`."""
    view = table.view
    pieces, index = index_pieces(ids, view.piece_or_placeholder)
    known = {piece.id for piece in pieces if view.piece(piece.id)}
    text = "".join(
        view.decode([*run], keep_specials=True)
        if is_known
        else "".join(view.piece_or_placeholder(id).spelling for id in run)
        for is_known, run in groupby(ids.tolist(), known.__contains__)
    )
    spans = spans_in_decoded(text, pieces, index)
    return Tokenization(
        handle.name, handle.info.format, view.info.vocab_size, text, spans, text, ()
    )
