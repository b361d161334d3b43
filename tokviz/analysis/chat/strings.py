"""Tell the strings of a row that a model is meant to read from its bookkeeping.

>>> [is_content("context", "Paris"), is_content("source", "A book that we found")]
[True, False]
>>> [is_content("remark", "v2, checked"), is_content("remark", "It has a second meaning")]
[False, True]
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import regex

from tokviz.analysis.chat.conversation import OPTIONS, REASONING_KEYS, Conversation, Message

TEXT, REASONING, CALL, TOOLS, OTHER = "text", "reasoning", "call", "tools", "other"
CALL_KEYS = ("tool_calls", "function_call")
_KINDS = {"content": TEXT} | dict.fromkeys(REASONING_KEYS, REASONING)
_KINDS |= dict.fromkeys(CALL_KEYS, CALL)

# A column or a key is judged by the last word of its name, in the singular.
_BOOKKEEPING = """
    id uuid uid idx index key hash signature source src origin url uri link path file filename
    dataset subset split category topic domain subject type kind tag label lang language locale
    license licence author model generator annotator agent score rating reward quality difficulty
    date time timestamp created version meta metadata header title name role from detail control
    image audio video country state region city
"""
_CONTENT = """
    text content message conversation system instruction prompt question input context passage
    document history background evidence schema choice option hint tool function reasoning thinking
    thought cot rationale explanation solution answer response output completion refusal
"""
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_PROSE = regex.compile(
    r"(?:[\p{L}\p{M}]\p{P}*\s+\p{P}*)(?:[\p{L}\p{M}\p{N}\p{P}]+\s+){2}\p{P}*\p{L}"
    r"|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{8}"
)
"""Matches four words in a row, or as much in a script that is written without spaces."""


class Slot(NamedTuple):
    """Where in a conversation a string stands."""

    message: int | None
    """The index of its message. None for the tools and the variables."""
    key: str
    kind: str


Visit = Callable[[Slot, str], str]


def is_content(name: str, string: str, default: bool | None = None) -> bool:
    """Tell whether a string under an unread column or key is something for the model.

    `default` holds for a name that says nothing. Without one, the string must look like prose.
    """
    by_name = _is_content_by_name(name)
    by_name = default if by_name is None else by_name
    return any(map(str.isalnum, string)) if by_name else by_name is None and _is_prose(string)


def is_bookkeeping(name: str) -> bool:
    return _is_content_by_name(name) is False


@lru_cache(maxsize=1024)
def _is_content_by_name(name: str) -> bool | None:
    last = ["", *_WORD.findall(name)][-1].lower()
    forms = {last, last.removesuffix("s"), re.sub("ies$", "y", last)}
    if forms & {*_BOOKKEEPING.split()}:
        return False
    return True if forms & {*_CONTENT.split()} else None


def _is_prose(string: str) -> bool:
    words = string[:2000].split()
    is_a_name = len(words) < 9 and 2 * sum(word[0].isupper() for word in words) > len(words)
    return not is_a_name and _PROSE.search(string, endpos=2000) is not None


def contents_in(name: str, value: object, default: bool | None = None) -> Iterator[str]:
    """Yield the strings inside a column's or a key's value that are something for the model."""
    if isinstance(value, str):
        yield from [value] if is_content(name, value, default) else []
    elif is_bookkeeping(name):
        return
    elif isinstance(value, list | tuple):
        yield from (string for entry in value for string in contents_in(name, entry, default))
    elif isinstance(value, dict):
        # The other keys of a message are its own affair. Those of a tool are the tool.
        inner = None if {"role", "from"} & value.keys() else _is_content_by_name(name) or default
        yield from (s for key, entry in value.items() for s in contents_in(str(key), entry, inner))


def strings_of(conversation: Conversation) -> list[tuple[Slot, str]]:
    """List every string that a template should write."""
    found = []

    def note(slot: Slot, string: str) -> str:
        found.append((slot, string))
        return string

    with_strings(conversation, note)
    return found


def with_strings(conversation: Conversation, visit: Visit) -> Conversation:
    """Replace each string that a template should write, always in the same order."""
    messages = [_message(message, n, visit) for n, message in enumerate(conversation.messages)]
    tools = _tools(conversation.tools, partial(visit, Slot(None, "tools", TOOLS)))
    for key, value in conversation.variables.items():
        for string in () if key in OPTIONS else contents_in(key, value):
            visit(Slot(None, key, OTHER), string)
    return replace(conversation, messages=messages, tools=tools)


def _message(message: Message, index: int, visit: Visit) -> Message:
    changed = dict(message)
    for key, value in message.items():
        slot = Slot(index, key, _KINDS.get(key, OTHER))
        if slot.kind == TEXT and isinstance(value, int | float):
            visit(slot._replace(kind=OTHER), str(value))
        elif slot.kind != OTHER:
            changed[key] = _parts(value, partial(visit, slot), slot.kind == CALL)
        elif key != "role":
            for string in contents_in(str(key), value):
                visit(slot, string)
    return changed


def _parts(value: Any, visit: Callable[[str], str], is_call: bool) -> Any:
    """Replace the strings in a content or in calls, but not their types, ids and media."""
    if isinstance(value, str):
        return visit(value) if value.strip() else value
    if isinstance(value, list | tuple):
        return [_parts(entry, visit, is_call) for entry in value]
    if not isinstance(value, dict):
        return value
    changed = dict(value)
    for key, entry in value.items():
        if key in ("arguments", "input"):
            changed[key] = _arguments(entry, visit)
        elif (is_call and key == "name") or not (is_bookkeeping(str(key)) or key == "data"):
            changed[key] = _parts(entry, visit, is_call)
    return changed


def _arguments(value: Any, visit: Callable[[str], str]) -> Any:
    """Replace every string, and every key that has a value."""
    if isinstance(value, dict):
        pairs = ((key, entry) for key, entry in value.items() if entry is not None)
        return {_arguments(key, visit): _arguments(entry, visit) for key, entry in pairs}
    if isinstance(value, list | tuple):
        return [_arguments(entry, visit) for entry in value]
    is_empty = not isinstance(value, str) or value.strip() in ("", "{}")
    return value if is_empty else visit(value)


def _tools(value: Any, visit: Callable[[str], str]) -> Any:
    """Replace the names and the descriptions in the definitions of tools."""
    if isinstance(value, list | tuple):
        return [_tools(entry, visit) for entry in value]
    if not isinstance(value, dict):
        return value
    return {
        key: visit(entry)
        if key in ("name", "description") and isinstance(entry, str) and entry.strip()
        else _tools(entry, visit)
        for key, entry in value.items()
    }


def says_nothing(message: Message) -> bool:
    """Tell whether a message has no text, reasoning, call or medium."""
    content = message.get("content")
    if isinstance(content, str) and content and not content.isspace():  # As most often.
        return False
    parts = content if isinstance(content, list) else []
    has_medium = any(isinstance(part, dict) and part.get("type") != "text" for part in parts)
    return not (has_medium or strings_of(Conversation([message])))


def calls_in(conversation: Conversation | None) -> Iterator[Mapping[str, Any]]:
    """Yield the name and the arguments of each call, in any of OpenAI's shapes."""
    for message in conversation.messages if conversation else ():
        for value in filter(None, map(message.get, CALL_KEYS)):
            for call in value if isinstance(value, list) else [value]:
                function = (call.get("function") or call) if isinstance(call, dict) else None
                yield from [function] if isinstance(function, dict) else []
