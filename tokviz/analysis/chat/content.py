"""Find what the messages say in a rendered chat. All the rest is the template's overhead.

`turns` has found each message's text, and `conservation` what was dropped. Reasoning, calls and
results that are no text are sought between the neighbouring messages. A value counts whole where it
is written as JSON, and otherwise by its keys and values:

>>> call = {"function": {"name": "add", "arguments": {"a": 12}}}
>>> chat = Conversation([{"role": "assistant", "tool_calls": [call]}])
>>> def said(text):
...     return [text[slice(*span)] for span in content_spans(chat, RenderedChat(text))[0]]
>>> said('<call>add {"a": 12}</call>'), said("<call=add><param=a>12</param></call>")
(['add', '{"a": 12}'], ['add', 'a', '12'])
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from tokviz.analysis.chat import strings
from tokviz.analysis.chat.conservation import Dropped
from tokviz.analysis.chat.conversation import Conversation, Message, Span, texts_of
from tokviz.analysis.chat.turns import RenderedChat
from tokviz.corpus.records import decoded

_MOST_PLACES = 100
"""How many places of a value are looked at, for one at which it is a word of its own."""


def content_spans(conversation: Conversation, rendered: RenderedChat) -> dict[int, list[Span]]:
    """Return the characters that each message wrote, by its index."""
    text, messages = rendered.text or "", conversation.messages
    # A system prompt can be moved anywhere, so it bounds no other message.
    places = rendered.contents | rendered.answers
    places = {n: span for n, span in places.items() if messages[n]["role"] != "system"}
    limits = [len(text)] * (len(messages) + 1)
    for index in reversed(range(len(messages))):
        limits[index] = places[index][0] if index in places else limits[index + 1]

    spans, cursor = {}, 0
    for index, message in enumerate(messages):
        start = cursor or rendered.answers.get(index, (0,))[0]  # Not among the tools' definitions.
        dropped = [string for string in rendered.dropped if string.message == index]
        stretch = _Stretch(text, (start, limits[index + 1]), dropped)
        if own := rendered.contents.get(index):
            stretch.take(*own)
        for value in _values(message, is_text_found=bool(own)):
            stretch.seek(value)
        spans[index] = stretch.spans
        if message["role"] != "system":
            cursor = max([start, *(end for _, end in stretch.spans)])
    return spans


def _values(message: Message, is_text_found: bool) -> Iterator[object]:
    """Yield what a message says, in the order in which templates write that."""
    content, alone = message.get("content"), Conversation([message])
    is_data = isinstance(content, dict | int | float)
    plain = {
        k: v
        for k, v in message.items()
        if k not in strings.CALL_KEYS and not (is_data and v is content)
    }
    known = texts_of(message) if is_text_found else []
    listed = (string for _, string in strings.strings_of(Conversation([plain])))
    yield from dict.fromkeys(string for string in listed if string not in known)
    yield from [content] * is_data
    for call in strings.calls_in(alone):
        yield from filter(None, (call.get("name"), call.get("arguments")))


class _Stretch:
    """The part of the text that can hold one message. No character of it is found twice."""

    def __init__(self, text: str, span: Span, dropped: Sequence[Dropped]) -> None:
        self.spans: list[Span] = []
        self._start, self._free = span[0], text[slice(*span)]
        self._dropped = {string.text: string for string in dropped}

    def take(self, start: int, end: int) -> None:
        self.spans.append((start, end))
        first, stop = (min(max(at - self._start, 0), len(self._free)) for at in (start, end))
        self._free = self._free[:first] + "\0" * (stop - first) + self._free[stop:]

    def seek(self, value: object) -> None:
        if isinstance(value, str) and value in self._dropped:
            for part, is_lost in self._dropped[value].parts():
                if not is_lost:
                    self._find(part)
        elif self._find(value):
            return
        elif isinstance(value := decoded(value), Mapping):
            for key, entry in value.items():
                if key not in self._dropped:
                    self.seek(key)
                    self.seek(entry)
        elif isinstance(value, list | tuple):
            for entry in value:
                self.seek(entry)

    def _find(self, value: object) -> bool:
        for form in filter(None, _forms(value)):
            if places := [*islice(self._places(form), _MOST_PLACES)]:
                at = next((at for at in places if self._is_a_word(at, at + len(form))), places[0])
                self.take(self._start + at, self._start + at + len(form))
                return True
        return False

    def _places(self, form: str) -> Iterator[int]:
        at = -1
        while (at := self._free.find(form, at + 1)) >= 0:
            yield at

    def _is_a_word(self, start: int, end: int) -> bool:
        """Tell whether a place is no part of a longer word, nor of a tag like `<|call|>`."""
        beside = self._free[max(start - 1, 0) : start] + self._free[end : end + 1]
        return not any(c.isalnum() or c in "_|" for c in beside)


def _forms(value: object) -> Iterator[str]:
    """Yield the ways in which templates write a value: as it is, and as JSON."""
    is_text = isinstance(value, str)
    yield str(value).strip()
    for ascii in (False, True):
        for separators in (None, (",", ":")):
            written = json.dumps(value, ensure_ascii=ascii, separators=separators, default=str)
            yield written[1:-1].strip() if is_text else written
