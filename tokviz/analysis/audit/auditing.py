"""Audit files of training data: the entry point."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from tokviz.analysis.audit import origin, row_scan, shard_scan
from tokviz.analysis.audit.layouts import RowFormat
from tokviz.analysis.audit.origin import Agreement, SampledFile
from tokviz.analysis.audit.result import Audit, Cut, DataFinding, Origin
from tokviz.analysis.audit.row_view import Evidence, RowView, ScannedFile, open_row
from tokviz.analysis.audit.rules import NEED_RIGHT_TOKENIZER, RULES, over_length
from tokviz.analysis.audit.shard_scan import Splitting
from tokviz.analysis.audit.tally import EMPTY, Tally
from tokviz.analysis.chat.chat_tokens import INFERRED
from tokviz.analysis.lint.finding import FAILING, check_fail_on, parse_codes
from tokviz.corpus.data_files import data_files, open_data_file
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.corpus.rows import Bookmark, RowBatch, RowFile
from tokviz.corpus.shards import DTYPES, Shard
from tokviz.corpus.streams import unpacked
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import open_binary
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted, listing

T = TypeVar("T")

_PARTS_OF_A_FAILED_BATCH = 32
_MOST_FAILURES_IN_A_ROW = 100
"""So many rows that each end a worker, with no sound one between them, blame the tokenizer."""


def audit(
    handle: TokenizerHandle,
    corpus: Corpus,
    *,
    max_len: int | None = None,
    dtype: str | None = None,
    candidates: Sequence[TokenizerHandle] = (),
    row: int | None = None,
    ignore: Iterable[str] = (),
    fail_on: str = FAILING[0],
) -> Audit:
    """Check every row of the corpus's files, and with `row` also open that one."""
    unwanted = parse_codes(ignore, RULES)
    check_fail_on(fail_on)
    if max_len is not None and not 0 < max_len < 2**40:
        raise TokvizError(f"The maximum length is {max_len}. Give a positive number of tokens.")
    if dtype is not None and dtype not in DTYPES:
        raise TokvizError(f"{dtype}: no such type of ids. There are {listing([*DTYPES], 9)}.")
    paths = data_files(corpus)
    if not paths:
        raise TokvizError(f"{listing([*map(corpus.name_of, corpus.paths)])}: it holds no data.")
    if row is not None and len(paths) > 1:
        raise TokvizError(f"Each of the {len(paths):,} files has rows of its own. Name one file.")

    # A damaged shard is refused before the long work on the others.
    open_file = partial(open_data_file, corpus, dtype=dtype, vocabulary=handle.info.vocab_size)
    sources = [*map(open_file, paths)]
    scan = _Scan(handle, candidates, corpus, max_len, sum(s.path.stat().st_size for s in sources))
    files = [scan.file(source) for source in sources]

    tally, rows_cut = scan.tally, scan.tally.counts[over_length.RULE.code]
    found = [scan.finding(code, len(files) > 1) for code in RULES if tally.counts[code]]
    notices = dict.fromkeys(_notices(scan, files, dtype))
    return Audit(
        name=handle.name,
        findings=[finding for finding in found if finding.code not in unwanted],
        ignored=[finding.code for finding in found if finding.code in unwanted],
        fail_on=fail_on,
        notices=[*handle.info.notices, *corpus.notices, *notices],
        files=files,
        rows=tally.rows - tally.counts[EMPTY],
        trained_tokens=tally.trained,
        documents_by_length=tally.lengths,
        cut=Cut(max_len, rows_cut, tally.cut, tally.trained_cut) if max_len else None,
        origin=[Origin(name, *origin.pooled(found)) for name, found in scan.agreements.items()],
        first_rows=scan.first_rows,
        row=None if row is None else open_row(handle, files[0], row, max_len),
    )


