"""Check that every string of a conversation reaches its rendering, whatever the template does.

A search would find a short text in another message, and would miss an escaped one. So each
character is replaced by a private-use character of its own, and the conversation is rendered again.
What does not come out was dropped. What the template looks for, such as `</think>`, is left in
place, so that it takes the same path:

>>> chat = Conversation([{"role": "assistant", "content": "<t>Hm.</t> Yes"}])
>>> def render(conversation):
...     return conversation.messages[0]["content"].split("</t>")[-1]
>>> [dropped.parts() for dropped in find_dropped(chat, render(chat), {}, render, ["</t>"])]
[[('<t>Hm.</t>', True), (' Yes', False)]]
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.chat import strings
from tokviz.analysis.chat.control_tokens import TAG
from tokviz.analysis.chat.conversation import Conversation, Span
from tokviz.analysis.chat.strings import Slot
from tokviz.model.text import Ints, Mask, code_points, replace_surrogates
from tokviz.runtime.wording import quoted

FIRST_MARK, MARKS = 0x100000, 0xFFFE
"""A plane of private-use characters."""
_ESCAPED_MARK = re.compile(r"(?:\\+u(db[c-f].)\\+u(d[c-f]..)|\\+U(0010....))", re.IGNORECASE)
"""How JSON in ASCII and Python's `repr` write one."""
_DISTINCTIVE = 24
"""A string of so many characters is not in a rendering by chance."""


class Dropped(NamedTuple):
    """A string of which some or all never reaches the tokens."""

    where: str
    """Such as "the reasoning of message 2 (assistant)"."""
    text: str
    spans: list[Span]
    """The characters that are lost."""
    message: int | None = None
    """The index of its message, if it has one."""

    @property
    def lost(self) -> str:
        """The first stretch that is lost."""
        return self.text[slice(*self.spans[0])]

    def describe(self) -> str:
        is_whole = self.lost == self.text.strip()
        return f"{'' if is_whole else 'part of '}{self.where}, {quoted(self.lost, 40)}"

    def parts(self) -> list[tuple[str, bool]]:
        """Cut the text into stretches, each with whether it is lost."""
        edges = [0, *(edge for span in self.spans for edge in span), len(self.text)]
        stretches = (self.text[start:end] for start, end in pairwise(edges))
        return [(text, number % 2 == 1) for number, text in enumerate(stretches) if text]

    def to_dict(self) -> dict[str, Any]:
        return {"where": self.where, "text": self.text, "spans": [[*span] for span in self.spans]}


def find_dropped(
    conversation: Conversation,
    text: str,
    located: Mapping[int, Span],
    render: Callable[[Conversation], str | None],
    literals: Iterable[str],
) -> list[Dropped]:
    """Find what a template dropped on the way to `text`.

    `located` has the span of each message's content that is known for certain, and `literals` are
    the template's own strings.
    """
    messages = conversation.messages
    whole = {
        n
        for n, (start, end) in located.items()
        if type(content := messages[n].get("content")) is str and text[start:end] == content.strip()
    }
    is_plain = len(whole) == len(messages) and sum(map(len, messages)) == 2 * len(messages)
    if is_plain and not conversation.tools and not conversation.variables:  # As most often.
        return []

    listed = strings.strings_of(conversation)
    times = Counter(string.strip() for _, string in listed)
    lost, doubtful = dict[int, list[Span]](), dict[int, str]()
    for number, (slot, string) in enumerate(listed):
        core = string.strip()
        if slot.kind == strings.OTHER:  # It cannot be told what a template should make of it.
            lost[number] = missing_from(text, string)
        elif slot.kind == strings.TEXT and slot.message in whole:
            continue
        elif (
            (slot.kind == strings.TEXT and slot.message not in located)
            or len(core) < _DISTINCTIVE
            or text.count(core) < times[core]
        ):
            doubtful[number] = replace_surrogates(string)[0]
    if doubtful:
        lost |= _trace(conversation, doubtful, render, literals) or {
            number: missing_from(text, string) for number, string in doubtful.items()
        }
    return _as_dropped(conversation, text, listed, lost)


def search_for_dropped(
    conversation: Conversation, text: str, as_decoded: Callable[[str], str]
) -> list[Dropped]:
    """Find the strings of a conversation that are not in a text which another program rendered.

    The messages' texts must come in order, so that a short one is not found in an earlier one.
    """
    listed, lost, cursor = strings.strings_of(conversation), {}, 0
    for number, (slot, string) in enumerate(listed):
        is_text = slot.kind == strings.TEXT and slot.message is not None
        is_in_order = is_text and conversation.messages[slot.message or 0]["role"] != "system"
        if is_in_order and (place := text.find(string.strip(), cursor)) >= 0:
            cursor = place + len(string.strip())
        else:
            lost[number] = missing_from(text[cursor * is_in_order :], string, as_decoded)
    return _as_dropped(conversation, text, listed, lost)


