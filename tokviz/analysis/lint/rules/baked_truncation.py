"""One run's truncation was saved in the file, so its loaders cut every long text in silence."""

from tokviz.analysis.lint.context import Context, is_truncated
from tokviz.analysis.lint.finding import Files
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.model.definition import Stage
from tokviz.runtime.wording import counted

LONGEST_EXAMPLE = 20_000
_WORDS_PAST_LIMIT = 6
_UNITS = ("a ", "the cat 7\n")
"""What long texts repeat. A tokenizer can drop the first, or join many of them in one token."""
RULE = Rule(
    "baked-truncation",
    "warning",
    "Loaders that follow the file drop the rest of a long text without a word.",
    'Set "truncation" to null, and truncate where the model is called.',
)


def check(context: Context) -> Findings:
    for step in context.steps(Stage.POST_PROCESSOR, "Truncation"):
        length = step["max_length"]
        texts = [text_longer_than(length, unit) for unit in _UNITS if length < LONGEST_EXAMPLE]
        message = f"The file cuts every text to {counted(length, 'token')}."
        shown = context.showing(texts, is_truncated)
        yield RULE.finding(message, texts[0] if texts else None, shown, fix=fix)


def text_longer_than(tokens: int, unit: str = _UNITS[0]) -> str:
    return unit * (tokens + _WORDS_PAST_LIMIT)


def fix(files: Files) -> None:
    stored, files.tokenizer["truncation"] = files.tokenizer["truncation"], None
    for key in ("max_length", "stride", "truncation_strategy"):
        files.config.pop(key, None)
    if stored.get("direction") == "Left":  # transformers took the side from the file.
        files.config.setdefault("truncation_side", "left")
