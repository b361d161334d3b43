"""Audit training data, in files or in memory: the entry point."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from tokviz.analysis.audit import notices, origin, row_scan, shard_scan
from tokviz.analysis.audit.layouts import RowFormat
from tokviz.analysis.audit.origin import Agreement, SampledFile
from tokviz.analysis.audit.result import Audit, Cut, DataFinding, Origin
from tokviz.analysis.audit.row_format import tell_format
from tokviz.analysis.audit.row_view import Evidence, RowView, ScannedFile, open_row
from tokviz.analysis.audit.rules import NEED_RIGHT_TOKENIZER, RULES, nothing_trained, over_length
from tokviz.analysis.audit.tally import EMPTY, Seen, Tally
from tokviz.analysis.audit.training import ASSISTANT, COMPLETION, Training
from tokviz.analysis.chat.chat_tokens import format_for
from tokviz.analysis.chat.conversation import EXAMPLE, TEMPLATE_CHOICE, Conversation
from tokviz.analysis.lint.finding import FAILING, check_fail_on, parse_codes
from tokviz.corpus.data_files import data_files, open_data_file
from tokviz.corpus.held import HeldRows, KeptRows
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.corpus.rows import Bookmark, RowBatch, RowFile
from tokviz.corpus.shards import DTYPES, Shard
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.text import Ints
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted, listing

T = TypeVar("T")

_PARTS_OF_A_FAILED_BATCH = 32
_MOST_FAILURES_IN_A_ROW = 100
"""So many rows that each end a worker, with no sound one between them, blame the tokenizer."""


def audit(
    handle: TokenizerHandle,
    corpus: Corpus,
    training: Training,
    *,
    held: Sequence[HeldRows] = (),
    dtype: str | None = None,
    candidates: Sequence[TokenizerHandle] = (),
    row: int | None = None,
    ignore: Iterable[str] = (),
    fail_on: str = FAILING[0],
) -> Audit:
    """Check every row of the corpus's files and of `held`, and with `row` also open that one."""
    unwanted = parse_codes(ignore, RULES)
    check_fail_on(fail_on)
    if dtype is not None and dtype not in DTYPES:
        raise TokvizError(f"{dtype}: no such type of ids. There are {listing([*DTYPES], 9)}.")
    if TEMPLATE_CHOICE in training.variables:  # Chosen once, since stored ids are held to it too.
        like = Conversation(EXAMPLE, variables=training.variables)
        template = format_for(handle, like, training.template).template_for(like)
        variables = like.without_variable(TEMPLATE_CHOICE).variables
        training = replace(training, template=template, variables=variables)
    paths = data_files(corpus)
    if not (count := len(paths) + sum(not rows.only_columns for rows in held)):
        raise TokvizError(f"{listing([*map(corpus.name_of, corpus.paths)])}: it holds no data.")
    if row is not None and count > 1:
        raise TokvizError(f"Each of the {count:,} files has rows of its own. Name one file.")

    # A damaged shard is refused before the long work on the others.
    open_file = partial(open_data_file, corpus, dtype=dtype, vocabulary=handle.info.vocab_size)
    sources = [*map(open_file, paths)]
    scan = _Scan(handle, candidates, corpus, training, row, sum(p.stat().st_size for p in paths))
    files = [*map(scan.file, sources), *filter(None, map(scan.held, held))]

    tally, rows_cut = scan.tally, scan.tally.counts[over_length.RULE.code]
    names_file = len(sources) + len(held) > 1
    found = [scan.finding(code, names_file) for code in RULES if tally.counts[code]]
    found[:0] = [_left_out(rows.left_out) for rows in held if rows.left_out]
    max_len, first = training.max_len, files[0]
    batch = range(1, held[0].first_batch + 1) if held and not sources else ()
    return Audit(
        name=handle.name,
        findings=[finding for finding in found if finding.code not in unwanted],
        ignored=[finding.code for finding in found if finding.code in unwanted],
        fail_on=fail_on,
        notices=[*handle.info.notices, *corpus.notices, *scan.notices(files, held, dtype)],
        files=files,
        rows=tally.rows - tally.counts[EMPTY],
        loss=training.loss,
        assumed=None if training.loss else _assumed(tally.seen),
        trained_tokens=tally.trained,
        documents_by_length=tally.lengths,
        stored_chats=tally.stored_chats,
        cut=Cut(max_len, rows_cut, tally.cut, tally.trained_cut) if max_len else None,
        origin=[Origin(name, *origin.pooled(found)) for name, found in scan.agreements.items()],
        first_rows=scan.first_rows,
        row=None if row is None else open_row(handle, first, row),
        batch=[open_row(handle, first, number) for number in batch],
    )


