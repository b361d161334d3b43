r"""Read chats that are stored as ids back into their turns, by the template's `markup`.

    <|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello<|im_end|>\n
    opening           ^^ gap                               ^^^^^^^^^^^^^^^ closing

A turn marker that is part of no gap is where the ids depart from the template.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.markup import ASSISTANT, EARLIER, FINAL, USER, Gap, Markup, markup_of
from tokviz.analysis.audit.stored_text import StoredDocument, StoredText
from tokviz.model.text import Ints, Mask

_OTHER_MARKUP = re.compile(
    r"(?:<[^<>\s]{1,40}>\s*){0,2}?(?:<start_of_turn>|\[INST\]|"
    r"<(?:\||｜)(?:[^<>\s]{1,30}>\s?(?:<\|)?)?(?:system|user))".encode(),
    re.IGNORECASE,
)
"""How a chat starts in the usual formats, such as `<|im_start|>user` or `<s>[INST]`."""
_UNKNOWN = Gap(None, starts=[0])


class StoredChats(NamedTuple):
    """The turns of all chats in a batch. Tokens go by their index in `StoredText.ids`."""

    first: Ints
    last: Ints
    """Each message's first and last token that is more than white space."""
    end: Ints
    """For an answer, the last token of what ends its turn. Otherwise as `last`."""
    is_answer: Mask
    other_starts: Ints
    """Tokens inside answers at which training can also start, as after the reasoning."""
    empty: Ints
    """The end of each answer that has nothing in it."""
    departures: Ints
    """The tokens at which the markup is not the template's."""
    typed: Ints
    """The turn markers that stand inside a message."""
    chats: list[int]
    opened: list[int]
    finished: list[int]
    """The documents that are chats, that start as one does, and that end with a closed answer."""


@dataclass
class _Found:
    """What the fields of `StoredChats` are made from, in bytes."""

    turns: list[tuple[int, int, int, bool]] = field(default_factory=list)
    other_starts: list[int] = field(default_factory=list)
    empty: list[int] = field(default_factory=list)
    departures: list[int] = field(default_factory=list)
    typed: list[int] = field(default_factory=list)
    chats: list[int] = field(default_factory=list)
    opened: list[int] = field(default_factory=list)
    finished: list[int] = field(default_factory=list)


class _Turn(NamedTuple):
    gap: Gap
    gap_start: int
    start: int
    stop: int
    next_start: int
    """Where the markup after it stops. That is `stop` if the turn is cut off."""


def read_chats(table: IdTable, variables: Mapping[str, Any], text: StoredText) -> StoredChats:
    found = _Found()
    if text.documents and (markup := markup_of(table, variables)):
        for document in text.documents:
            _read(markup, text, document, found)

    def tokens(places: Any) -> Ints:
        return text.token_at(np.array(places, np.int64))

    start, stop, end, is_answer = np.array(found.turns, np.int64).reshape(-1, 4).T
    spans = tokens(start), tokens(stop - 1), tokens(end - 1), is_answer.astype(bool)
    places = tokens(found.other_starts), tokens(found.empty), tokens(found.departures)
    documents = found.chats, found.opened, found.finished
    return StoredChats(*spans, *places, tokens(found.typed), *documents)


def _read(markup: Markup, text: StoredText, document: StoredDocument, found: _Found) -> None:
    data, (start, stop) = text.data, text.offsets[[document.start, document.stop]].tolist()
    opening = markup.opening.match(data, start, stop)
    chats, departures, is_closed = _split(markup, data, start, stop, opening)
    turns = [turn for chat in chats for turn in chat]
    if not _is_chat(markup, data, opening, turns, departures):
        if not _OTHER_MARKUP.match(data, start, stop):
            return
        departures = departures[:1]
    if departures:
        typed = {at for chat in chats for at in _join_typed_markers(data, chat, is_closed)}
        departures = [at for at in departures if at not in typed]
        found.typed += typed
    if not opening or document.may_be_cut:
        known = next((turn.start for turn in turns[1:] if turn.gap is not _UNKNOWN), stop)
        is_cut_short = any(whole.startswith(data[start:stop]) for whole in markup.openings)
        departures = [place for place in departures if place >= known]
        departures += [] if document.may_be_cut or is_cut_short else [start]
    last = chats[-1][-1].gap
    is_finished = is_closed and (last.role == ASSISTANT or (len(turns) == 1 and not opening))
    found.chats.append(document.number)
    found.opened += [document.number] if opening else []
    found.finished += [document.number] if is_finished else []

    sampled = stop
    if document.sampled_from is not None:
        sampled = int(text.offsets[text.positions.searchsorted(document.sampled_from)])
    for chat in chats:
        if not document.may_be_cut:
            # What a model sampled is no fault of the markup.
            given = [turn for turn in chat if turn.stop < sampled or sampled == stop]
            ends_chat = len(given) == len(chat) and (is_finished or chat is not chats[-1])
            departures += _out_of_place(markup, data, given, ends_chat)
        for turn in chat:
            if turn.gap.role:
                _add_turn(markup, data, turn, found)
    found.departures += departures


def _is_chat(
    markup: Markup,
    data: bytes,
    opening: re.Match[bytes] | None,
    turns: list[_Turn],
    strays: list[int],
) -> bool:
    """Tell a chat from plain text, which can end in an end token or quote markup without tags."""
    if opening and (opening[1].removeprefix(markup.bos).strip() or (turns[1:] and not strays)):
        return True
    known = (turn for turn in turns[1:] if turn.gap is not _UNKNOWN)
    return any(markup.marker.search(data, turn.gap_start, turn.start) for turn in known)


