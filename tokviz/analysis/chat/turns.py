"""Find each message in a rendered chat, and the parts of it that a model is trained on.

A search for a message's text could find the template's words instead, as with a message that says
"assistant". So the chat is rendered a second time with a mark on each side of every content, and
the marks show where the template put it. An answer then runs from the first header after the
message before it, to the first end of a turn after its own content.

Only the whole chat is rendered, so it does no harm if a template rewrites earlier turns.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple

from tokviz.analysis.chat import sanitizing, turn_format
from tokviz.analysis.chat.conservation import FIRST_MARK, MARKS, Dropped, find_dropped
from tokviz.analysis.chat.control_tokens import ControlTokens, pattern_of
from tokviz.analysis.chat.conversation import (
    CONTINUE,
    ChatFormat,
    Conversation,
    Message,
    Span,
    is_untrained,
    texts_of,
)
from tokviz.analysis.chat.source import read_here
from tokviz.analysis.chat.template import Rendering, render_here, sandboxed, time_for
from tokviz.analysis.chat.turn_format import TurnFormat

_MARK = re.compile(f"[{chr(FIRST_MARK)}-{chr(FIRST_MARK + MARKS - 1)}]")
"""Each message has three: around its content, and before the name in its last tool call."""


class RenderedChat(NamedTuple):
    """A conversation's text, and where its parts are. Messages go by their index."""

    text: str | None
    """None if the template failed."""
    error: str = ""
    contents: dict[int, Span] = {}  # noqa: RUF012
    """Of each message whose content is in the text."""
    answers: dict[int, Span] = {}  # noqa: RUF012
    """Of each of the assistant's messages: from after its header, through the end of its turn."""
    marked: list[Span] | None = None
    """What the template's `{% generation %}` marks enclose. None if it has none."""
    ends: tuple[str, ...] = ()
    """What ends an answer in this template."""
    dropped: Sequence[Dropped] = ()
    """The strings of the conversation that the template does not write whole."""
    segments: Sequence[sanitizing.Segment] = ()
    """The parts of the text that are encoded apart, if it has sanitized control tokens."""
    untrained: tuple[int, ...] = ()
    """The answers that opt out of the loss, as by a `weight` of 0."""
    late: dict[int, Span] = {}  # noqa: RUF012
    """Of each call whose text stands after its result, as in Gemma 4: that text, with any end."""

    @property
    def untrained_spans(self) -> list[Span]:
        return [part[n] for part in (self.answers, self.late) for n in self.untrained if n in part]

    @property
    def trained(self) -> list[Span]:
        inferred = sorted([*self.answers.values(), *self.late.values()])
        spans = inferred if self.marked is None else self.marked
        for first, stop in self.untrained_spans:
            spans = [(start, end) for start, end in spans if end <= first or start >= stop]
        return spans


def lay_out(
    chat_format: ChatFormat, tokens: ControlTokens, conversations: Sequence[Conversation]
) -> list[RenderedChat]:
    """Render conversations. This raises only if a template hangs or dies."""
    return sandboxed(partial(_lay_out_all, chat_format, tokens, conversations))


def _lay_out_all(
    chat_format: ChatFormat, tokens: ControlTokens, conversations: Sequence[Conversation]
) -> list[RenderedChat]:
    render = partial(render_here, chat_format, now=datetime.now())
    formats: dict[tuple[bool, str], TurnFormat] = {}

    def format_for(conversation: Conversation) -> TurnFormat:
        key = conversation.tools is None, repr(conversation.variables)
        if key not in formats:
            like = conversation.without_variable(CONTINUE)
            formats[key] = turn_format.learn(lambda probe: render(probe).text, like, tokens)
        return formats[key]

    def sanitized(conversation: Conversation, spellings: tuple[str, ...]) -> RenderedChat:
        def enclosed(given: Conversation) -> Rendering:
            return render(sanitizing.enclose_tokens(given, spellings))

        chat = _lay_out(
            lambda c: sanitizing.without_enclosures(enclosed(c)),
            format_for,
            chat_format,
            conversation,
        )
        text = enclosed(conversation).text or ""
        return chat._replace(segments=sanitizing.segments(text, spellings))

    chats = []
    for conversation in conversations:
        with time_for(conversation):
            if spellings := sanitizing.tokens_to_sanitize(chat_format, tokens, conversation):
                chats.append(sanitized(conversation, spellings))
            else:
                chats.append(_lay_out(render, format_for, chat_format, conversation))
    return chats


def _lay_out(
    render: Callable[[Conversation], Rendering],
    format_for: Callable[[Conversation], TurnFormat],
    chat_format: ChatFormat,
    conversation: Conversation,
) -> RenderedChat:
    text, error, marked, _, _ = render(conversation)
    if text is None:
        return RenderedChat(None, error)
    messages, turns = conversation.messages, format_for(conversation)
    found = _by_marks(text, conversation, lambda c: render(c).text)
    # A template that examines the content can write something else for the marks.
    contents, calls = found or (_by_search(text, messages, turns), {})
    literals = _literals(chat_format.template_for(conversation) or "")
    located = contents if found else {}
    dropped = find_dropped(conversation, text, located, lambda c: render(c).text, literals)
    places, late, ends = dict(contents), {}, pattern_of(turns.ends)
    for index, call in calls.items():
        start, end = places.get(index, (call, call))
        if ends.search(text, call, start):
            ending = ends.match(text, end)
            late[index] = start, ending.end() if ending else end
            start = end = call
        places[index] = min(start, call), max(end, call)
    answers = _answers(text, conversation, places, turns)
    for index, (start, end) in contents.items():
        if start == end and index in answers:  # Its start was cut off, as thinking is.
            contents[index] = answers[index][0], end
    untrained = tuple(index for index in answers if is_untrained(messages[index]))
    for start, end in late.values():  # The next answer starts after it, and after its line end.
        after = end + text.startswith("\n", end)
        answers |= {i: (after, b) for i, (a, b) in answers.items() if a <= start and after < b}
    return RenderedChat(
        text, "", contents, answers, marked, turns.ends, dropped, (), untrained, late
    )


