"""The shapes of conversation that `lint` tries on a chat template, and what sets each apart.

All are conversations that OpenAI's API accepts, or that transformers documents.

>>> [trait.name for trait in traits_of(example("uct"))]
['PLAIN_STRING', 'RESULT', 'CALL', 'TOOLS']
>>> is_well_formed(example("uct")), is_well_formed(example("ut"))
(True, False)
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum
from itertools import pairwise, product

from tokviz.analysis.chat.conversation import (
    REASONING_KEYS,
    TEMPLATE_CHOICE,
    Conversation,
    Message,
    texts_of,
    without_key,
    without_nulls,
)
from tokviz.analysis.chat.examples import (
    Variation,
    each_message,
    editing,
    example,
    with_json_arguments,
)
from tokviz.analysis.chat.source import TemplateSource

_PLAIN = ["u", "ua", "uau", "uaua", "su", "sua", "suaua", "uasu", "ssu"]
_WITH_TOOLS = ["u", "ua", "su", "uau", "uc", "uct", "ucta", "uctau", "uctct", "uaucta", "suctau"]
_WITH_TOOLS += ["un", "uo", "up", "uptt", "uptta", "uw", "uwtau"]
SWITCHES = ("enable_thinking", "thinking")
_FEWEST_TURNS, _MOST_TURNS = 12, 100


class Trait(Enum):
    """What a conversation can have, in words. The most telling come first."""

    PLAIN_STRING = "content that is a string, and not a list of parts"
    NULL = "a tool call whose content is null"
    NO_CONTENT = "a tool call with no content"
    JSON_ARGUMENTS = "a call whose arguments are a string of JSON"
    UNNAMED_RESULT = "a tool's result that has a tool_call_id and no name"
    SWITCH = "thinking switched on or off"
    REASONING = "an answer with reasoning"
    IMAGE = "an image"
    TWO_PARTS = "content in two parts"
    PARAGRAPHS = "a text of two paragraphs"
    OTHERS_PARTS = "content parts in a message that is not the user's"
    PARTS = "content parts"
    LATER_SYSTEM = "a system message that is not the first message"
    DEVELOPER = "a developer message"
    NESTED = "a tool with a list and an object among its parameters"
    NO_ARGUMENTS = "a call with no arguments"
    PARALLEL_CALLS = "two calls in one message"
    TEXT_BESIDE_CALL = "a tool call with text beside it"
    RESULT = "a tool's result"
    CALL = "a tool call"
    TOOLS = "tools"
    SYSTEM = "a system message"
    ANSWER = "an answer"
    BY_NAME = "a template that is asked for by name"


def traits_of(conversation: Conversation) -> list[Trait]:
    variables = conversation.variables
    found = {trait for message in conversation.messages for trait in _traits_of_message(message)}
    holding = {
        Trait.TOOLS: conversation.tools is not None,
        Trait.NESTED: "'array'" in str(conversation.tools),
        Trait.LATER_SYSTEM: any(m["role"] == "system" for m in conversation.messages[1:]),
        Trait.SWITCH: any(name in variables for name in SWITCHES),
        Trait.BY_NAME: TEMPLATE_CHOICE in variables,
    }
    return [trait for trait in Trait if trait in found or holding.get(trait)]


def _traits_of_message(message: Message) -> list[Trait]:
    role, content, calls = message["role"], message.get("content"), message.get("tool_calls", [])
    parts = content if isinstance(content, list) else []
    holding = {
        Trait.PLAIN_STRING: role == "user" and isinstance(content, str),
        Trait.NULL: content is None and "content" in message,
        Trait.NO_CONTENT: content is None,
        Trait.JSON_ARGUMENTS: any(isinstance(c["function"]["arguments"], str) for c in calls),
        Trait.UNNAMED_RESULT: role == "tool" and "name" not in message,
        Trait.REASONING: "reasoning_content" in message or "<think>" in str(content),
        Trait.IMAGE: any(part["type"] == "image" for part in parts),
        Trait.TWO_PARTS: len(texts_of(message)) > 1,
        Trait.PARAGRAPHS: " again " in str(content),
        Trait.NO_ARGUMENTS: any(not call["function"]["arguments"] for call in calls),
        Trait.OTHERS_PARTS: parts and role != "user",
        Trait.PARTS: parts,
        Trait.DEVELOPER: role == "developer",
        Trait.PARALLEL_CALLS: len(calls) > 1,
        Trait.TEXT_BESIDE_CALL: calls and content,
        Trait.RESULT: role == "tool",
        Trait.CALL: calls,
        Trait.SYSTEM: role in ("system", "developer"),
        Trait.ANSWER: role == "assistant" and not calls,
    }
    return [trait for trait, holds in holding.items() if holds]


def is_well_formed(conversation: Conversation) -> bool:
    """Tell whether the speakers take turns, and each result answers a call of a listed tool."""
    messages = [m for m in conversation.messages if m["role"] not in ("system", "developer")]
    roles = [message["role"] for message in messages]
    if roles[:1] != ["user"] or conversation.messages[-1] is not messages[-1]:
        return False
    if {("user", "user"), ("assistant", "assistant"), ("tool", "user")} & {*pairwise(roles)}:
        return False
    names, unanswered = {tool["function"]["name"] for tool in conversation.tools or ()}, list[str]()
    for message in messages:
        calls = message.get("tool_calls", [])
        if message["role"] == "tool":
            if not unanswered or message.get("tool_call_id") != unanswered.pop(0):
                return False
        elif (
            unanswered
            or not (calls or any(texts_of(message)))
            or any(call["function"]["name"] not in names for call in calls)
        ):
            return False
        unanswered += [call["id"] for call in calls]
    return not unanswered or roles[-1] == "assistant"


def plain_shapes(source: TemplateSource) -> Iterator[Conversation]:
    """Yield chats without tools. One is longer than any window of turns in the source."""
    yield from map(example, _PLAIN)
    turns = max([_FEWEST_TURNS, *(number for number in source.numbers if number <= _MOST_TURNS)])
    yield example("ua" * (turns + 1) + "u")
    yield editing(lambda text: f"{text}\n\n{text.replace(' ', ' again ')}")(example("uau"))
    if "developer" in source.tested_strings:
        yield _changing("system", role="developer")(example("sua"))


def tool_shapes() -> Iterator[Conversation]:
    """Yield chats with tools, and with each form of a call's content and of its arguments."""
    yield from (example(order, has_tools=True) for order in _WITH_TOOLS)
    yield each_message(lambda message: without_key(message, "name"))(example("ucta"))
    null = _each_call(lambda message: {**message, "content": None})
    absent, as_json = _each_call(without_nulls), _each_call(with_json_arguments)
    for chat in map(example, ["uc", "ucta", "uptta"]):
        yield from (null(chat), absent(null(chat)))
        yield from (as_json(chat), as_json(null(chat)), as_json(absent(null(chat))))


