"""A file in the folder does not open, so a loader that needs it fails or goes on without it."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.runtime.errors import TokvizError

RULE = Rule(
    "broken-file",
    "warning",
    "A loader that reads that file fails.",
    "Restore or delete it.",
    "The file's true content is not known.",
)


def check(context: Context) -> Findings:
    config_files = context.backend.config_files
    for message in config_files.errors.values() if config_files else ():
        consequence = (
            "transformers cannot load the folder, or goes on without that file's settings."
        )
        yield RULE.finding(message, consequence=consequence, remedy="Restore it.")
    for other in context.other_files:
        if isinstance(other, TokvizError):
            yield RULE.finding(str(other))
    if error := context.auto_tokenizer.error:
        consequence = "Code that loads the model with transformers stops."
        yield RULE.finding(error, consequence=consequence, remedy="Correct that.")
