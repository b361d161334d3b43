"""Audit files of training data: the entry point."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from tokviz.analysis.audit import findings, origin, row_scan, shard_scan
from tokviz.analysis.audit.layouts import RowFormat
from tokviz.analysis.audit.origin import Agreement, SampledFile
from tokviz.analysis.audit.result import Audit, Cut, Origin
from tokviz.analysis.audit.row_view import RowView, ScannedFile, open_row
from tokviz.analysis.audit.rules import RULES, over_length
from tokviz.analysis.audit.shard_scan import Splitting
from tokviz.analysis.audit.tally import EMPTY, Evidence, Tally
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
    found = list(findings.findings(tally, len(files) > 1))
    return Audit(
        name=handle.name,
        findings=[finding for finding in found if finding.code not in unwanted],
        ignored=[finding.code for finding in found if finding.code in unwanted],
        fail_on=fail_on,
        notices=[*handle.info.notices, *corpus.notices, *_notices(scan, files, dtype)],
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

    def file(self, source: Shard | RowFile) -> ScannedFile:
        file, tally = self._shard(source) if isinstance(source, Shard) else self._rows(source)
        self.done_bytes += source.path.stat().st_size
        if self._is_foreign(source, tally):
            tally.forget(code for code, rule in RULES.items() if rule.needs_right_tokenizer)
            file = replace(file, is_foreign=True)
        for code in tally.places.keys() - self.first_rows.keys():
            view = open_row(self.handle, file, tally.places[code][0].row, self.max_len, code)
            tally.evidence.setdefault(code, view.evidence.get(code, Evidence("", None)))
            self.first_rows[code] = view
        tally.samples = []
        self.tally.add(tally)
        return file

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
            every_batch = chain([first], batches)
            for part in map_batches(
                job, every_batch, [self.handle], self.corpus.scheduler, recover
            ):
                tally.add(part)
        return ScannedFile(source, row_format, tally.rows, bookmarks), tally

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
        light = replace(shard_scan.without_index(shard), path=shard.path.absolute())
        light = replace(light, loss_path=shard.loss_path and shard.loss_path.absolute())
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
        return ScannedFile(shard, splitting, tally.rows, (), rows_before_part), tally

    def _is_foreign(self, source: Shard | RowFile, tally: Tally) -> bool:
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
        shard = source if isinstance(source, Shard) else None
        sampled = SampledFile(
            shard, bool(shard and _is_too_narrow(self.handle, shard)), own, agreements
        )
        found = {code: rule.check_file(sampled) for code, rule in RULES.items() if rule.check_file}
        for code, detail in found.items():
            if detail:
                tally.note(code, source.name, [1])
                tally.evidence[code] = Evidence(detail, None)
        return any(found.values())

    def _run(self, job: Callable[[], T], size: int = 0) -> T:
        return run_isolated(job, [self.handle], workers.LOADING_SIZE + size, slow=True)

    def _report(self, bytes_of_this_file: int) -> None:
        if self.corpus.progress:
            self.corpus.progress(self.done_bytes + bytes_of_this_file, max(self.total_bytes, 1))


def _is_too_narrow(handle: TokenizerHandle, shard: Shard) -> bool:
    return handle.info.vocab_size > np.iinfo(shard.dtype).max + 1


def _notices(scan: _Scan, files: Sequence[ScannedFile], dtype: str | None) -> list[Notice]:
    """Say what was assumed, and what was not checked."""
    pairs = [pair for file in files for pair in _reading_notices(scan.handle, file, dtype)]
    if empty := scan.tally.counts[EMPTY]:
        file, row = scan.tally.places[EMPTY][0]
        skipped = f"Skipped {counted(empty, 'row')} with an empty text, from row {row:,} of {file}."
        pairs.append(("empty-rows", skipped))
    if padding := scan.padding_in_shards:
        found = f"{counted(padding, 'padding token')} in the shards"
        pairs.append(("padding", f"Lengths leave out {found}, which a trainer may not skip."))
    if scan.tally.inferred:
        pairs.append(("mask-inferred", INFERRED))
    if any(file.is_foreign for file in files):
        pairs.append(
            ("foreign-ids", "In foreign ids, BOS, end and unknown tokens were not checked.")
        )
    if scan.candidates and not scan.agreements:
        pairs.append(("no-ids", "The data has no stored ids, so no other tokenizer was tried."))
    return [Notice(*pair) for pair in dict.fromkeys(pairs)]


def _reading_notices(
    handle: TokenizerHandle, file: ScannedFile, dtype: str | None
) -> Iterator[tuple[str, str]]:
    """Yield the code and the sentence of each notice on how one file was read."""
    how, name = file.how, handle.name
    if handle.info.eos is None and (isinstance(how, Splitting) or how.layout == "input_ids"):
        yield "no-eos", f"{name} names no EOS token, so endings may not have been checked."
    if isinstance(how, RowFormat):
        if how.absent_field:
            lack = f"its first rows have nothing in the field {how.absent_field!r}"
            yield "no-field", f"{file.name} was read by its usual fields, as {how.layout}: {lack}."
        if how.layout == "alpaca":
            yield "alpaca", "The prompt is the instruction and its input, without Alpaca's wording."
        if how.joins_texts:
            yield "texts-joined", "A prompt and its answer were joined as text."
        if how.joins_texts or how.layout == "text":
            yield (
                "plain-text",
                "Endings were not checked, nor is an EOS counted that a trainer adds.",
            )
        if how.are_chunks:
            yield "chunks", "The rows seem to be equal cuts from a stream, so they need not end."
        if how.labels_are_targets:
            yield "targets", "The labels seem to be targets, as for T5, and were only counted."
        return
    stated = np.dtype(file.shard.dtype)
    if dtype and np.dtype(DTYPES[dtype]).itemsize != stated.itemsize:
        yield "stated-type", f"A file that states its type, {stated.name}, was not read as {dtype}."
    if _is_too_narrow(handle, file.shard):
        yield (
            "narrow-type",
            f"{stated.name} cannot hold all {handle.info.vocab_size:,} ids of {name}.",
        )
    if (
        file.rows > 1
        and how.delimiter is not None
        and (how.comes_first or how.delimiter != handle.info.eos)
    ):
        role = "starts" if how.comes_first else "ends"
        yield (
            "delimiter",
            f"A document of a shard without an index {role} at the id {how.delimiter}.",
        )
