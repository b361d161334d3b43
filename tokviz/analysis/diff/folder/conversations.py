"""Make conversations that bring out a difference between two chat templates.

Plain ones come first, in every order of roles. Each *variation* then alters them in one way that
the templates' source suggests: it sets a variable that they read, or puts a string that they look
for into a message. Last, several variations are combined.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from tokviz.analysis.chat.conversation import Conversation, Message
from tokviz.analysis.chat.source import TemplateSource

_Variation = Callable[[Conversation], Conversation]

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
            },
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
_DOCUMENTS = [{"title": "Rivers", "text": "They flow."}]


def _call(id: str, arguments: object, name: str = "get_weather") -> dict[str, Any]:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


_CALL = _call("call00001", {"unit": "C", "city": "Zürich", "days": [1, 2]})
_MESSAGES: dict[str, Message] = {
    "s": {"role": "system", "content": "Be brief."},
    "u": {"role": "user", "content": "Hi"},
    "a": {"role": "assistant", "content": "Hello"},
    "c": {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    "C": {"role": "assistant", "content": "Wait", "tool_calls": [_CALL, _call("call00002", {})]},
    "j": {"role": "assistant", "tool_calls": [_call("call00001", '{"city": "Bern"}')]},
    "t": {"role": "tool", "content": "22", "name": "get_weather", "tool_call_id": "call00001"},
}
"""By letter: system, user, assistant, three kinds of tool call, and a tool's answer."""
_ORDERS = ["u", "su", "ua", "sua", "uau", "suau", "uaua", "suauaua", "s", "a", "uu", "uaa", "ssu"]
_ORDERS += ["us", "uasu", "au", "uc", "uct", "ucta", "suctau", "uC", "uCtt", "uCttau", "uj", "ujta"]
_ORDERS += ["uctct", "uaucta", "ut", "ua" * 20]
_VARIED_ORDERS = ["u", "su", "ua", "suau", "suaua", "ucta", "suCttau"]
_CONTENTS = [
    *["", " {} ", "\n{}\n\n", "{0}\n\n{0}", "{0}\r\n{0}\t{0}  {0}"],
    "É {} \"'<&>\\/ 中 🦙 7.",
    *["<think>\nHm\n</think>\n\n{}", "<think></think>{}", "Hm</think>{}", "<think>{}"],
]


def conversation_batches(sources: Sequence[TemplateSource]) -> Iterator[list[Conversation]]:
    """Yield batches of conversations, the likeliest to differ first, and the same on every run."""
    strings = _distinct([s.tested_strings for s in sources], _MOST_STRINGS)
    strings = [string for string in strings if len(string) <= _LONGEST_STRING]
    numbers = sorted({number for source in sources for number in source.numbers if number > 3})
    yield _plain(_ORDERS[:1])[:1]
    long_orders = ["ua" * (number + 1) for number in numbers if number <= _MOST_TURNS]
    yield _plain(_ORDERS + long_orders[:_MOST_NAMES])

    variations: list[_Variation] = [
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


def with_message(conversation: Conversation, place: int, message: Message) -> Conversation:
    messages = list(conversation.messages)
    messages[place] = message
    return replace(conversation, messages=messages)


def _plain(orders: Sequence[str]) -> list[Conversation]:
    def message(letter: str, turn: int) -> Message:
        """Give later turns other words, so that a dropped or repeated one shows."""
        known = _MESSAGES[letter]
        is_numbered = letter in "ua" and turn > 2
        return {**known, "content": f"{known['content']} {turn}"} if is_numbered else known

    return [
        Conversation([message(letter, turn) for turn, letter in enumerate(order)], tools, prompt)
        for order, tools, prompt in product(orders, (None, [_WEATHER]), (False, True))
    ]


def _variables(names: list[str], strings: list[str], numbers: list[int]) -> Iterator[_Variation]:
    """Set each variable, but no token: those are the tokenizer's."""

    def setting(values: dict[str, object]) -> _Variation:
        return lambda old: replace(old, variables={**old.variables, **values})

    names = [name for name in names if not name.endswith("_token")]
    for name, value in product(names, (False, True)):
        yield setting({name: value})
    for first, second in product((False, True), repeat=2):
        for place, name in enumerate(names[:8]):
            yield from (setting({name: first, other: second}) for other in names[:place])
    words = [string for string in strings if string.isidentifier()][:16]
    others = ["x", "", None, 0, ["x"], _DOCUMENTS, [_WEATHER], *(n + 1 for n in numbers[:4])]
    for name, other in product(names, [*others, *words]):
        if name != "documents" or other is _DOCUMENTS:  # transformers refuses any other.
            yield setting({name: other})
    for name in names:
        yield setting({name: words})


def _contents(strings: list[str], numbers: list[int]) -> Iterator[_Variation]:
    def editing(edit: Callable[[str], object], role: str | None = None) -> _Variation:
        def edited(message: Message) -> Message:
            is_chosen = role in (None, message["role"]) and isinstance(message.get("content"), str)
            return {**message, "content": edit(message["content"])} if is_chosen else message

        return lambda old: replace(old, messages=[*map(edited, old.messages)])

    def around(before: str, after: str) -> _Variation:
        return editing(lambda content: before + content + after)

    def as_parts(*kinds: str) -> _Variation:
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


def _roles(roles: list[str]) -> Iterator[_Variation]:
    """Give a message another role that the templates name, such as `developer` or `ipython`."""

    def giving(role: str, place: int) -> _Variation:
        return lambda old: with_message(old, place, {**old.messages[place], "role": role})

    for role in dict.fromkeys([*roles, "developer", "other"]):
        yield from (giving(role, 0), giving(role, -1))


def _message_keys(keys: list[str], strings: list[str]) -> Iterator[_Variation]:
    """Give the messages a further key that the templates read, such as `reasoning_content`."""

    def adding(key: str, value: object) -> _Variation:
        return lambda old: replace(old, messages=[{key: value, **m} for m in old.messages])

    for key in dict.fromkeys([*keys, *filter(str.isidentifier, strings)]):
        if key not in ("role", "content", "tool_calls") and not hasattr(str, key):
            yield from (adding(key, "\nHm\n"), adding(key, True), adding(key, False))


def _distinct(lists: Sequence[list[str]], most: int) -> list[str]:
    """Join the lists. What only one has comes first, since it is likelier to matter."""
    entries = list(dict.fromkeys(entry for entries in lists for entry in entries))
    return sorted(entries, key=lambda entry: all(entry in other for other in lists))[:most]
