"""A rendering has Python's spelling of a value, which the template wrote in place of JSON.

Example: `{{ call.arguments }}` gives `{'city': 'Bern'}`, and `{{ message.content }}` gives `None`.
"""

import re
from collections.abc import Iterator, Mapping
from functools import partial

from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.chat.template import Rendering
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_TEMPLATE, Findings, Rule
from tokviz.analysis.lint.trial import Fault
from tokviz.runtime.wording import quoted

_NONE = re.compile("None")
_OBJECT = re.compile(
    r"<(built-in method|bound method|generator object|Namespace|Macro) [^>]*>|<function [\w.]+>"
    r"|<class '[\w.]+'>|\bdict_(items|keys|values)\(|\bUndefined\b"
)
RULE = Rule(
    "template-leaks-repr",
    "error",
    "The model reads Python where JSON or plain text is meant, and learns to write it.",
    "Write the value with the tojson filter, or only its text.",
    IN_TEMPLATE,
)
_MINOR = RULE._replace(severity="warning")
"""A model that was trained so reads it well enough, and most calls have no object among their
arguments."""
_NOTHING = RULE._replace(
    consequence="The model reads a word that nobody wrote, and learns to write it.",
    remedy="Test the value before writing it.",
)


def check(context: Context) -> Findings:
    for trial in context.trials:
        literals = (text.strip() for text in trial.source.literals)
        own = [text for text in literals if _NONE.search(text) or _OBJECT.search(text)]
        yield from trial.search(partial(_leaks, sorted(own, key=len, reverse=True)))


def _leaks(own: list[str], conversation: Conversation, rendering: Rendering) -> Iterator[Fault]:
    """`own` has the texts of the template itself that look like Python."""
    text = rendering.text or ""
    for rule, what, value in _values(conversation):
        if value and repr(value) in text:
            text = text.replace(repr(value), "")  # What is inside it is the same fault.
            yield Fault(what, rule.finding(f"writes {what} as Python: {quoted(repr(value))}"))
    for literal in own:
        text = text.replace(literal, "\0")
    for kind, pattern in (("none", _NONE), ("object", _OBJECT)):
        if found := pattern.search(text):
            yield Fault(kind, _NOTHING.finding(f"writes {quoted(found[0])}, given {{chat}}"))


def _values(conversation: Conversation) -> Iterator[tuple[Rule, str, object]]:
    """Yield the objects in a conversation, each before those inside it."""
    for message in conversation.messages:
        yield RULE, "a message", message
        if isinstance(content := message.get("content"), list):
            yield from ((RULE, "a content part", part) for part in content)
        for call in message.get("tool_calls", []):
            if isinstance(arguments := call["function"]["arguments"], dict):
                yield RULE, "a call's arguments", arguments
                yield from ((_MINOR, "an argument", value) for value in _objects(arguments))
    for tool in conversation.tools or ():
        yield from ((_MINOR, "a tool's definition", value) for value in _objects(tool))


def _objects(outer: Mapping[str, object]) -> Iterator[object]:
    for value in outer.values():
        if isinstance(value, dict):
            yield from (value, *_objects(value))
