"""Audit a batch of rows. These functions run in the worker that has the tokenizer."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.audit import documents, layouts
from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.encoding import compare_with_sources, encode_chats, encode_texts
from tokviz.analysis.audit.id_table import IdTable, id_table
from tokviz.analysis.audit.layouts import ChatSample, Row, RowFormat, TextSample
from tokviz.analysis.audit.origin import SAMPLE_TOKENS
from tokviz.analysis.audit.round_trip import spelling_of
from tokviz.analysis.audit.rules import bad_row, template_fails
from tokviz.analysis.audit.sequences import EncodedChat, RowSequence, StoredRow, TokenSequence
from tokviz.analysis.audit.tally import EMPTY, Seen, Tally
from tokviz.analysis.audit.training import Training
from tokviz.analysis.chat.conversation import UNTRAINED_KEYS
from tokviz.analysis.chat.template import TEMPLATE_ORIGIN
from tokviz.corpus.rows import RowBatch
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.workers import WorkerError

_SAMPLES_OF_THE_FIRST_BATCH, _SAMPLES_OF_A_LATER_ONE = 100, 4


class Unusable(NamedTuple):
    """A row that gives no tokens."""

    code: str
    reason: str


def read_rows(
    table: IdTable, training: Training, row_format: RowFormat, rows: Sequence[Any], tally: Tally
) -> Iterator[list[RowSequence] | Unusable]:
    """Yield each row's sequences. All texts are encoded in one batch, and so are all chats."""
    read: list[Row | Unusable] = []
    for row in rows:
        try:
            entry = row_format.read(row)
            read.append(entry if entry.samples else Unusable(EMPTY, "its text is empty"))
            tally.mapped |= entry.mapped
        except TokvizError as error:
            read.append(Unusable(bad_row.RULE.code, str(error)))
    samples = [sample for entry in read if isinstance(entry, Row) for sample in entry.samples]
    texts = encode_texts(table, training, [s for s in samples if isinstance(s, TextSample)])
    chats = encode_chats(table, training, [s for s in samples if isinstance(s, ChatSample)])

    def encoded(sample: layouts.Sample) -> RowSequence | str:
        if isinstance(sample, StoredRow):
            compare_with_sources(table, sample)
            return sample
        if isinstance(sample, TextSample):
            tally.seen |= Seen.TEXTS if sample.prompt is None else Seen.COMPLETIONS
            return next(texts)
        tally.seen |= Seen.CHATS if sample.prompt_messages is None else Seen.COMPLETIONS
        return next(chats)

    for item in read:
        if isinstance(item, Unusable):
            yield item
            continue
        found = [*map(encoded, item.samples)]
        sequences = [sequence for sequence in found if not isinstance(sequence, str)]
        if len(sequences) < len(found):
            reason = next(entry for entry in found if isinstance(entry, str))
            yield Unusable(template_fails.RULE.code, reason.rstrip("."))
        else:
            sequences[0].ignored = item.ignored or sequences[0].ignored
            yield sequences


def scan_rows(
    handle: TokenizerHandle, training: Training, file: str, row_format: RowFormat, batch: RowBatch
) -> Tally:
    table, tally = id_table(handle, training.template), Tally(len(batch.rows))
    sequences, numbers = list[RowSequence](), list[int]()
    for number, row in enumerate(
        read_rows(table, training, row_format, batch.rows, tally), batch.first
    ):
        if isinstance(row, Unusable):
            tally.note(row.code, file, [number])
        else:
            sequences += row
            numbers += [number] * len(row)
    checked = documents.of_rows(table, training, sequences)
    tally.check(checked, file, np.array(numbers, np.int64))
    for chat in (sequence for sequence in sequences if isinstance(sequence, EncodedChat)):
        if chat.rendered.marked is None:
            tally.seen |= Seen.INFERRED_MASKS
        for message in map(chat.conversation.messages.__getitem__, chat.rendered.untrained):
            tally.mapped |= message.keys() & {*UNTRAINED_KEYS}
    if row_format.layout in layouts.STORED:
        wanted = _SAMPLES_OF_THE_FIRST_BATCH if batch.first == 1 else _SAMPLES_OF_A_LATER_ONE
        _count_stored(tally, checked, wanted)
    return tally


def failure_of_row(error: TokvizError) -> Unusable:
    """Word an error that one row causes when it is scanned alone."""
    if not isinstance(error, WorkerError):
        return Unusable(bad_row.RULE.code, str(error).rstrip("."))
    cause = error.cause.partition(". ")[0]
    if str(error).startswith(TEMPLATE_ORIGIN):
        reason = f"the chat template {cause.removeprefix('it ')}"
        return Unusable(template_fails.RULE.code, reason)
    return Unusable(bad_row.RULE.code, cause)


def _count_stored(tally: Tally, checked: Documents, wanted: int) -> None:
    """Count what could and could not be checked of stored ids, and take so many samples of them."""
    rows = [row for row in checked.sequences if isinstance(row, StoredRow)]
    tally.unused = {name for row in rows for name in row.unused}
    if any(row.trained is None and row.target_tokens is None for row in rows):
        tally.seen |= Seen.IDS_WITHOUT_MASK
    is_partial = (checked.trained_lengths > 0) & (checked.trained_lengths < checked.lengths - 1)
    should_have_turns = is_partial | checked.training.spares_prompts
    chats, has_template = {*checked.chats.chats}, bool(checked.table.chat_format.templates)
    others = [d for d in checked.stored.documents if d.number not in chats and not d.is_chunk]
    # A rollout says itself where its prompt ends.
    others = [document for document in others if has_template or document.sampled_from is None]
    tally.stored_chats = len(chats)
    tally.unplaced_masks = sum(bool(should_have_turns[document.number]) for document in others)
    if checked.stored.documents and spelling_of(checked.table) is None:
        tally.seen |= Seen.IDS_NOT_ENCODED_AGAIN

    for row in rows[:: len(rows) // wanted + 1]:
        tally.samples += _parts_encoded_apart(row)
    prompts = checked.stored_prompts or (checked.tokens - checked.trained)
    step = len(prompts.start) // wanted + 1
    for start, stop in zip(prompts.start[::step], prompts.stop[::step], strict=True):
        tally.prompt_samples.append(checked.ids[start:stop][:SAMPLE_TOKENS].copy())


def _parts_encoded_apart(sequence: TokenSequence) -> list[Ints]:
    """Cut the start of a row where its mask changes and where its documents start."""
    kept = slice(None) if sequence.attended is None else sequence.attended
    marks = np.zeros(len(sequence.ids), np.int64)
    if sequence.starts is not None:
        marks[sequence.starts[sequence.starts < len(marks)]] = 2
    parts = np.cumsum(marks) + (0 if sequence.trained is None else sequence.trained)
    ids, parts = sequence.ids[kept][:SAMPLE_TOKENS], parts[kept][:SAMPLE_TOKENS]
    return [part.copy() for part in np.split(ids, np.flatnonzero(np.diff(parts)) + 1)]
