"""A rendering changes with the clock, so the same conversation does not always get the same ids.

Example: `Today is {{ strftime_now("%d %b %Y") }}` in the system prompt.
"""

import re
from datetime import datetime, timedelta
from functools import partial

from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.chat.template import render_all
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_TEMPLATE, Findings, Rule
from tokviz.analysis.lint.trial import Trial, without_addresses
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import quoted

_DAY = datetime(2001, 2, 3, 4, 5, 6)
RULE = Rule(
    "template-depends-on-date",
    "info",
    "Data that is prepared on one day, and a test's expected ids, differ on the next.",
    "Where ids must repeat, pass a fixed date, if the template has a variable for one.",
    IN_TEMPLATE,
)
_BY_THE_HOUR = RULE._replace(
    severity="warning",
    consequence="The prompt changes between requests, so a server cannot reuse its cache of it.",
    remedy="Write only the date.",
)
_STEPS = [
    (_BY_THE_HOUR, "the time of day", timedelta(hours=13, minutes=7, seconds=7)),
    (RULE, "today's date", timedelta(days=10_000)),
]


def check(context: Context) -> Findings:
    for trial in context.trials:
        if "strftime_now" not in trial.template:
            continue
        chats = [chat for chat, rendering in trial.tried if rendering.text is not None]
        for rule, what, step in _STEPS:
            if changing := _changing(trial, step, chats):
                chat = trial.shrunk(changing[0], partial(_changes, trial, step))
                formats = [s for s in trial.source.tested_strings if re.search("%-?[A-Za-z]", s)]
                how = f", as {quoted(formats[0])}" if len(formats) == 1 else ""
                message = f"{trial.subject} writes {what}{how}."
                yield rule.finding(message, trial.render(chat).text, conversation=chat)
                break


def _changes(trial: Trial, step: timedelta, chat: Conversation) -> bool:
    return bool(_changing(trial, step, [chat]))


def _changing(trial: Trial, step: timedelta, chats: list[Conversation]) -> list[Conversation]:
    try:
        first, second = (render_all(trial.chat_format, chats, at) for at in (_DAY, _DAY + step))
    except TokvizError:  # It hangs, which `template-crashes` reports.
        return []
    return [
        chat
        for chat, *pair in zip(chats, first, second, strict=True)
        if len({without_addresses(rendering).text for rendering in pair}) > 1
    ]
