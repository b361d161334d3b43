"""Make the conversations on which `diff` and `lint` try chat templates.

An *order* spells a conversation with a letter for each message. Each gets words of its own, so
that a dropped or repeated message shows:

>>> [(message["role"], message["content"]) for message in example("uct").messages]
[('user', 'Hi 1.'), ('assistant', ''), ('tool', 'Sunny 3.')]

A *variation* alters a conversation in one way. To tell two templates apart, plain conversations
come first. Then come the variations that the templates' source suggests: one sets a variable that
they read, or puts a string that they look for into a message. Last, several are combined.
"""

import json
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from tokviz.analysis.chat.conversation import Conversation, Message, without_key
from tokviz.analysis.chat.source import TemplateSource

Variation = Callable[[Conversation], Conversation]

_MOST_STRINGS = 80
_MOST_NAMES = 40
_LONGEST_STRING = 60
_MOST_TURNS = 300
_LONGEST_CONTENT = 100_000
_COMBINATIONS = 3000
_BATCH = 500

_WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Get a city's weather, in °C if <possible>.",
        "parameters": {
            "type": "object",
            "properties": {
                "city": {"type": "string", "description": "Its name"},
                "days": {"type": "array", "items": {"type": "integer"}, "description": "Which"},
                "unit": {"type": "string", "enum": ["C", "F"], "description": "The unit"},
                "near": {
                    "type": "object",
                    "description": "A landmark",
                    "properties": {"lake": {"type": "string", "description": "Its name"}},
                },
            },
            "required": ["city"],
        },
    },
}
_WEATHER_BY_CITY = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Get the weather.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string", "description": "Its name"}},
            "required": ["city"],
        },
    },
}
_CLOCK = {
    "type": "function",
    "function": {
        "name": "get_time",
        "description": "Get the time.",
        "parameters": {"type": "object", "properties": {}},
    },
}
_TOOL_LISTS: list[list[Any]] = [[], [_WEATHER, _CLOCK], [_CLOCK["function"]]]
DOCUMENTS = [{"title": "Rivers", "text": "They flow."}]


_TEXTS = {"s": "Be brief", "u": "Hi", "a": "Hello", "t": "Sunny", "w": "Wait", "C": "Wait"}
_ROLES = {"s": "system", "u": "user", "t": "tool"}
_CITIES = ["Bern", "Oslo", "Lima", "Riga"]
_CITY = {"city": ""}
_OF_EVERY_TYPE = {"unit": "C", "city": "Zürich", "days": [1, 2], "near": {"lake": "Greifen"}}
_CALLS: dict[str, list[dict[str, Any]]] = {
    **{"c": [_CITY], "w": [_CITY], "p": [_CITY, _CITY], "n": [{}], "o": [_OF_EVERY_TYPE]},
    **{"C": [_OF_EVERY_TYPE, {}], "j": [_CITY]},
}
"""The arguments of each call of an assistant's message: a call, one with words beside it, parallel
calls, a call with no arguments, one with an object among them, and two that mix such things."""
OWN_WORDS = re.compile("|".join([r"[A-Z][a-z ]+ \d+\.", *_CITIES, "Zürich", "Greifen"]))
"""Matches the texts and the arguments that only one place in an example has."""

_ORDERS = ["u", "su", "ua", "sua", "uau", "suau", "uaua", "suauaua", "s", "a", "uu", "uaa", "ssu"]
_ORDERS += ["us", "uasu", "au", "uo", "uot", "uota", "suotau", "uC", "uCtt", "uCttau", "uj", "ujta"]
_ORDERS += ["uotot", "uauota", "ut", "ua" * 20]
_VARIED_ORDERS = ["u", "su", "ua", "suau", "suaua", "uota", "suCttau"]
_CONTENTS = [
    *["", " {} ", "\n{}\n\n", "{0}\n\n{0}", "{0}\r\n{0}\t{0}  {0}"],
    "É {} \"'<&>\\/ 中 🦙 7.",
    *["<think>\nHm\n</think>\n\n{}", "<think></think>{}", "Hm</think>{}", "<think>{}"],
]