def _join_typed_markers(data: bytes, turns: list[_Turn], is_closed: bool) -> Iterator[int]:
    """Yield each lone marker inside a message that then ends in order, and mend that turn."""
    for place in reversed(range(1, len(turns))):
        before, rest = turns[place - 1 : place + 1]
        if rest.gap is _UNKNOWN and before.gap.role and data[rest.start : rest.stop].strip():
            following = turns[place + 1].gap.role if place + 1 < len(turns) else None
            was_answer = before.gap.role == ASSISTANT
            is_last = place + 1 == len(turns) and is_closed and was_answer
            if is_last or (following and was_answer != (following == ASSISTANT)):
                turns[place - 1 : place + 1] = [
                    before._replace(stop=rest.stop, next_start=rest.next_start)
                ]
                yield rest.gap_start


def _split(
    markup: Markup, data: bytes, start: int, stop: int, opening: re.Match[bytes] | None
) -> tuple[list[list[_Turn]], list[int], bool]:
    """Return the turns of each chat, each stray marker, and whether the last turn is closed."""
    chats, departures = [list[_Turn]()], list[int]()
    gap, gap_start, cursor = _UNKNOWN, start, start
    while True:
        if opening:
            gap, (gap_start, cursor), opening = markup.openings[opening[1]], opening.span(1), None
        match = markup.gap_or_marker.search(data, cursor, stop)
        if not match:
            chats[-1].append(_Turn(gap, gap_start, cursor, stop, stop))
            return chats, departures, b"" in markup.closings and cursor < stop
        at, after = match.span()
        following = markup.gaps.get(match[0])
        closing = None if following and after < stop else markup.closing.match(data, at, stop)
        if (closing and closing.end() == stop) or (
            not following and _is_cut_gap(markup, data, at, stop)
        ):
            chats[-1].append(_Turn(gap, gap_start, cursor, at, stop))
            return chats, departures, bool(closing and closing.end() == stop)
        if closing and not following:  # Packing has put another chat after this one.
            opening = _opening_after(markup, data, closing, stop)
        chats[-1].append(_Turn(gap, gap_start, cursor, at, opening.start(1) if opening else after))
        if opening:
            chats.append([])
        elif not following:
            departures.append(at)
        gap, gap_start, cursor = following or _UNKNOWN, at, after


def _opening_after(
    markup: Markup, data: bytes, closing: re.Match[bytes], stop: int
) -> re.Match[bytes] | None:
    """Match the next chat's opening, whose BOS can be an end token too. It must not be empty."""
    places = {closing.end(), closing.end() - len(markup.bos)}
    openings = (markup.opening.match(data, place, stop) for place in sorted(places))
    written = data[closing.start() : closing.end()]
    is_whole = any(written.startswith(markup.from_marker(tail)) for tail in markup.closings)
    return next((found for found in openings if found and found[1] and is_whole), None)


def _is_cut_gap(markup: Markup, data: bytes, start: int, stop: int) -> bool:
    """Tell whether a document ends inside markup, as truncation can leave it."""
    if stop - start > max(map(len, [*markup.gaps, *markup.openings])) + len(markup.bos) + 64:
        return False
    rest = data[start:stop]
    closing = markup.closing.match(rest)
    beyond = rest[closing.end() :] if closing else None
    return any(rest in gap for gap in markup.gaps) or (
        beyond is not None and any(opening.startswith(beyond) for opening in markup.openings)
    )


def _out_of_place(markup: Markup, data: bytes, turns: list[_Turn], ends_chat: bool) -> list[int]:
    """Find markup that the template writes only elsewhere, and white space that it would trim."""
    departures, is_earlier = [], False
    for turn in reversed(turns):
        gap = turn.gap
        place = EARLIER if is_earlier else FINAL if ends_chat and turn is turns[-1] else None
        if gap.role == ASSISTANT and place and place not in gap.places:
            departures.append(turn.gap_start + gap.starts[0])
        is_earlier |= gap.role == USER and turn.stop < turn.next_start
        if markup.trims and gap.is_plain and turn.start < turn.stop < turn.next_start:
            ends = turn.start, turn.stop - 1
            departures += [
                at for at in ends if data[at : at + 1].isspace() and gap.role in (USER, ASSISTANT)
            ]
    return departures


def _add_turn(markup: Markup, data: bytes, turn: _Turn, found: _Found) -> None:
    gap, is_answer = turn.gap, turn.gap.role == ASSISTANT
    start, end = turn.gap_start + gap.starts[0] if is_answer else turn.start, None
    if is_answer:
        end = markup.end.search(data, turn.stop, turn.next_start)
        if end and gap.is_plain and not data[turn.start : end.start()].strip():
            found.empty.append(end.start())
        others = [turn.gap_start + offset for offset in gap.starts[1:]]
        for tag in markup.reasoning_ends:
            others += [at + len(tag)] if (at := data.find(tag, start, turn.stop)) >= 0 else []
        for at in others:  # A token can take in the white space on either side.
            first = start + len(data[start:at].rstrip())
            found.other_starts += range(first, turn.stop - len(data[at : turn.stop].lstrip()) + 1)
    body = data[start : turn.stop]
    if core := len(body.strip()):
        start += len(body) - len(body.lstrip())
        found.turns.append((start, start + core, end.end() if end else start + core, is_answer))