@dataclass
class _Scan:
    """Scans one file after another, and sums them up."""

    handle: TokenizerHandle
    candidates: Sequence[TokenizerHandle]
    corpus: Corpus
    max_len: int | None
    total_bytes: int
    done_bytes: int = 0
    failures_in_a_row: int = 0
    padding_in_shards: int = 0
    tally: Tally = field(default_factory=Tally)
    agreements: dict[str, list[Agreement]] = field(default_factory=dict)
    """By tokenizer, for each file with stored ids."""
    first_rows: dict[str, RowView] = field(default_factory=dict)
    file_details: dict[str, str] = field(default_factory=dict)
    """For each rule on whole files, what it says of the first file that it found."""

    def file(self, source: Shard | RowFile) -> ScannedFile:
        file, tally = self._shard(source) if isinstance(source, Shard) else self._rows(source)
        self.done_bytes += source.path.stat().st_size
        if self._is_foreign(file, tally):
            file = replace(file, is_foreign=True)
            for code in tally.places.keys() & NEED_RIGHT_TOKENIZER:
                del tally.counts[code], tally.places[code]
        for code in tally.places.keys() - self.first_rows.keys():
            row = tally.places[code][0].row
            self.first_rows[code] = open_row(self.handle, file, row, self.max_len, code)
        tally.samples = []
        self.tally.add(tally)
        return file

    def finding(self, code: str, names_file: bool) -> DataFinding:
        """Word a fault that was counted, with what its first row or file shows of it."""
        rule, count, places = RULES[code], self.tally.counts[code], self.tally.places[code]
        detail, example = self.first_rows[code].evidence.get(code, Evidence("", None))
        of_files = code in self.file_details
        message = f"{counted(count, 'file' if of_files else 'row')} with {rule.having}."
        if of_files:
            lead, seen = f"{message} In {places[0].file}, ", self.file_details[code]
            message = seen.reworded(lead.__add__) if isinstance(seen, Notice) else lead + seen
        elif detail:
            where = f"row {places[0].row:,}" + f" of {places[0].file}" * names_file
            message += f" In {where}{': ' if detail[:1].isupper() else ', '}{detail}."
        words = code, rule.severity, message, rule.consequence, rule.remedy, example
        return DataFinding(*words, count=count, rows=places, counts_files=of_files)

    def _rows(self, source: RowFile) -> tuple[ScannedFile, Tally]:
        tally, bookmarks = Tally(), list[Bookmark]()
        with open_binary(source.path) as stream, unpacked(stream, source.name) as content:

            def read() -> Iterator[RowBatch]:
                for batch in source.batches(content, Bookmark() if content is stream else None):
                    bookmarks.extend([batch.bookmark] if batch.bookmark else [])
                    self._report(stream.tell())
                    yield from [batch] if batch.rows else []

            batches = read()
            first = next(batches, None)
            if first is None:
                raise TokvizError(f"{source.name}: it has no rows.")
            row_format = self._run(partial(row_scan.tell_format, self.handle, source, first.rows))
            job = partial(row_scan.scan_rows, self.handle, source.name, row_format, self.max_len)
            recover = partial(self._in_parts, source.name, job)
            every_batch, scheduler = chain([first], batches), self.corpus.scheduler
            for part in map_batches(job, every_batch, [self.handle], scheduler, recover):
                tally.add(part)
        return ScannedFile(source, row_format.layout, row_format, tally.rows, bookmarks), tally

    def _in_parts(
        self, file: str, job: Callable[[RowBatch], Tally], batch: RowBatch, error: TokvizError
    ) -> Tally:
        """Scan a batch that failed in ever smaller parts, and report each row that fails alone."""
        tally = Tally()
        if len(batch.rows) == 1:
            self.failures_in_a_row += 1
            if self.failures_in_a_row > _MOST_FAILURES_IN_A_ROW:
                raise TokvizError(f"{file}: row after row fails, up to {batch.first:,}. {error}")
            tally.note(row_scan.failure_of_row(error).code, file, [batch.first])
            return replace(tally, rows=1)
        for part in batch.split(_PARTS_OF_A_FAILED_BATCH):
            try:
                tally.add(self._run(partial(job, part), part.size))
                self.failures_in_a_row = 0
            except TokvizError as failure:
                tally.add(self._in_parts(file, job, part, failure))
        return tally

    def _shard(self, shard: Shard) -> tuple[ScannedFile, Tally]:
        loss_path = shard.loss_path and shard.loss_path.absolute()
        # Without its index, a shard is small to send to a job.
        light = replace(shard, path=shard.path.absolute(), loss_path=loss_path, starts=None)
        has_index = shard.starts is not None
        splitting = self._run(partial(shard_scan.tell_splitting, self.handle, light, has_index))
        tally, rows_before_part = Tally(), []
        job = partial(shard_scan.scan_part, self.handle, light, splitting, self.max_len)
        parts = map_batches(job, shard_scan.parts(shard), [self.handle], self.corpus.scheduler)
        part_bytes = shard_scan.PART_TOKENS * np.dtype(shard.dtype).itemsize
        for number, part in enumerate(parts, 1):
            rows_before_part.append(tally.rows)
            tally.add(part, rows_before=tally.rows)
            self._report(min(number * part_bytes, shard.path.stat().st_size))
        tally.samples = shard_scan.samples(shard)
        self.padding_in_shards += shard.count - sum(n * count for n, count in tally.lengths.items())
        return ScannedFile(shard, shard.layout, splitting, tally.rows, (), rows_before_part), tally

    def _is_foreign(self, file: ScannedFile, tally: Tally) -> bool:
        """Try each tokenizer on the file's samples, and run the rules on whole files."""
        if not tally.samples:
            return False
        agreements = {}
        for handle in (self.handle, *self.candidates):
            job = partial(origin.measure, handle, tally.samples)
            agreement = run_isolated(job, [handle], workers.LOADING_SIZE, slow=True)
            agreements[handle.name] = agreement
            self.agreements.setdefault(handle.name, []).append(agreement)

        own = agreements.pop(self.handle.name)
        is_too_narrow = file.shard is not None and _is_too_narrow(self.handle, file.shard)
        sampled = SampledFile(file.shard, is_too_narrow, own, agreements)
        found = {code: rule.check_file(sampled) for code, rule in RULES.items() if rule.check_file}
        for code, detail in found.items():
            if detail:
                tally.note(code, file.name, [1])
                self.file_details.setdefault(code, detail)
        return any(found.values())

    def _run(self, job: Callable[[], T], size: int = 0) -> T:
        return run_isolated(job, [self.handle], workers.LOADING_SIZE + size, slow=True)

    def _report(self, bytes_of_this_file: int) -> None:
        if self.corpus.progress:
            self.corpus.progress(self.done_bytes + bytes_of_this_file, max(self.total_bytes, 1))


