"""Tokenize the texts and the conversations of a batch, and find the faults in their text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tokviz.analysis.audit.id_table import CONTROL, UNKNOWN, IdTable, id_table
from tokviz.analysis.audit.layouts import ChatSample, TextSample
from tokviz.analysis.audit.sequences import Faults, TokenSequence
from tokviz.analysis.chat.chat_tokens import left_out, overlapping
from tokviz.analysis.chat.control_tokens import ControlTokens, pattern_of
from tokviz.analysis.chat.conversation import ChatFormat, Conversation, texts_of
from tokviz.analysis.chat.turns import RenderedChat, Span, lay_out
from tokviz.analysis.stats.losses import LossMeter
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.spans import ByteStatus, TokenSpans
from tokviz.model.text import Ints, byte_offsets, white_space_bytes
from tokviz.runtime.errors import native_errors
from tokviz.runtime.wording import quoted

_LOST = (ByteStatus.DROPPED, ByteStatus.UNKNOWN)
_WINDOW_TOKENS = 32
_CONTEXT = 6


class Failure(NamedTuple):
    """A conversation that the template refuses."""

    error: str


class EncodedChats(NamedTuple):
    sequences: list[TokenSequence | Failure]
    inferred: bool
    """Whether any mask had to be inferred."""


def encode_texts(handle: TokenizerHandle, samples: Sequence[TextSample]) -> list[TokenSequence]:
    """Encode each text with the tokens that the tokenizer adds, and its prompt by itself too."""
    if not samples:
        return []
    table = id_table(handle)
    texts = [sample.text for sample in samples]
    batch = _encoded(table, texts, specials=True)
    has_unknown = np.array([(table.flags_of(ids) & UNKNOWN).any() for ids in batch])
    may_lose = _loss_meter(table).lost_bytes(texts, has_unknown) > 0
    prompts = [sample.prompt for sample in samples if sample.prompt is not None]
    prompt_ids = iter(_encoded(table, prompts, specials=True))
    probe = table.view.encode_with_spans("a", specials=True)
    appended = int((probe.inserted & (probe.start > 0)).sum())

    sequences = []
    for sample, ids, is_suspect in zip(samples, batch, may_lose, strict=True):
        sequence = TokenSequence(ids, should_end=False, text=sample.text, title=sample.title)
        if is_suspect:
            spans = table.view.encode_with_spans(sample.text, specials=True)
            sequence.faults, sequence.loss_detail = _lost(sample.text, spans)
        if sample.prompt is not None:
            prompt = next(prompt_ids)
            prompt = prompt[: len(prompt) - appended]
            shared = _shared_length(prompt, ids)
            sequence.trained = np.arange(len(ids)) >= shared
            if shared < len(prompt):
                sequence.faults["boundary-merge"] = np.array([min(shared, len(ids) - 1)])
        sequences.append(sequence)
    return sequences


def encode_chats(handle: TokenizerHandle, samples: Sequence[ChatSample]) -> EncodedChats:
    """Render and encode each conversation as `apply_chat_template` does, with its mask."""
    if not samples:
        return EncodedChats([], inferred=False)
    table, tokens = id_table(handle), ControlTokens.of(handle)
    prompts = [
        replace(c, messages=c.messages[:count], add_generation_prompt=True)
        for c, count, _ in samples
        if count
    ]
    conversations = [*(sample.conversation for sample in samples), *prompts]
    chats = lay_out(ChatFormat.of(handle.info), tokens, conversations)
    batch = _encoded(table, [chat.text or "" for chat in chats], specials=False)
    prompt_ids = iter(batch[len(samples) :])
    sequences: list[TokenSequence | Failure] = []
    for sample, chat, ids in zip(samples, chats, batch, strict=False):
        prompt = next(prompt_ids) if sample.prompt_messages else None
        if chat.text is None or not len(ids):
            sequences.append(Failure(chat.error or "The chat template writes nothing."))
        else:
            sequences.append(_chat_sequence(table, tokens, sample, chat, ids, prompt))
    return EncodedChats(sequences, any(chat.text and chat.marked is None for chat in chats))


def _encoded(table: IdTable, texts: list[str], specials: bool) -> list[Ints]:
    with native_errors("the tokenizer fails on it"):
        return table.view.encode_batch(texts, specials).split()


def _chat_sequence(
    table: IdTable,
    tokens: ControlTokens,
    sample: ChatSample,
    chat: RenderedChat,
    ids: Ints,
    prompt: Ints | None,
) -> TokenSequence:
    assert chat.text is not None
    text, data, faults, detail = chat.text, chat.text.encode(), Faults(), ""
    start: Ints
    if b"".join(map(table.surfaces.__getitem__, ids.tolist())) == data:  # As most often.
        lengths = table.lengths[ids]
        end = np.cumsum(lengths)
        start = end - lengths
    else:
        spans = table.view.encode_with_spans(text, specials=False)
        start, end = spans.start, np.maximum.accumulate(spans.end)
        faults, detail = _lost(text, spans)
    offsets = None if len(data) == len(text) else byte_offsets(text)

    answers = [span for n, span in chat.answers.items() if n >= (sample.prompt_messages or 0)]
    trained = answers if chat.marked is None else chat.marked
    if sample.prompt_messages and answers:
        trained = [span for span in trained if span[1] > answers[0][0]]

    if prompt is not None:
        shared = _shared_length(prompt, ids)
        merged = [min(shared, len(ids) - 1)] if shared < len(prompt) else []
    else:
        boundaries = [first if offsets is None else int(offsets[first]) for first, _ in answers]
        merged = _merged_boundaries(table, data, ids, start, boundaries)
    if merged:
        faults["boundary-merge"] = np.array(merged)

    if typed := _with_special_tokens(sample.conversation, chat, pattern_of(tokens.specials)):
        is_inside = overlapping(start, end, typed, offsets)
        places = np.flatnonzero(is_inside & (table.flags_of(ids) & CONTROL > 0))
        if len(places):  # The tokenizer can spell it out.
            faults["special-in-content"] = places
    if chat.left_out and "text-lost" not in faults:
        before = [span[1] for n, span in chat.contents.items() if n < chat.left_out[0]]
        count = overlapping(start, end, [(0, max(before, default=0))], offsets).sum()
        faults["text-lost"] = np.array([min(count, len(ids) - 1)])
        detail = f"the {left_out(sample.conversation, chat)}"
    mask = overlapping(start, end, trained, offsets)
    return TokenSequence(
        ids, mask, text=text, title=sample.title, faults=faults, loss_detail=detail
    )


def _with_special_tokens(
    conversation: Conversation, chat: RenderedChat, special: re.Pattern[str]
) -> list[Span]:
    """Return the stretches of a chat in which a special token comes from a message."""
    assert chat.text is not None
    spans = []
    for index, message in enumerate(conversation.messages):
        if index in chat.contents and any(map(special.search, texts_of(message))):
            spans.append(chat.contents[index])
        # Thinking and tool calls have no marks, and are found by the text around the token.
        others = [value for key, value in message.items() if key not in ("role", "content")]
        for string in _strings(others):
            for token in special.finditer(string):
                around = string[max(0, token.start() - _CONTEXT) : token.end() + _CONTEXT].strip()
                around = f'"{around}"' if around == token[0] else around
                if (found := chat.text.find(around)) >= 0:
                    spans.append((found, found + len(around)))
    return spans


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _strings(entry)


def _merged_boundaries(
    table: IdTable, data: bytes, ids: Ints, start: Ints, boundaries: list[int]
) -> list[int]:
    """Return the tokens at which the ids of the text before an answer depart from the whole's.

    No token reaches across a control token, so only the text from the last one is encoded. If that
    is far back, a window around the boundary is encoded instead, which keeps the cost linear.
    """
    controls = np.flatnonzero(table.flags[ids] & CONTROL)
    merged = []
    for boundary, count in zip(boundaries, start[controls].searchsorted(boundaries), strict=True):
        first, after = int(controls[count - 1]) if count else 0, int(start.searchsorted(boundary))
        begin = start[first] if count else 0
        if after - first <= _WINDOW_TOKENS:
            alone = _header_ids(table, data[begin:boundary].decode(errors="ignore"))
            whole = ids[first : first + len(alone)].tolist()
        else:  # Both start inside the text, so they share any effect of the cut.
            begin, stop = start[after - _WINDOW_TOKENS], after + _WINDOW_TOKENS
            ends = boundary, start[stop] if stop < len(start) else len(data)
            texts = (data[begin:end].decode(errors="ignore") for end in ends)
            alone, whole = (table.view.encode(text, specials=False).tolist() for text in texts)
            first = after - len(alone)
        if alone != whole[: len(alone)]:
            shared = _shared_length(np.array(alone), np.array(whole))
            merged.append(min(max(first + shared, 0), len(ids) - 1))
    return merged


@lru_cache(maxsize=64)
def _header_ids(table: IdTable, header: str) -> list[int]:
    ids: list[int] = table.view.encode(header, specials=False).tolist()
    return ids


def _shared_length(first: Ints, second: Ints) -> int:
    size = min(len(first), len(second))
    differing = np.flatnonzero(first[:size] != second[:size])
    return int(differing[0]) if len(differing) else size


def _lost(text: str, spans: TokenSpans) -> tuple[Faults, str]:
    """Find the tokens at each byte that is unknown or dropped, and name the first such character.

    White space does not count.
    """
    if not len(spans) or not (is_lost := np.isin(spans.status, _LOST)).any():
        return {}, ""
    lost = np.flatnonzero(is_lost & ~white_space_bytes(text))
    if not len(lost):
        return {}, ""
    tokens = np.unique(np.maximum(spans.start.searchsorted(lost, "right") - 1, 0))
    character = text[byte_offsets(text).searchsorted(lost[0], "right") - 1]
    fate = ByteStatus(spans.status[lost[0]]).name.lower()
    return {"text-lost": tokens}, f"{quoted(character)} (U+{ord(character):04X}) is {fate}"


@lru_cache(maxsize=2)
def _loss_meter(table: IdTable) -> LossMeter:
    return LossMeter(table.view)