def _assumed(seen: Seen) -> str | None:
    return ASSISTANT if Seen.CHATS in seen else COMPLETION if Seen.COMPLETIONS in seen else None


def _left_out(count: int) -> DataFinding:
    """Word the rows that TRL removed, which are not there to be shown."""
    rule = nothing_trained.RULE
    message = f"The trainer left out {counted(count, 'row')} with no trained token before the cut."
    words = (
        message,
        "Those rows are never trained on.",
        "Raise the maximum length, or shorten their prompts.",
    )
    return DataFinding(rule.code, rule.severity, *words, count=count, rows=[])


@dataclass
class _Scan:
    """Scans one file after another, and sums them up."""

    handle: TokenizerHandle
    candidates: Sequence[TokenizerHandle]
    corpus: Corpus
    training: Training
    asked_row: int | None
    total_bytes: int
    done_bytes: int = 0
    failures_in_a_row: int = 0
    padding_in_shards: int = 0
    has_foreign_ids: bool = False
    tally: Tally = field(default_factory=Tally)
    agreements: dict[str, list[Agreement]] = field(default_factory=dict)
    """By tokenizer, for each file with stored ids."""
    first_rows: dict[str, RowView] = field(default_factory=dict)
    file_details: dict[str, str] = field(default_factory=dict)
    """For each rule on whole files, what it says of the first file that it found."""

    def file(self, source: Shard | RowFile) -> ScannedFile:
        file, tally = self._shard(source) if isinstance(source, Shard) else self._rows(source)
        self.done_bytes += source.path.stat().st_size
        return self._add(file, tally)

    def held(self, source: HeldRows) -> ScannedFile | None:
        """Scan rows that are in memory. They come only once, so those to be shown are kept."""
        kept, tally, pending = KeptRows(source.name, {}), Tally(), deque[RowBatch]()
        with closing(source.batches()) as batches:

            def read() -> Iterator[RowBatch]:
                for batch in batches:
                    pending.append(batch)
                    yield batch

            how, parts = self._scan(source.name, "memory", read())
            for part in parts:
                batch = pending.popleft()
                tally.add(part)
                firsts = (places[0].row for places in tally.places.values())
                kept.keep(batch, [*range(1, source.first_batch + 1), *firsts, self.asked_row or 1])
        file = ScannedFile(kept, how.layout, how, self.training, tally.rows)
        if not source.only_columns:
            return self._add(file, tally)
        if not self.has_foreign_ids:
            self._add(file, tally.only(code for code, rule in RULES.items() if rule.reads_columns))
        return None

    def notices(
        self, files: Sequence[ScannedFile], held: Sequence[HeldRows], dtype: str | None
    ) -> list[Notice]:
        found = [notice for rows in held for notice in rows.notices]
        found += notices.of_loss(self.training, self.tally.seen)
        found += notices.of_files(self.handle, files, dtype)
        found += notices.of_rows(self.handle, self.training, self.tally)
        if padding := self.padding_in_shards:
            left_out = f"Lengths leave out {counted(padding, 'padding token')} in the shards"
            found.append(Notice("padding", f"{left_out}, which a trainer may not skip."))
        if self.candidates and not self.agreements:
            none = "The data has no stored ids, so no other tokenizer was tried."
            found.append(Notice("no-ids", none))
        return [*dict.fromkeys(found)]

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

    def _add(self, file: ScannedFile, tally: Tally) -> ScannedFile:
        if self._is_foreign(file, tally):
            file, self.has_foreign_ids = replace(file, is_foreign=True), True
            tally.stored_chats = tally.unplaced_masks = 0
            for code in tally.places.keys() & NEED_RIGHT_TOKENIZER:
                del tally.counts[code], tally.places[code]
        for code in tally.places.keys() - self.first_rows.keys():
            self.first_rows[code] = open_row(self.handle, file, tally.places[code][0].row, code)
        tally.samples, tally.prompt_samples = [], []
        self.tally.add(tally)
        return file

    def _rows(self, source: RowFile) -> tuple[ScannedFile, Tally]:
        tally, bookmarks = Tally(), list[Bookmark]()
        with closing(source.read(self._report)) as batches:

            def read() -> Iterator[RowBatch]:
                for batch in batches:
                    bookmarks.extend([batch.bookmark] if batch.bookmark else [])
                    yield from [batch] if batch.rows else []

            how, parts = self._scan(source.name, source.container, read())
            for part in parts:
                tally.add(part)
        return ScannedFile(source, how.layout, how, self.training, tally.rows, bookmarks), tally

    def _scan(
        self, name: str, container: str, batches: Iterator[RowBatch]
    ) -> tuple[RowFormat, Iterator[Tally]]:
        """Tell the rows' format by the first batch. Return it, and the counts of each batch."""
        if (first := next(batches, None)) is None:
            raise TokvizError(f"{name}: it has no rows.")
        given = self.handle, self.training, name
        how = tell_format(*given, container, self.corpus.text_field, first)
        job = partial(row_scan.scan_rows, *given, how)
        recover, scheduler = partial(self._in_parts, name, job), self.corpus.scheduler
        return how, map_batches(job, chain([first], batches), [self.handle], scheduler, recover)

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
        splitting = self._run(
            partial(shard_scan.tell_splitting, self.handle, self.training, light, has_index)
        )
        tally, rows_before_part = Tally(), []
        job = partial(shard_scan.scan_part, self.handle, self.training, light, splitting)
        parts = map_batches(job, shard_scan.parts(shard), [self.handle], self.corpus.scheduler)
        part_bytes = shard_scan.PART_TOKENS * np.dtype(shard.dtype).itemsize
        for number, part in enumerate(parts, 1):
            rows_before_part.append(tally.rows)
            tally.add(part, rows_before=tally.rows)
            self._report(min(number * part_bytes, shard.path.stat().st_size))
        tally.samples = shard_scan.samples(shard)
        self.padding_in_shards += shard.count - sum(n * count for n, count in tally.lengths.items())
        return ScannedFile(
            shard, shard.layout, splitting, self.training, tally.rows, (), rows_before_part
        ), tally

    def _is_foreign(self, file: ScannedFile, tally: Tally) -> bool:
        """Try each tokenizer on the file's samples, and run the rules on whole files."""
        if not tally.samples:
            return False
        samples, own = tally.samples, self._agreement(self.handle, tally.samples)
        if own.verdict == "no" and tally.prompt_samples:
            # A model can sample any ids. Those that it was given still tell who wrote the file.
            given = self._agreement(self.handle, tally.prompt_samples)
            is_plausible = tally.stored_chats > 0 or not own.is_like_noise
            if given.verdict == "yes" or (
                given.stretches and not given.mismatches and is_plausible
            ):
                samples, own = tally.prompt_samples, given
        agreements = {other.name: self._agreement(other, samples) for other in self.candidates}
        for name, agreement in {self.handle.name: own, **agreements}.items():
            self.agreements.setdefault(name, []).append(agreement)

        is_too_narrow = file.shard is not None and notices.is_too_narrow(self.handle, file.shard)
        sampled = SampledFile(file.shard, is_too_narrow, own, agreements)
        found = {code: rule.check_file(sampled) for code, rule in RULES.items() if rule.check_file}
        for code, detail in found.items():
            if detail:
                tally.note(code, file.name, [1])
                self.file_details.setdefault(code, detail)
        return any(found.values())

    def _agreement(self, handle: TokenizerHandle, samples: Sequence[Ints]) -> Agreement:
        job = partial(origin.measure, handle, samples)
        return run_isolated(job, [handle], workers.LOADING_SIZE, slow=True)

    def _run(self, job: Callable[[], T], size: int = 0) -> T:
        return run_isolated(job, [self.handle], workers.LOADING_SIZE + size, slow=True)

    def _report(self, bytes_of_this_file: int) -> None:
        if self.corpus.progress:
            self.corpus.progress(self.done_bytes + bytes_of_this_file, max(self.total_bytes, 1))