def example(order: str, has_tools: bool = False) -> Conversation:
    """Make a conversation of `s`ystem, `u`ser, `a`ssistant and `t`ool messages, and of `_CALLS`.

    It has a generation prompt unless the assistant spoke last.
    """
    messages: list[Message] = []
    calls: list[dict[str, Any]] = []
    answered = 0
    for turn, letter in enumerate(order, 1):
        text = f"{_TEXTS[letter]} {turn}." if letter in _TEXTS else ""
        message: dict[str, Any] = {"role": _ROLES.get(letter, "assistant"), "content": text}
        for arguments in _CALLS.get(letter, []):
            calls.append(_call(len(calls), arguments))
            message.setdefault("tool_calls", []).append(calls[-1])
        if letter == "t":
            call = calls[answered] if answered < len(calls) else _call(answered, _CITY)
            message |= {"name": call["function"]["name"], "tool_call_id": call["id"]}
            answered += 1
        messages.append(
            without_key(with_json_arguments(message), "content") if letter == "j" else message
        )
    tools = [_WEATHER if {"o", "C"} & {*order} else _WEATHER_BY_CITY]
    tools += [_CLOCK] if {"n", "C"} & {*order} else []
    return Conversation(messages, tools if has_tools or calls else None, order[-1] in _ROLES)


def _call(number: int, arguments: dict[str, Any]) -> dict[str, Any]:
    name = "get_weather" if arguments else "get_time"
    arguments = {"city": _CITIES[number % len(_CITIES)]} if arguments is _CITY else arguments
    # Mistral's templates demand an id of nine characters.
    function = {"name": name, "arguments": arguments}
    return {"id": f"call{number + 1:05}", "type": "function", "function": function}


def with_json_arguments(message: Message) -> Message:
    """Give each call its arguments as a string of JSON, as OpenAI's API does."""

    def encoded(call: dict[str, Any]) -> dict[str, Any]:
        function = call["function"]
        return {**call, "function": {**function, "arguments": json.dumps(function["arguments"])}}

    return {**message, "tool_calls": [*map(encoded, message["tool_calls"])]}


def editing(edit: Callable[[str], object], role: str | None = None) -> Variation:
    """Return a variation of each content that is a text, or of those of one role."""

    def edited(message: Message) -> Message:
        is_chosen = role in (None, message["role"]) and isinstance(message.get("content"), str)
        return {**message, "content": edit(message["content"])} if is_chosen else message

    return each_message(edited)


def each_message(change: Callable[[Message], Message]) -> Variation:
    """Return a variation that makes one change to every message."""
    return lambda old: replace(old, messages=[*map(change, old.messages)])