def missing_from(text: str, string: str, as_decoded: Callable[[str], str] = str) -> list[Span]:
    """Return the stretches of a string, between its tags, that a text does not hold.

    White space does not count, nor does JSON's escaping. `as_decoded` says what a tokenizer makes
    of a string, for a text that it decoded.
    """
    if string.strip() in text:
        return []
    squeezed, spans = _squeezed(text), []
    edges = [0, *(edge for tag in TAG.finditer(string) for edge in tag.span()), len(string)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        part = replace_surrogates(string[start:end])[0].strip()
        escaped = (json.dumps(part, ensure_ascii=only)[1:-1] for only in (False, True))
        is_there = any(_squeezed(form) in squeezed for form in (part, *escaped))
        if not is_there and _squeezed(as_decoded(part)) not in squeezed:
            spans.append(_stripped(string, start, end))
    return spans


def _trace(
    conversation: Conversation,
    doubtful: Mapping[int, str],
    render: Callable[[Conversation], str | None],
    literals: Iterable[str],
) -> dict[int, list[Span]] | None:
    """Return the lost spans of some strings, by their number. None if the template then fails."""
    joined = "".join(doubtful.values())
    edges = np.cumsum([0, *map(len, doubtful.values())]).tolist()
    bounds = dict(zip(doubtful, pairwise(edges), strict=True))
    points = code_points(joined).copy()
    is_marked = _marked_characters(joined, points, literals, bounds.values())
    # In a long text, neighbours share a mark. Each string starts with a new one.
    step = len(joined) // max(MARKS - len(bounds), 1) + 1
    owners = np.repeat(np.arange(len(bounds)), np.diff(edges))
    marks = (np.arange(len(joined)) // step + owners) % MARKS
    points[is_marked] = FIRST_MARK + marks[is_marked]
    marked, numbers = points.tobytes().decode("utf-32-le"), count()

    def with_marks(_: Slot, string: str) -> str:
        return marked[slice(*bounds[n])] if (n := next(numbers)) in bounds else string

    if (rendered := render(strings.with_strings(conversation, with_marks))) is None:
        return None
    written = code_points(_ESCAPED_MARK.sub(_unescaped, rendered) if "\\" in rendered else rendered)
    came_out = np.zeros(MARKS + 2, bool)
    came_out[written[written >= FIRST_MARK] - FIRST_MARK] = True
    is_kept = is_marked & came_out[marks]
    if (is_kept == is_marked).all():
        return {number: [] for number in bounds}
    return {
        number: _spans(doubtful[number], is_marked[start:end], is_kept[start:end])
        for number, (start, end) in bounds.items()
    }


def _marked_characters(
    joined: str, points: Ints, literals: Iterable[str], bounds: Iterable[Span]
) -> Mask:
    """Choose all but white space and the literals, unless that leaves nothing of a string."""
    is_visible: Mask = ~np.strings.isspace(points.view("U1"))
    is_marked = is_visible.copy()
    for literal in literals:
        start = joined.find(literal)
        while start >= 0:
            is_marked[start : start + len(literal)] = False
            start = joined.find(literal, start + len(literal))
    for start, end in bounds:
        if not is_marked[start:end].any():
            is_marked[start:end] = is_visible[start:end]
    return is_marked


def _unescaped(match: re.Match[str]) -> str:
    high, low, whole = match.groups()
    try:
        return chr(int(whole, 16)) if whole else bytes.fromhex(high + low).decode("utf-16-be")
    except ValueError:  # The template's own text only looked like one.
        return match[0]


def _spans(string: str, is_marked: Mask, is_kept: Mask) -> list[Span]:
    """Return the stretches between kept characters that hold a lost one."""
    kept = np.r_[-1, np.flatnonzero(is_kept), len(string)]
    after = np.unique(kept.searchsorted(np.flatnonzero(is_marked & ~is_kept)))
    return [_stripped(string, int(kept[n - 1]) + 1, int(kept[n])) for n in after]


def _as_dropped(
    conversation: Conversation,
    text: str,
    listed: Sequence[tuple[Slot, str]],
    lost: Mapping[int, list[Span]],
) -> list[Dropped]:
    """Name the strings with lost spans. One that also stands under another key is not lost."""
    if not any(lost.values()):
        return []
    arrived: dict[tuple[int | None, str, str], set[str]] = {}
    for number, (slot, string) in enumerate(listed):
        if not lost.get(number):
            arrived.setdefault((slot.message, slot.kind, string), set()).add(slot.key)
    return [
        Dropped(_where(conversation, slot), replace_surrogates(string)[0], spans, slot.message)
        for number, (slot, string) in enumerate(listed)
        if (spans := lost.get(number))
        and not arrived.get((slot.message, slot.kind, string), set()) - {slot.key}
        and not _is_in_a_written_id(conversation, slot, string, text)
    ]


def _is_in_a_written_id(conversation: Conversation, slot: Slot, name: str, text: str) -> bool:
    """Tell whether a call's id stands for its name, as Kimi's `functions.get_time:0` does."""
    if slot.kind != strings.CALL or slot.message is None:
        return False
    calls = conversation.messages[slot.message][slot.key]
    ids = (str(call.get("id")) for call in calls if isinstance(call, Mapping))
    return any(f".{name}:" in id and id in text for id in ids)


def _where(conversation: Conversation, slot: Slot) -> str:
    if slot.message is None:
        return "the tools" if slot.kind == strings.TOOLS else f"the variable {slot.key}"
    what = slot.key if slot.kind in (strings.OTHER, strings.CALL) else slot.kind
    role = conversation.messages[slot.message]["role"]
    return f"the {what} of message {slot.message + 1} ({role})"


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _stripped(string: str, start: int, end: int) -> Span:
    part = string[start:end]
    return start + len(part) - len(part.lstrip()), start + len(part.rstrip())