def _is_too_narrow(handle: TokenizerHandle, shard: Shard) -> bool:
    return handle.info.vocab_size > np.iinfo(shard.dtype).max + 1


def _notices(scan: _Scan, files: Sequence[ScannedFile], dtype: str | None) -> Iterator[Notice]:
    """Say what was assumed, and what was not checked. Several files can give the same notice."""
    for file in files:
        if scan.handle.info.eos is None and (file.shard or file.layout == "input_ids"):
            lack = f"{scan.handle.name} names no EOS token"
            yield Notice("no-eos", f"{lack}, so endings may not have been checked.")
        if isinstance(file.how, RowFormat):
            yield from _row_notices(file.name, file.how)
        elif file.shard:
            yield from _shard_notices(scan.handle, file.shard, file.how, file.rows, dtype)
    if empty := scan.tally.counts[EMPTY]:
        name, row = scan.tally.places[EMPTY][0]
        skipped = f"Skipped {counted(empty, 'row')} with an empty text"
        yield Notice("empty-rows", f"{skipped}, from row {row:,} of {name}.")
    if padding := scan.padding_in_shards:
        found = f"{counted(padding, 'padding token')} in the shards"
        yield Notice("padding", f"Lengths leave out {found}, which a trainer may not skip.")
    if scan.tally.inferred:
        yield INFERRED
    if any(file.is_foreign for file in files):
        yield Notice("foreign-ids", "In foreign ids, BOS, end and unknown tokens were not checked.")
    if scan.candidates and not scan.agreements:
        yield Notice("no-ids", "The data has no stored ids, so no other tokenizer was tried.")


def _row_notices(name: str, how: RowFormat) -> Iterator[Notice]:
    if how.absent_field:
        lack = f"its first rows have nothing in the field {how.absent_field!r}"
        yield Notice("no-field", f"{name} was read by its usual fields, as {how.layout}: {lack}.")
    if how.layout == "alpaca":
        prompt = "the instruction and its input, without Alpaca's wording"
        yield Notice("alpaca", f"The prompt is {prompt}.")
    if how.joins_texts:
        yield Notice("texts-joined", "A prompt and its answer were joined as text.")
    if how.joins_texts or how.layout == "text":
        unchecked = "Endings were not checked, nor is an EOS counted that a trainer adds."
        yield Notice("plain-text", unchecked)
    if how.are_chunks:
        yield Notice("chunks", "The rows seem to be equal cuts from a stream, and need not end.")
    if how.labels_are_targets:
        yield Notice("targets", "The labels seem to be targets, as for T5, and were only counted.")


def _shard_notices(
    handle: TokenizerHandle, shard: Shard, how: Splitting, rows: int, dtype: str | None
) -> Iterator[Notice]:
    stated, info = np.dtype(shard.dtype), handle.info
    if dtype and np.dtype(DTYPES[dtype]).itemsize != stated.itemsize:
        subject = f"A file that states its type, {stated.name},"
        yield Notice("stated-type", f"{subject} was not read as {dtype}.")
    if _is_too_narrow(handle, shard):
        ids = f"all {info.vocab_size:,} ids of {handle.name}"
        yield Notice("narrow-type", f"{stated.name} cannot hold {ids}.")
    if rows > 1 and how.delimiter is not None and (how.comes_first or how.delimiter != info.eos):
        boundary = f"{'starts' if how.comes_first else 'ends'} at the id {how.delimiter}"
        yield Notice("delimiter", f"A document of a shard without an index {boundary}.")
