"""A file in the folder does not open, so a loader that needs it fails or goes on without it."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.model.config_files import ADDED, GENERATION_CONFIG, PROCESSOR_TEMPLATE, ROLE_MAP
from tokviz.runtime.errors import TokvizError

RULE = Rule(
    "broken-file",
    "warning",
    "A loader that reads that file fails.",
    "Restore or delete it.",
    "The file's true content is not known.",
)
_CONFIG = RULE._replace(
    consequence="transformers cannot load the folder, or goes on without that file's settings.",
    remedy="Restore it.",
)
_NOT_NEEDED = (GENERATION_CONFIG, PROCESSOR_TEMPLATE, ROLE_MAP, ADDED)
"""transformers can load a model without reading these."""


def check(context: Context) -> Findings:
    config_files = context.backend.config_files
    for name, message in config_files.errors.items() if config_files else ():
        yield _CONFIG.finding(message, severity="warning" if name in _NOT_NEEDED else "error")
    for other in context.other_files:
        if isinstance(other, TokvizError):
            yield RULE.finding(str(other))
    if error := context.auto_tokenizer.error:
        consequence = "Code that loads the model with transformers stops."
        yield RULE.finding(error, severity="error", consequence=consequence, remedy="Correct that.")
