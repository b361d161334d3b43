"""Audit a batch of rows. These functions run in the worker that has the tokenizer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.audit import documents, layouts
from tokviz.analysis.audit.encoding import encode_chats, encode_texts
from tokviz.analysis.audit.id_table import BLANK, END, PAD, IdTable, id_table
from tokviz.analysis.audit.layouts import ChatSample, RowFormat, TextSample
from tokviz.analysis.audit.origin import SAMPLE_TOKENS
from tokviz.analysis.audit.rules import bad_row, template_fails
from tokviz.analysis.audit.sequences import EncodedChat, EncodedText, TokenSequence
from tokviz.analysis.audit.tally import EMPTY, Tally
from tokviz.analysis.chat.conversation import EXAMPLE, Conversation
from tokviz.analysis.chat.template import TEMPLATE_ORIGIN
from tokviz.corpus.lines import BadRowError
from tokviz.corpus.records import TEXT, fold_keys
from tokviz.corpus.rows import RowBatch, RowFile
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.ids import MASKED
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Option
from tokviz.runtime.wording import listing
from tokviz.runtime.workers import WorkerError

_ROWS_TO_TELL_BY = 200
_SHORTEST_CHUNK = 16
_SAMPLES_OF_THE_FIRST_BATCH, _SAMPLES_OF_A_LATER_ONE = 100, 4


class Unusable(NamedTuple):
    """A row that gives no tokens."""

    code: str
    reason: str


def tell_format(handle: TokenizerHandle, file: RowFile, first_rows: Sequence[Any]) -> RowFormat:
    """Take a file for the layout that most of its first rows have."""
    records, errors = [], []
    for row in first_rows[:_ROWS_TO_TELL_BY]:
        try:
            records.append(fold_keys(file.record(row)))
        except BadRowError as error:
            errors.append(error)
    if not records:
        raise errors[0].at(f"{file.name}: no row can be read, starting with the first")
    named = (layouts.layout_of(record, file.field) for record in records)
    counts = Counter(["text"] if file.container == "text" else filter(None, named))
    if not counts:
        fields = listing([repr(name[:40]) for name in records[0]], 8) or "none"
        raise TokvizError(
            f"{file.name}: its rows have no layout that tokviz knows, such as messages, input_ids, "
            f"prompt and completion, or {file.field or TEXT}. Their fields are {fields}.",
            Option.FIELD,
        )
    ((layout, _),) = counts.most_common(1)
    row_format = RowFormat(layout, file, bool(handle.info.chat_templates))
    field = file.field if layout != "text" else None
    if field and all(layouts.named_value(record, field) is None for record in records):
        row_format = row_format._replace(absent_field=field)

    table, samples = id_table(handle), list[layouts.Sample]()
    for row in first_rows[:_ROWS_TO_TELL_BY]:
        with suppress(TokvizError):
            samples += row_format.samples(row)
    if any(isinstance(sample, ChatSample) for sample in samples):
        if not row_format.has_template:
            raise TokvizError(
                f"{file.name}: it holds conversations, but {handle.name} has no chat template. "
                "Name the folder of the model that is trained on them."
            )
        # A template that hangs on any conversation is no fault of the rows.
        table.render([Conversation(EXAMPLE)])
    stored = [sample for sample in samples if isinstance(sample, TokenSequence)]
    return row_format._replace(
        joins_texts=any(isinstance(s, TextSample) and s.prompt is not None for s in samples),
        are_chunks=_are_chunks(table, stored),
        labels_are_targets=_labels_are_targets(table, stored),
    )


def read_rows(
    table: IdTable, row_format: RowFormat, rows: Sequence[Any]
) -> Iterator[list[TokenSequence] | Unusable]:
    """Yield each row's sequences. All texts are encoded in one batch, and so are all chats."""
    read: list[Sequence[layouts.Sample] | Unusable] = []
    for row in rows:
        try:
            read.append(row_format.samples(row) or Unusable(EMPTY, "its text is empty"))
        except TokvizError as error:
            read.append(Unusable(bad_row.RULE.code, str(error)))
    samples = [sample for entry in read if not isinstance(entry, Unusable) for sample in entry]
    texts = encode_texts(table, [s for s in samples if isinstance(s, TextSample)])
    chats = encode_chats(table, [s for s in samples if isinstance(s, ChatSample)])

    def encoded(sample: layouts.Sample) -> TokenSequence | str:
        if isinstance(sample, TokenSequence):
            return sample
        return next(texts) if isinstance(sample, TextSample) else next(chats)

    for entry in read:
        if isinstance(entry, Unusable):
            yield entry
            continue
        found = [*map(encoded, entry)]
        if errors := [error for error in found if isinstance(error, str)]:
            yield Unusable(template_fails.RULE.code, errors[0].rstrip("."))
        else:
            yield [sequence for sequence in found if not isinstance(sequence, str)]