def contents_in(
    text: str, conversation: Conversation, render: Callable[[Conversation], str | None]
) -> dict[int, Span]:
    """Find each message's content in the text that another program has rendered."""
    found = _by_marks(text, conversation, render)
    return found[0] if found else _by_search(text, conversation.messages, TurnFormat((), ()))


def _by_marks(
    text: str, conversation: Conversation, render: Callable[[Conversation], str | None]
) -> tuple[dict[int, Span], dict[int, int]] | None:
    if 3 * len(conversation.messages) > MARKS:
        return None
    with_marks = [_with_marks(message, n) for n, message in enumerate(conversation.messages)]
    return _between_marks(text, render(replace(conversation, messages=with_marks)))


@lru_cache(maxsize=8)
def _literals(template: str) -> set[str]:
    return {literal.strip() for literal in read_here(template).literals} - {""}


def _last_call_name(message: Message) -> str | None:
    match message.get("tool_calls"):
        case [*_, {"function": {"name": str(name)}}]:
            return name
    return None


def _with_marks(message: Message, index: int) -> Message:
    """Put marks around the content, inside any white space that a template may want to trim."""

    mark = FIRST_MARK + 3 * index

    def marked(text: Any) -> Any:
        stripped = text.strip() if isinstance(text, str) else ""
        return text.replace(stripped, chr(mark) + stripped + chr(mark + 1), 1) if stripped else text

    def marked_part(part: Any) -> Any:
        has_text = isinstance(part, dict) and "text" in part
        return {**part, "text": marked(part["text"])} if has_text else marked(part)

    content = message.get("content")
    content = [*map(marked_part, content)] if type(content) is list else marked(content)
    changed = {**message} if content is None else {**message, "content": content}
    if (name := _last_call_name(message)) is not None:
        *others, call = message["tool_calls"]
        marked_call = {**call, "function": {**call["function"], "name": chr(mark + 2) + name}}
        changed["tool_calls"] = [*others, marked_call]
    return changed


def _between_marks(
    text: str, marked_text: str | None
) -> tuple[dict[int, Span], dict[int, int]] | None:
    """Return where each content is, and each last tool call, unless the marks changed the text."""
    if marked_text is None or _MARK.sub("", marked_text) != text:
        return None
    spans: dict[int, Span] = {}
    calls: dict[int, int] = {}
    for removed, mark in enumerate(_MARK.finditer(marked_text)):
        (index, kind), place = divmod(ord(mark[0]) - FIRST_MARK, 3), mark.start() - removed
        if kind == 2:
            calls.setdefault(index, place)  # The tool's answer can repeat the name.
        else:
            spans[index] = spans.get(index, (place,))[0], place
    return spans, calls


def _by_search(text: str, messages: Sequence[Message], turns: TurnFormat) -> dict[int, Span]:
    """Find each message's content after that of the message before, and an answer's header."""
    spans: dict[int, Span] = {}
    end = 0
    for index, message in enumerate(messages):
        is_answer = message.get("role") == "assistant"
        header = pattern_of(turns.headers).search(text, end) if is_answer else None
        end = header.end() if header else end
        for content in filter(None, map(str.strip, texts_of(message))):
            if (start := text.find(content, end)) >= 0:
                end = start + len(content)
                spans[index] = spans.get(index, (start,))[0], end
    return spans


def _answers(
    text: str, conversation: Conversation, contents: dict[int, Span], turns: TurnFormat
) -> dict[int, Span]:
    messages = conversation.messages
    headers, ends = pattern_of(turns.headers), pattern_of(turns.ends)
    # Where the next message that was found starts. A system prompt can be moved anywhere.
    limits = [len(text)] * (len(messages) + 1)
    for index in reversed(range(len(messages))):
        is_in_place = index in contents and messages[index].get("role") != "system"
        limits[index] = contents[index][0] if is_in_place else limits[index + 1]

    answers, cursor = {}, 0
    for index, message in enumerate(messages):
        own, limit = contents.get(index), limits[index + 1]
        if message.get("role") != "assistant":
            cursor = own[1] if own and cursor < own[1] <= limit else cursor
            continue
        header = headers.search(text, cursor, own[0] if own else limit)
        if own and not header:
            *_, header = None, *pattern_of(turns.after_results).finditer(text, cursor, own[0])
        if not (header or own):
            continue
        start = header.end() if header else own[0] if own else cursor
        content_end = own[1] if own else start
        following = headers.search(text, content_end, limit) if not own else None
        ending = ends.search(text, content_end, following.end() if following else limit)
        if ending:
            cursor = ending.end()
        elif message.get("tool_calls"):
            cursor = start + len(text[start:limit].rstrip())
        else:
            cursor = content_end
        if start < cursor:
            answers[index] = start, cursor
    return answers
