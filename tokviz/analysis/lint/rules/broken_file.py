"""A file in the folder does not open, so a loader that needs it fails or goes on without it."""

from tokviz.analysis.diff.folder.loading import byte_order_marks
from tokviz.analysis.lint import folder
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
_MARKED = RULE._replace(
    consequence="transformers does not read the model as it was checked here.",
    remedy='Save it with the encoding "UTF-8", and not "UTF-8 with BOM" or utf-8-sig.',
    why_not_fixed="Saving the file again is all that it takes.",
)
_NOT_NEEDED = (GENERATION_CONFIG, PROCESSOR_TEMPLATE, ROLE_MAP, ADDED)
"""transformers can load a model without reading these."""


def check(context: Context) -> Findings:
    config_files = context.backend.config_files
    errors = {**config_files.errors, **folder.dead_links(context.file)} if config_files else {}
    for name, message in errors.items():
        yield _CONFIG.finding(message, severity="warning" if name in _NOT_NEEDED else "error")
    for notice in (*byte_order_marks(context.named.spec), *context.file.info.notices):
        if notice.code == "byte-order-mark":
            yield _MARKED.finding(notice.sentence)
    for other in context.other_files:
        if isinstance(other, TokvizError):
            yield RULE.finding(str(other))
    if error := context.auto_tokenizer.error:
        consequence = "Code that loads the model with transformers stops."
        yield RULE.finding(error, severity="error", consequence=consequence, remedy="Correct that.")
