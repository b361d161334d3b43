"""A chat template renders no conversation at all, so nobody can prompt the model with it."""

import re
from collections.abc import Iterator

from tokviz.analysis.chat.template import TEMPLATE_ORIGIN, Failure
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.lint.rule import IN_TEMPLATE, Rule
from tokviz.model.config_files import CONFIG, DEFAULT_TEMPLATE
from tokviz.runtime.notices import Notice

_GO = re.compile(r"\{\{-? *(if |range )?\.[A-Z]")
_UNDEFINED = re.compile(r"'(\w+)' is undefined")
RULE = Rule(
    "chat-template-fails",
    "error",
    "Even a chat of one message cannot be rendered.",
    "Correct the template where the message says, or restore the model's own.",
    IN_TEMPLATE,
)
_REFUSES = RULE._replace(
    severity="warning",
    consequence="It takes no ordinary chat, so nothing else about it could be checked.",
    remedy="None, if it is meant for another kind of input.",
)
_FOR_OLLAMA = RULE._replace(remedy="This looks like a Go template, as Ollama uses. Write Jinja.")
_SKIPPED = Notice(
    "check-skipped",
    "No default chat template renders a plain prompt, so BOS, the stop tokens and the prompt's ids "
    "were not checked in a chat.",
)


def check(context: Context) -> Iterator[Finding | Notice]:
    failing = [trial for trial in context.trials if not trial.renders_any]
    for trial in failing:
        conversation, rendering = trial.tried[0]
        rule = _FOR_OLLAMA if _GO.search(trial.template) else RULE
        if undefined := _UNDEFINED.search(rendering.error):
            rule = rule._replace(remedy=_how_to_define(context, undefined[1]))
        rule = _REFUSES if rendering.failure is Failure.REFUSED else rule
        message = rendering.error.replace(TEMPLATE_ORIGIN, trial.subject, 1)
        yield rule.finding(message, conversation=conversation)
    is_reported = any(trial.name == DEFAULT_TEMPLATE for trial in failing)
    if context.trials and context.chats.prompt is None and not is_reported:
        yield _SKIPPED


def _how_to_define(context: Context, name: str) -> str:
    if not name.endswith("_token"):
        return f"Pass {name} with every chat, or give it a default in the template."
    is_gguf = context.file.info.format == "gguf"
    where = "Give the GGUF file that token's id" if is_gguf else f"Set {name} in {CONFIG}"
    return (
        f"{where}. If the model has no such token, the template is probably another model's: use "
        f"its own, or take {name} out."
    )
