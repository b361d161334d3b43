"""Tokenize the texts and the conversations of a batch, and work out which tokens are trained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tokviz.analysis.audit.id_table import UNKNOWN, IdTable
from tokviz.analysis.audit.layouts import ChatSample, TextSample
from tokviz.analysis.audit.sequences import EncodedChat, EncodedText, shared_length
from tokviz.analysis.chat.chat_tokens import overlapping
from tokviz.analysis.chat.conversation import CONTINUE
from tokviz.analysis.chat.sanitizing import Segment, encode_segments
from tokviz.analysis.chat.turns import RenderedChat
from tokviz.model.text import Ints, byte_offsets
from tokviz.runtime.errors import native_errors


def encode_texts(table: IdTable, samples: Sequence[TextSample]) -> Iterator[EncodedText]:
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
        spans = table.view.encode_with_spans(text, specials=True) if is_suspect else None
        yield EncodedText(
            ids, trained, should_end=False, title=title, text=text, prompt_ids=alone, spans=spans
        )


def encode_chats(table: IdTable, samples: Sequence[ChatSample]) -> Iterator[EncodedChat | str]:
    """Encode each conversation as `apply_chat_template` does, or yield the template's error."""
    prompts = [
        replace(
            c.without_variable(CONTINUE), messages=c.messages[:count], add_generation_prompt=True
        )
        for c, count, _ in samples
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
            yield _with_mask(table, sample, chat, ids, prompt)


def _encoded(table: IdTable, texts: list[str], specials: bool) -> list[Ints]:
    with native_errors("the tokenizer fails on it"):
        return table.view.encode_batch(texts, specials).split()


def _with_mask(
    table: IdTable, sample: ChatSample, chat: RenderedChat, ids: Ints, prompt_ids: Ints | None
) -> EncodedChat:
    assert chat.text is not None
    text, data, spans = chat.text, chat.text.encode(), None
    start: Ints
    if b"".join(map(table.surfaces.__getitem__, ids.tolist())) == data:  # As most often.
        lengths = table.lengths[ids]
        end = np.cumsum(lengths)
        start = end - lengths
    else:
        spans = encode_segments(table.view, chat.segments or [Segment(text, False)])
        start, end = spans.start, np.maximum.accumulate(spans.end)
    offsets = None if len(data) == len(text) else byte_offsets(text)

    answers = [span for n, span in chat.answers.items() if n >= (sample.prompt_messages or 0)]
    trained = answers if chat.marked is None else chat.marked
    if sample.prompt_messages and answers:
        trained = [span for span in trained if span[1] > answers[0][0]]
    return EncodedChat(
        ids,
        overlapping(start, end, trained, offsets),
        title=sample.title,
        text=text,
        prompt_ids=prompt_ids,
        spans=spans,
        conversation=sample.conversation,
        rendered=chat,
        start=start,
        end=end,
        offsets=offsets,
    )
