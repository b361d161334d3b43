"""Audit a batch of rows. These functions run in the worker that has the tokenizer."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.audit import layouts
from tokviz.analysis.audit.encoding import Failure, encode_chats, encode_texts
from tokviz.analysis.audit.id_table import END, id_table
from tokviz.analysis.audit.layouts import ChatSample, RowFormat, TextSample
from tokviz.analysis.audit.origin import SAMPLE_TOKENS
from tokviz.analysis.audit.sequences import TokenSequence, check
from tokviz.analysis.audit.tally import Tally
from tokviz.analysis.chat.control_tokens import ControlTokens
from tokviz.analysis.chat.conversation import EXAMPLE, ChatFormat, Conversation
from tokviz.analysis.chat.template import TEMPLATE_ORIGIN
from tokviz.analysis.chat.turns import lay_out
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
    if field and not any(layouts.has_field(record, field) for record in records):
        row_format = row_format._replace(absent_field=field)

    samples: list[layouts.Sample] = []
    for row in first_rows[:_ROWS_TO_TELL_BY]:
        with suppress(TokvizError):
            samples += row_format.samples(row)
    if not row_format.has_template and any(isinstance(s, ChatSample) for s in samples):
        raise TokvizError(
            f"{file.name}: it holds conversations, but {handle.name} has no chat template. Name "
            "the folder of the model that is trained on them."
        )
    if any(isinstance(sample, ChatSample) for sample in samples):
        # A template that hangs on any conversation is no fault of the rows.
        lay_out(ChatFormat.of(handle.info), ControlTokens.of(handle), [Conversation(EXAMPLE)])
    stored = [sample for sample in samples if isinstance(sample, TokenSequence)]
    return row_format._replace(
        joins_texts=any(isinstance(s, TextSample) and s.prompt is not None for s in samples),
        are_chunks=_are_chunks(handle, stored),
        labels_are_targets=_labels_are_targets(handle, stored),
    )


def read_rows(
    handle: TokenizerHandle, row_format: RowFormat, rows: Sequence[Any]
) -> tuple[list[list[TokenSequence] | Unusable], bool]:
    """Return each row's sequences, and whether a mask was inferred."""
    read: list[Sequence[layouts.Sample] | Unusable] = []
    for row in rows:
        try:
            read.append(row_format.samples(row) or Unusable("empty", "its text is empty"))
        except TokvizError as error:
            read.append(Unusable("bad-row", str(error)))
    samples = [sample for entry in read if not isinstance(entry, Unusable) for sample in entry]
    texts = iter(encode_texts(handle, [s for s in samples if isinstance(s, TextSample)]))
    encoded = encode_chats(handle, [s for s in samples if isinstance(s, ChatSample)])
    chats = iter(encoded.sequences)

    def sequences(entry: Sequence[layouts.Sample]) -> list[TokenSequence] | Unusable:
        found = [
            s
            if isinstance(s, TokenSequence)
            else next(texts if isinstance(s, TextSample) else chats)
            for s in entry
        ]
        if failure := next((f for f in found if isinstance(f, Failure)), None):
            return Unusable("template-fails", failure.error.rstrip("."))
        return [sequence for sequence in found if isinstance(sequence, TokenSequence)]

    return [e if isinstance(e, Unusable) else sequences(e) for e in read], encoded.inferred


def scan_rows(
    handle: TokenizerHandle, file: str, row_format: RowFormat, max_len: int | None, batch: RowBatch
) -> Tally:
    table = id_table(handle)
    rows, inferred = read_rows(handle, row_format, batch.rows)
    tally = Tally(len(rows), inferred=inferred)
    wanted = _SAMPLES_OF_THE_FIRST_BATCH if batch.first == 1 else _SAMPLES_OF_A_LATER_ONE
    stride = len(rows) // wanted + 1
    for number, row in enumerate(rows, batch.first):
        if isinstance(row, Unusable):
            tally.note(row.code, file, [number])
            continue
        codes: set[str] = set()
        for sequence in row:
            checked = check(sequence, table, max_len)
            tally.lengths.update(checked.lengths)
            tally.trained += checked.trained
            tally.cut += checked.cut
            tally.trained_cut += checked.trained_cut
            codes.update(checked.faults)
            if sequence.text is None and (number - batch.first) % stride == 0:
                tally.samples += _parts_encoded_apart(sequence)
        for code in codes:
            tally.note(code, file, [number])
    return tally


def failure_of_row(error: TokvizError) -> Unusable:
    """Word an error that one row causes when it is scanned alone."""
    if not isinstance(error, WorkerError):
        return Unusable("bad-row", str(error).rstrip("."))
    cause = error.cause.partition(". ")[0]
    if str(error).startswith(TEMPLATE_ORIGIN):
        return Unusable("template-fails", f"the chat template {cause.removeprefix('it ')}")
    return Unusable("bad-row", cause)


def _parts_encoded_apart(sequence: TokenSequence) -> list[Ints]:
    """Cut the start of a row where its mask changes and where its documents start."""
    kept = slice(None) if sequence.attended is None else sequence.attended
    marks = np.zeros(len(sequence.ids), np.int64)
    if sequence.starts is not None:
        marks[sequence.starts[sequence.starts < len(marks)]] = 2
    parts = np.cumsum(marks) + (0 if sequence.trained is None else sequence.trained)
    ids, parts = sequence.ids[kept][:SAMPLE_TOKENS], parts[kept][:SAMPLE_TOKENS]
    return [part.copy() for part in np.split(ids, np.flatnonzero(np.diff(parts)) + 1)]


def _are_chunks(handle: TokenizerHandle, rows: Sequence[TokenSequence]) -> bool:
    """Tell whether rows were cut from a stream: of one length, unmasked, with end tokens inside."""
    table = id_table(handle)
    lengths = {len(row.ids) for row in rows[:-1]}  # The last can be what was left over.
    if len(lengths) != 1 or lengths.pop() < _SHORTEST_CHUNK:
        return False
    masks = (mask for row in rows for mask in (row.trained, row.attended) if mask is not None)
    if not all(mask.all() for mask in masks):
        return False
    are_ends = [table.flags_of(row.ids) & END > 0 for row in rows]
    ending = sum(
        ends[-2:].any() or row.ids[-1] in table.pads
        for ends, row in zip(are_ends, rows, strict=True)
    )
    return any(ends[:-2].any() for ends in are_ends) and bool(2 * ending <= len(rows))


def _labels_are_targets(handle: TokenizerHandle, rows: Sequence[TokenSequence]) -> bool:
    """Tell whether most labels are something else than the ids, shifted or not.

    Their lengths show that. So do their values, for a tokenizer that ends each text as T5 and BERT
    do, and that has no chat template.
    """
    table = id_table(handle)
    in_template = table.view.encode("", specials=True)[-1:]
    is_encoder = (table.flags_of(in_template) & END).any() and not handle.info.chat_templates

    def is_something_else(ids: Ints, labels: Ints) -> bool:
        def fits(shifted: Ints) -> bool:
            some = labels[: len(shifted)]
            return bool(((some == shifted[: len(some)]) | (some == MASKED)).all())

        is_unrelated = is_encoder and not any(fits(ids[shift:]) for shift in range(3))
        return bool(abs(len(labels) - len(ids)) > 1 or is_unrelated)

    found = [is_something_else(row.ids, row.labels) for row in rows if row.labels is not None]
    return 2 * sum(found) > len(found)
