"""Shrink a conversation to a minimal one that still shows something.

>>> messages = [{"role": "user", "content": "Hi"}, {"role": "tool", "content": "a!b", "name": "f"}]
>>> shrink_conversation(Conversation(messages), lambda chat: "!" in str(chat)).messages
[{'role': 'tool', 'content': '!'}]
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tokviz.analysis.chat.conversation import Conversation, without_key
from tokviz.analysis.diff.shrinking import shrink


def shrink_conversation(
    conversation: Conversation, holds: Callable[[Conversation], bool]
) -> Conversation:
    """Drop parts, and then characters, for as long as `holds`."""
    while True:
        before = conversation = drop_parts(conversation, holds)
        for place, message in enumerate(conversation.messages):
            for key, value in message.items():
                if key != "role" and isinstance(value, str):
                    conversation = _with_shorter_text(conversation, place, key, holds)
        if conversation == before:
            return conversation


def drop_parts(conversation: Conversation, holds: Callable[[Conversation], bool]) -> Conversation:
    """Drop messages, keys, tools and variables for as long as `holds`. Each text stays whole."""
    while smaller := next(filter(holds, _with_one_part_less(conversation)), None):
        conversation = smaller
    return conversation


def _with_shorter_text(
    conversation: Conversation, place: int, key: str, holds: Callable[[Conversation], bool]
) -> Conversation:
    message = conversation.messages[place]

    def with_text(text: str) -> Conversation:
        return conversation.with_message(place, {**message, key: text})

    return with_text(shrink(message[key], lambda text: holds(with_text(text))))


def _with_one_part_less(conversation: Conversation) -> Iterator[Conversation]:
    messages, tools = list(conversation.messages), conversation.tools
    # A template that demands alternating roles lets messages go only in pairs.
    for count in dict.fromkeys([len(messages) // 4 * 2, 2, 1]):
        for place in range(len(messages) - count + 1) if 0 < count < len(messages) else ():
            yield replace(conversation, messages=messages[:place] + messages[place + count :])
    if tools is not None:
        yield from (replace(conversation, tools=fewer) for fewer in (None, *_one_less(tools)))
    if conversation.add_generation_prompt:
        yield replace(conversation, add_generation_prompt=False)
    for name in conversation.variables:
        yield conversation.without_variable(name)
    for place, message in enumerate(messages):
        for key, value in message.items():
            if key not in ("role", "content"):
                yield conversation.with_message(place, without_key(message, key))
            for fewer in _one_less(value) if isinstance(value, list) else ():
                yield conversation.with_message(place, {**message, key: fewer})


def _one_less(entries: Sequence[Any]) -> list[list[Any]]:
    places = range(len(entries)) if len(entries) > 1 else ()
    return [[*entries[:place], *entries[place + 1 :]] for place in places]
