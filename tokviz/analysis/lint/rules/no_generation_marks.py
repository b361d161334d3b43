"""The chat template does not mark the answers, so transformers cannot build an assistant mask."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_TEMPLATE, Findings, Rule
from tokviz.model.config_files import DEFAULT_TEMPLATE

RULE = Rule(
    "no-generation-marks",
    "info",
    "return_assistant_tokens_mask marks no token, so training on answers alone needs another mask.",
    "Put {% generation %} and {% endgeneration %} around each answer and its end token.",
    IN_TEMPLATE,
)


def check(context: Context) -> Findings:
    chats = context.chats
    for trial in context.trials:
        is_marked = trial.source.has_generation_marks
        if trial.name == DEFAULT_TEMPLATE and chats.answered is not None and not is_marked:
            message = "The chat template has no {% generation %} marks."
            yield RULE.finding(message, chats.answered, conversation=chats.conversations[1])