def scan_rows(
    handle: TokenizerHandle, file: str, row_format: RowFormat, max_len: int | None, batch: RowBatch
) -> Tally:
    table, tally = id_table(handle), Tally(len(batch.rows))
    sequences, numbers = list[TokenSequence](), list[int]()
    for number, row in enumerate(read_rows(table, row_format, batch.rows), batch.first):
        if isinstance(row, Unusable):
            tally.note(row.code, file, [number])
        else:
            sequences += row
            numbers += [number] * len(row)
    tally.check(documents.of_rows(table, max_len, sequences), file, np.array(numbers, np.int64))
    chats = (sequence for sequence in sequences if isinstance(sequence, EncodedChat))
    tally.inferred = any(chat.rendered.marked is None for chat in chats)
    stored = [sequence for sequence in sequences if not isinstance(sequence, EncodedText)]
    wanted = _SAMPLES_OF_THE_FIRST_BATCH if batch.first == 1 else _SAMPLES_OF_A_LATER_ONE
    for sequence in stored[:: len(stored) // wanted + 1]:
        tally.samples += _parts_encoded_apart(sequence)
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


def _parts_encoded_apart(sequence: TokenSequence) -> list[Ints]:
    """Cut the start of a row where its mask changes and where its documents start."""
    kept = slice(None) if sequence.attended is None else sequence.attended
    marks = np.zeros(len(sequence.ids), np.int64)
    if sequence.starts is not None:
        marks[sequence.starts[sequence.starts < len(marks)]] = 2
    parts = np.cumsum(marks) + (0 if sequence.trained is None else sequence.trained)
    ids, parts = sequence.ids[kept][:SAMPLE_TOKENS], parts[kept][:SAMPLE_TOKENS]
    return [part.copy() for part in np.split(ids, np.flatnonzero(np.diff(parts)) + 1)]


def _are_chunks(table: IdTable, rows: Sequence[TokenSequence]) -> bool:
    """Tell whether rows were cut from a stream: of one length, unmasked, with end tokens inside."""
    lengths = [len(row.ids) for row in rows]  # The last can be what was left over.
    if len({*lengths[:-1]}) != 1 or lengths.count(lengths[0]) < 2 or lengths[0] < _SHORTEST_CHUNK:
        return False
    masks = (mask for row in rows for mask in (row.trained, row.attended) if mask is not None)
    if not all(mask.all() for mask in masks):
        return False
    has_end_inside, ending = False, 0
    for row in rows:
        last_word = np.flatnonzero(~table.has(row.ids, BLANK | END | PAD)).max(initial=0)
        has_end_inside |= bool(table.has(row.ids[:last_word], END).any())
        ending += bool(table.has(row.ids[last_word:], END | PAD).any())
    return has_end_inside and 2 * ending <= len(rows)


def _labels_are_targets(table: IdTable, rows: Sequence[TokenSequence]) -> bool:
    """Tell whether most labels are something else than the ids, shifted or not.

    Their lengths show that. So do their values, for a tokenizer that ends each text as T5 and BERT
    do, and that has no chat template.
    """
    in_template = table.view.encode("", specials=True)[-1:]
    is_encoder = table.has(in_template, END).any() and not table.handle.info.chat_templates

    def is_something_else(ids: Ints, labels: Ints) -> bool:
        def fits(shifted: Ints) -> bool:
            some = labels[: len(shifted)]
            return bool(((some == shifted[: len(some)]) | (some == MASKED)).all())

        is_unrelated = is_encoder and not any(fits(ids[shift:]) for shift in range(3))
        return bool(abs(len(labels) - len(ids)) > 1 or is_unrelated)

    found = [is_something_else(row.ids, row.labels) for row in rows if row.labels is not None]
    return 2 * sum(found) > len(found)
