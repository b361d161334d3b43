"""The chat template cannot render a plain chat, so nobody can prompt the model with it."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_TEMPLATE, Findings, Rule

RULE = Rule(
    "chat-template-fails", "warning", "{chat} cannot be rendered.", "Correct it.", IN_TEMPLATE
)


def check(context: Context) -> Findings:
    if context.chats.error:
        chat = "A chat of a few turns" if context.chats.first else "Even a chat of one message"
        yield RULE.filled(chat=chat).finding(context.chats.error)