def part_shapes(source: TemplateSource, has_tools: bool) -> Iterator[Conversation]:
    for role, order in product(("user", None), ["u", "ua", "suau", *["ucta"] * has_tools]):
        yield in_parts(example(order), role)
    yield editing(lambda text: [*_parts(text), *_parts("And this 1.")])(example("u"))
    # A processor sets `image_token`, which the tokenizer need not have.
    if "image" in source.tested_strings and "image_token" not in source.variables:
        yield editing(lambda text: [{"type": "image"}, *_parts(text)], "user")(example("ua"))


def reasoning_shapes(source: TemplateSource, has_tools: bool) -> Iterator[Conversation]:
    """Yield chats with reasoning in each form that the template looks for."""
    variations: list[Variation] = []
    if {*REASONING_KEYS} & {*source.keys, *source.tested_strings}:
        variations.append(_changing("assistant", reasoning_content="Hm"))
    if any("</think>" in string for string in source.tested_strings):
        variations.append(editing(lambda t: t and f"<think>\nHm\n</think>\n\n{t}", "assistant"))
    for name, value in product([n for n in SWITCHES if n in source.variables], (True, False)):
        variations.append(_setting(name, value))
    for vary, order in product(variations, ["ua", "suau", *["uct", "uctau"] * has_tools]):
        yield vary(example(order))


def in_parts(conversation: Conversation, role: str | None = None) -> Conversation:
    """Put each text, or those of one role, into a list of one part."""
    return editing(lambda text: text and _parts(text), role)(conversation)


def with_system(conversation: Conversation) -> Conversation:
    if conversation.messages[0]["role"] != "user":
        return conversation
    system = {"role": "system", "content": "Be kind 0."}
    return replace(conversation, messages=[system, *conversation.messages])


def with_tools(conversation: Conversation) -> Conversation:
    return replace(conversation, tools=conversation.tools or example("u", has_tools=True).tools)


def _parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text}]


def _setting(name: str, value: bool) -> Variation:
    return lambda old: old.with_variables(**{name: value})


def _changing(chosen: str, **keys: str) -> Variation:
    return each_message(lambda m: {**m, **keys} if m["role"] == chosen else m)


def _each_call(change: Callable[[Message], Message]) -> Variation:
    return each_message(lambda message: change(message) if "tool_calls" in message else message)
