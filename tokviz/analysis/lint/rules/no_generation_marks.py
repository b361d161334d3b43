"""The chat template does not mark the answers, so transformers cannot build an assistant mask."""

from tokviz.analysis.chat.source import read_source
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_TEMPLATE, Findings, Rule

RULE = Rule(
    "no-generation-marks",
    "info",
    "return_assistant_tokens_mask marks no token, so training on answers alone needs another mask.",
    "Put {% generation %} and {% endgeneration %} around each answer and its end token.",
    IN_TEMPLATE,
)


def check(context: Context) -> Findings:
    template, chats = context.file.info.chat_template, context.chats
    if template and not chats.error and not read_source(template).has_generation_marks:
        yield RULE.finding("The chat template has no {% generation %} marks.", chats.answered)