def conversation_batches(sources: Sequence[TemplateSource]) -> Iterator[list[Conversation]]:
    """Yield batches of conversations, the likeliest to differ first, and the same on every run."""
    strings = _distinct([s.tested_strings for s in sources], _MOST_STRINGS)
    strings = [string for string in strings if len(string) <= _LONGEST_STRING]
    numbers = sorted({number for source in sources for number in source.numbers if number > 3})
    yield _plain(_ORDERS[:1])[:1]
    long_orders = ["ua" * (number + 1) for number in numbers if number <= _MOST_TURNS]
    yield _plain(_ORDERS + long_orders[:_MOST_NAMES])

    variations: list[Variation] = [
        *_variables(_distinct([s.variables for s in sources], _MOST_NAMES), strings, numbers),
        *_contents(strings, numbers),
        *_roles([string for string in strings if string.replace("_", "").isalpha()]),
        *_message_keys(_distinct([s.keys for s in sources], _MOST_NAMES), strings),
        *(partial(replace, tools=tools) for tools in _TOOL_LISTS),
    ]
    bases = _plain(_VARIED_ORDERS)
    without_tools = [base for base in bases if base.tools is None]
    varied = [vary(base) for vary in variations for base in without_tools]
    choose = random.Random(0)
    for _ in range(_COMBINATIONS):
        conversation = choose.choice(bases)
        # The first variations set variables, which decide most.
        for limit in (len(variations) // 8 + 1, len(variations), len(variations)):
            conversation = choose.choice(variations[:limit])(conversation)
        varied.append(conversation)
    for start in range(0, len(varied), _BATCH):
        yield varied[start : start + _BATCH]


def _plain(orders: Sequence[str]) -> list[Conversation]:
    return [
        Conversation(example(order).messages, tools, prompt)
        for order, tools, prompt in product(orders, (None, [_WEATHER]), (False, True))
    ]


def _variables(names: list[str], strings: list[str], numbers: list[int]) -> Iterator[Variation]:
    """Set each variable, but no token: those are the tokenizer's."""

    def setting(values: dict[str, object]) -> Variation:
        return lambda old: replace(old, variables={**old.variables, **values})

    names = [name for name in names if not name.endswith("_token")]
    for name, value in product(names, (False, True)):
        yield setting({name: value})
    for first, second in product((False, True), repeat=2):
        for place, name in enumerate(names[:8]):
            yield from (setting({name: first, other: second}) for other in names[:place])
    words = [string for string in strings if string.isidentifier()][:16]
    others = ["x", "", None, 0, ["x"], DOCUMENTS, [_WEATHER], *(n + 1 for n in numbers[:4])]
    for name, other in product(names, [*others, *words]):
        if name != "documents" or other is DOCUMENTS:  # transformers refuses any other.
            yield setting({name: other})
    for name in names:
        yield setting({name: words})


def _contents(strings: list[str], numbers: list[int]) -> Iterator[Variation]:
    def around(before: str, after: str) -> Variation:
        return editing(lambda content: before + content + after)

    def as_parts(*kinds: str) -> Variation:
        return editing(lambda content: [{"type": kind, kind: content} for kind in kinds])

    for pattern, role in product(_CONTENTS, (None, "system", "user", "assistant")):
        yield editing(pattern.format, role)
    yield from (as_parts("text"), as_parts("text", "text"))
    for length in [number for number in numbers if number <= _LONGEST_CONTENT][:8]:
        yield around("", "x" * length)
    for string in strings:
        yield from (around(string, ""), around("", string), around(f"a\n{string}\n", ""))
        if string.isidentifier():
            yield as_parts(string, "text")
        if (closing := f"{string[0]}/{string[1:]}") in strings:
            yield from (around(string, closing), around(f"{string}\nHm\n{closing}\n\n", ""))


def _roles(roles: list[str]) -> Iterator[Variation]:
    """Give a message another role that the templates name, such as `developer` or `ipython`."""

    def giving(role: str, place: int) -> Variation:
        return lambda old: old.with_message(place, {**old.messages[place], "role": role})

    for role in dict.fromkeys([*roles, "developer", "other"]):
        yield from (giving(role, 0), giving(role, -1))


def _message_keys(keys: list[str], strings: list[str]) -> Iterator[Variation]:
    """Give the messages a further key that the templates read, such as `reasoning_content`."""

    def adding(key: str, value: object) -> Variation:
        return each_message(lambda message: {key: value, **message})

    for key in dict.fromkeys([*keys, *filter(str.isidentifier, strings)]):
        if key not in ("role", "content", "tool_calls") and not hasattr(str, key):
            yield from (adding(key, "\nHm\n"), adding(key, True), adding(key, False))


def _distinct(lists: Sequence[list[str]], most: int) -> list[str]:
    """Join the lists. What only one has comes first, since it is likelier to matter."""
    entries = list(dict.fromkeys(entry for entries in lists for entry in entries))
    return sorted(entries, key=lambda entry: all(entry in other for other in lists))[:most]
