"""Tokenize the texts and the conversations of a batch, and work out which tokens are trained.

Stored ids need neither. They are decoded, if their row also has text to compare them with.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tokviz.analysis.audit.id_table import UNKNOWN, IdTable
from tokviz.analysis.audit.layouts import ChatSample, TextSample
from tokviz.analysis.audit.sequences import EncodedChat, EncodedText, StoredRow
from tokviz.analysis.audit.training import ALL, COMPLETION, Training
from tokviz.analysis.chat.chat_tokens import overlapping
from tokviz.analysis.chat.conservation import Dropped, missing_from, search_for_dropped
from tokviz.analysis.chat.conversation import CONTINUE
from tokviz.analysis.chat.sanitizing import Segment, encode_segments
from tokviz.analysis.chat.turns import RenderedChat
from tokviz.corpus.records import COMPLETIONS, MESSAGE_LISTS, PROMPTS, TEXT
from tokviz.model.text import Ints, byte_offsets, shared_length
from tokviz.runtime.errors import native_errors

_SOURCES = {TEXT, *MESSAGE_LISTS, *PROMPTS, *COMPLETIONS}
"""The columns that ids are made from."""


def encode_texts(
    table: IdTable, training: Training, samples: Sequence[TextSample]
) -> Iterator[EncodedText]:
    """Encode each text with the tokens that the tokenizer adds, and its prompt by itself too."""
    texts = [sample.text for sample in samples]
    batch = _encoded(table, texts, specials=True)
    has_unknown = np.zeros(len(batch), bool)
    if table.ids_with(UNKNOWN):
        has_unknown[:] = [(table.flags[ids] & UNKNOWN).any() for ids in batch]
    may_lose = table.loss_meter.lost_bytes(texts, has_unknown) > 0
    prompts = [sample.prompt for sample in samples if sample.prompt is not None]
    prompt_ids = iter(_encoded(table, prompts, specials=True))
    probe = table.view.encode_with_spans("a", specials=True)
    appended = int((probe.inserted & (probe.start > 0)).sum())

    for (text, prompt, title), ids, is_suspect in zip(samples, batch, may_lose, strict=True):
        alone = None if prompt is None else next(prompt_ids)[: -appended or None]
        trained = None if alone is None else np.arange(len(ids)) >= shared_length(alone, ids)
        if trained is not None and training.loss == ALL:
            trained[:] = True
        spans = table.view.encode_with_spans(text, specials=True) if is_suspect else None
        yield EncodedText(
            ids,
            trained,
            should_end=False,
            title=title,
            text=text,
            prompt_ids=alone,
            spans=spans,
            answer=None if prompt is None else text[len(prompt) :],
        )


def encode_chats(
    table: IdTable, training: Training, samples: Sequence[ChatSample]
) -> Iterator[EncodedChat | str]:
    """Encode each conversation as `apply_chat_template` does, or yield the template's error."""
    samples = [_as_trained(sample, training) for sample in samples]
    prompts = [
        replace(
            c.without_variable(CONTINUE), messages=c.messages[:count], add_generation_prompt=True
        )
        for c, count, *_ in samples
        if count
    ]
    chats = table.render([*(sample.conversation for sample in samples), *prompts])
    batch = _encoded(table, [chat.text or "" for chat in chats], specials=False)
    for place, chat in enumerate(chats):
        if chat.segments:
            batch[place] = encode_segments(table.view, chat.segments).ids
    prompt_ids = iter(batch[len(samples) :])
    for sample, chat, ids in zip(samples, chats, batch, strict=False):
        prompt = next(prompt_ids) if sample.prompt_messages else None
        if chat.text is None or not len(ids):
            yield chat.error or "The chat template writes nothing."
        else:
            yield _with_mask(table, training.loss, sample, chat, ids, prompt)


def compare_with_sources(table: IdTable, row: StoredRow) -> None:
    """Look for the strings that stand beside stored ids in the text of those."""
    if not (row.conversation or row.columns):
        return
    row.text = table.spell(row.ids)[0].decode(errors="replace")
    if row.is_chunk:
        return

    def as_decoded(string: str) -> str:
        return table.spell(_encoded(table, [string], False)[0])[0].decode(errors="replace")

    dropped = search_for_dropped(row.conversation, row.text, as_decoded) if row.conversation else []
    ignored: list[Dropped] = []
    for name, string in row.columns:
        if spans := missing_from(row.text, string, as_decoded):
            is_source = name in (*_SOURCES, row.title) and not row.conversation
            (dropped if is_source else ignored).append(Dropped(f"the column {name}", string, spans))
    row.dropped, row.ignored = dropped, ignored


def _as_trained(sample: ChatSample, training: Training) -> ChatSample:
    """Set the variables. A conversation's completion starts at the assistant's last message."""
    if training.variables:
        conversation = sample.conversation.with_variables(**training.variables)
        sample = sample._replace(conversation=conversation)
    if training.loss == COMPLETION and sample.prompt_messages is None:
        roles = enumerate(message["role"] for message in sample.conversation.messages)
        last = max((n for n, role in roles if role == "assistant"), default=None)
        sample = sample._replace(prompt_messages=last)
    return sample


def _encoded(table: IdTable, texts: list[str], specials: bool) -> list[Ints]:
    with native_errors("the tokenizer fails on it"):
        return table.view.encode_batch(texts, specials).split()


def _with_mask(
    table: IdTable,
    loss: str | None,
    sample: ChatSample,
    chat: RenderedChat,
    ids: Ints,
    prompt_ids: Ints | None,
) -> EncodedChat:
    assert chat.text is not None
    text, data, spans = chat.text, chat.text.encode(), None
    spelled, edges = table.spell(ids)
    if spelled == data:  # As most often.
        start, end = edges[:-1], edges[1:]
    else:
        spans = encode_segments(table.view, chat.segments or [Segment(text, False)])
        start, end = spans.start, np.maximum.accumulate(spans.end)
    offsets = None if len(data) == len(text) else byte_offsets(text)

    if loss == ALL:
        trained = np.ones(len(ids), bool)
    elif loss == COMPLETION and prompt_ids is not None:
        trained = np.arange(len(ids)) >= shared_length(prompt_ids, ids)
        trained &= ~overlapping(start, end, chat.untrained_spans, offsets)
    else:
        marked = chat.trained
        if sample.prompt_messages:
            after = (start for n, (start, _) in chat.answers.items() if n >= sample.prompt_messages)
            first = next(after, len(text))
            marked = [span for span in marked if span[1] > first]
        trained = overlapping(start, end, marked, offsets)
    # Only before an answer is the prompt what the model will be given.
    following = sample.conversation.messages[sample.prompt_messages or 0 :][:1]
    is_answered = any(message["role"] == "assistant" for message in following)
    return EncodedChat(
        ids,
        trained,
        has_filled_keys=sample.has_filled_keys,
        dropped=chat.dropped,
        title=sample.title,
        text=text,
        prompt_ids=prompt_ids if is_answered else None,
        spans=spans,
        conversation=sample.conversation,
        rendered=chat,
        start=start,
        end=end,
        offsets=offsets,
    )
