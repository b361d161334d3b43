"""A message's text, a call or a result never reaches the rendering, so the model never sees it.

Example: a template writes `message.tool_calls[0]`, and so loses the second of two calls.

A template may escape or recase what it writes. So words count as dropped only if other words in
their place give the same rendering. Reasoning is not checked, since templates drop it by design.
"""

import json
from collections.abc import Iterator
from functools import partial

from tokviz.analysis.chat.conversation import Conversation, Message, texts_of
from tokviz.analysis.chat.examples import OWN_WORDS
from tokviz.analysis.chat.template import Rendering
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_TEMPLATE, Findings, Rule
from tokviz.analysis.lint.trial import Fault, Trial
from tokviz.runtime.wording import quoted

RULE = Rule(
    "template-drops-content",
    "error",
    "The model never sees it, in training or in use, and nothing says so.",
    "Write it in the template, or refuse that shape with raise_exception.",
    IN_TEMPLATE,
)
_SIDE_ISSUE = RULE._replace(severity="warning")
_TEXTS = {"user": "the user's text", "assistant": "the answer", "tool": "the result"}


def check(context: Context) -> Findings:
    for trial in context.trials:
        yield from trial.search(partial(_dropped, trial))


def _dropped(trial: Trial, conversation: Conversation, rendering: Rendering) -> Iterator[Fault]:
    if (text := rendering.text) is None:
        return
    for place, message in enumerate(conversation.messages):
        for kind, what, words in _contents(message, text):
            if OWN_WORDS.fullmatch(words) and words in text:
                continue
            other = json.loads(json.dumps(message, ensure_ascii=False).replace(words, "Other"))
            if trial.render(conversation.with_message(place, other)).text == text:
                # Many formats have no place for text beside a call.
                rule = _SIDE_ISSUE if kind == "beside" else RULE
                where = f"{what} {quoted(words)} in message {place + 1}"
                yield Fault(kind, rule.finding(f"leaves out {where}, given {{chat}}"))
    # Some templates expect the tools in the system message, and never write them.
    lacks_tools = any(tool["function"]["name"] not in text for tool in conversation.tools or ())
    if lacks_tools and any("get_weather" in trial.text_of(o, has_tools=True) for o in ("u", "su")):
        yield Fault("tools", _SIDE_ISSUE.finding("leaves out the tools"))


def _contents(message: Message, rendered: str) -> Iterator[tuple[str, str, str]]:
    """Yield the kind, the name and the words of each thing that a message says."""
    calls = message.get("tool_calls", [])
    for words in OWN_WORDS.findall(" ".join(texts_of(message))):
        if calls:
            yield "beside", "the text", words
        else:
            yield "text", _TEXTS.get(message["role"], "the system prompt"), words
    for call in calls:
        function = call["function"]
        if call["id"] not in rendered:  # Kimi's ids hold the name, and stand for it.
            yield "call", "the call of", function["name"]
        for words in OWN_WORDS.findall(str(function["arguments"])):
            yield "call", "the call with the argument", words
