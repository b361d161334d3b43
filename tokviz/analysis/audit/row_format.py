"""Tell from the first rows of a file how to read them all."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from tokviz.analysis.audit import layouts
from tokviz.analysis.audit.fields import named_value
from tokviz.analysis.audit.id_rows import IdFormat
from tokviz.analysis.audit.id_table import BLANK, CONTROL, END, PAD, IdTable, id_table
from tokviz.analysis.audit.layouts import ChatSample, RowFormat, TextSample
from tokviz.analysis.audit.sequences import StoredRow
from tokviz.analysis.audit.training import Training
from tokviz.analysis.chat.conversation import EXAMPLE, Conversation
from tokviz.corpus.lines import BadRowError
from tokviz.corpus.records import TEXT, as_record, fold_keys
from tokviz.corpus.rows import RowBatch
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.ids import MASKED
from tokviz.loading.isolation import run_isolated
from tokviz.model.text import Ints
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Option
from tokviz.runtime.wording import listing

_ROWS_TO_TELL_BY = 200
_SHORTEST_CHUNK = 16
_LABELS_COMPARED = 8


def tell_format(
    handle: TokenizerHandle,
    training: Training,
    name: str,
    container: str,
    field: str | None,
    first: RowBatch,
) -> RowFormat:
    """Tell a file's format by its first batch, in the tokenizer's worker."""
    job = partial(
        _format_of, handle, training, name, container, field, first.rows[:_ROWS_TO_TELL_BY]
    )
    return run_isolated(job, [handle], workers.LOADING_SIZE, slow=True)


def _format_of(
    handle: TokenizerHandle,
    training: Training,
    name: str,
    container: str,
    field: str | None,
    rows: Sequence[Any],
) -> RowFormat:
    """Take a file for the layout that most of these rows have."""
    records, errors, is_json = [], [], container == "json-lines"
    for row in rows:
        try:
            records.append(fold_keys(as_record(row, is_json, field)))
        except BadRowError as error:
            errors.append(error)
    if not records:
        raise errors[0].at(f"{name}: no row can be read, starting with the first")
    named = (layouts.layout_of(record, field) for record in records)
    counts = Counter(["text"] if container == "text" else filter(None, named))
    if not counts:
        fields = listing([repr(key[:40]) for key in records[0]], 8) or "none"
        raise TokvizError(
            f"{name}: its rows have no layout that tokviz knows, such as messages, input_ids, "
            f"prompt and completion, or {field or TEXT}. Their fields are {fields}.",
            Option.FIELD,
        )
    ((layout, _),) = counts.most_common(1)
    table = id_table(handle, training.template)
    how = IdFormat(
        training.loss, bool(training.loss) or training.is_of_trainer, bool(training.cut_at)
    )
    row_format = RowFormat(layout, is_json, field, bool(table.chat_format.templates), how)
    if field and layout != "text" and all(named_value(r, field) is None for r in records):
        row_format = row_format._replace(lacks_field=True)

    samples = list[layouts.Sample]()
    for row in rows:
        with suppress(TokvizError):
            samples += row_format.read(row).samples
    if any(isinstance(sample, ChatSample) for sample in samples):
        if not row_format.has_template:
            raise TokvizError(
                f"{name}: it holds conversations, but {handle.name} has no chat template. "
                "Name the folder of the model that is trained on them.",
                Option.TEMPLATE,
            )
        # A template that hangs on any conversation is no fault of the rows.
        table.render([Conversation(EXAMPLE)])
    stored = [s for s in samples if isinstance(s, StoredRow) and s.prompt_length is None]
    return row_format._replace(
        joins_texts=any(isinstance(s, TextSample) and s.prompt is not None for s in samples),
        ids=how._replace(
            are_chunks=training.cuts_anywhere or _are_chunks(table, stored),
            labels_are_targets=_labels_are_targets(table, stored),
        ),
    )


def _are_chunks(table: IdTable, rows: Sequence[StoredRow]) -> bool:
    """Tell whether rows were cut from a stream: of one length, with end tokens inside.

    Truncated chats look like that too, but they all start with the same markup.
    """
    lengths = [len(row.ids) for row in rows]  # The last can be what was left over.
    usual = max(lengths, default=0)
    if lengths.count(usual) < max(len(rows) - 1, 2) or usual < _SHORTEST_CHUNK:
        return False
    if sum(row.attended is not None and not row.attended.all() for row in rows) > 1:
        return False
    has_mask = any(row.trained is not None and not row.trained[1:].all() for row in rows)
    starts = {int(row.ids[0]) for row in rows}
    is_markup = table.has(np.array([*starts]), CONTROL).all() and bool(table.chat_format.templates)
    opens_alike = len({tuple(row.ids[:2]) for row in rows}) <= min(2, len(rows) - 1)
    if opens_alike and (is_markup or has_mask):
        return False
    has_end_inside, ending = False, 0
    for row in rows:
        last_word = np.flatnonzero(~table.has(row.ids, BLANK | END | PAD)).max(initial=0)
        has_end_inside |= bool(table.has(row.ids[:last_word], END).any())
        ending += bool(table.has(row.ids[last_word:], END | PAD).any())
    return has_end_inside and 2 * ending <= len(rows)


def _labels_are_targets(table: IdTable, rows: Sequence[StoredRow]) -> bool:
    """Tell whether most labels are something else than the ids, shifted or not.

    Their lengths show that, unless they are a stretch of the ids. So do their values, for a
    tokenizer that ends each text as T5 and BERT do, and that has no chat template.
    """
    in_template = table.view.encode("", specials=True)[-1:]
    is_encoder = table.has(in_template, END).any() and not table.chat_format.templates

    def is_something_else(ids: Ints, labels: Ints) -> bool:
        def fits(shifted: Ints) -> bool:
            some = labels[: len(shifted)]
            return bool(((some == shifted[: len(some)]) | (some == MASKED)).all())

        if abs(len(labels) - len(ids)) <= 1:
            return bool(is_encoder and not any(fits(ids[shift:]) for shift in range(3)))
        trained = labels[labels != MASKED][:_LABELS_COMPARED].astype(ids.dtype)
        return bool(is_encoder or len(trained) < 3 or trained.tobytes() not in ids.tobytes())

    found = [is_something_else(row.ids, row.labels) for row in rows if row.labels is not None]
    return 2 * sum(found) > len(found)
