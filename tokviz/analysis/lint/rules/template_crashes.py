"""A chat template fails on a conversation by accident, and not by `raise_exception`.

Example: `'<think>' in message.content` raises a TypeError on a tool call whose content is null.
"""

from collections.abc import Iterator

from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.chat.template import Failure, Rendering
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_TEMPLATE, Findings, Rule
from tokviz.analysis.lint.trial import Fault

RULE = Rule(
    "template-crashes",
    "error",
    "A request or a row of training data in that shape fails.",
    "Handle that shape in the template, or refuse it with raise_exception and a reason.",
    IN_TEMPLATE,
)


def check(context: Context) -> Findings:
    for trial in context.trials:
        yield from trial.search(_crashes)


def _crashes(_: Conversation, rendering: Rendering) -> Iterator[Fault]:
    if rendering.failure in (Failure.CRASHED, Failure.STOPPED):
        reason = rendering.error.partition(": ")[2] or rendering.error
        place = f", at line {rendering.line}" if rendering.line else ""
        cause = f"{place}: {reason.rstrip('.')}"
        yield Fault("crash", RULE.finding(f"fails on {{chat}}{cause}"), cause)
