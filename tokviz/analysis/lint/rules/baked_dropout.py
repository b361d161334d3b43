"""BPE dropout was saved in the file, so the ids are random. tokviz itself switches it off."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Files
from tokviz.analysis.lint.rule import Findings, Rule

RULE = Rule(
    "baked-dropout",
    "warning",
    "Other loaders give the same text other ids on every call.",
    'Set "dropout" to null for inference.',
)


def check(context: Context) -> Findings:
    definition = context.backend.definition
    if definition and (rate := definition.other_settings.get("dropout")):
        yield RULE.finding(f"The file stores a BPE dropout of {rate}.", fix=fix)


def fix(files: Files) -> None:
    files.tokenizer["model"]["dropout"] = None
