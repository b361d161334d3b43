"""The tokenizer's library raises an error on some text, so one document can stop a job."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.round_trips import Outcome
from tokviz.analysis.lint.rule import RETRAINING, Findings, Rule
from tokviz.analysis.lint.rules.baked_truncation import LONGEST_EXAMPLE, fix, text_longer_than
from tokviz.model.definition import Stage
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.wording import quoted

RULE = Rule(
    "encoding-fails",
    "error",
    "One such text stops a job.",
    "Give the model an unknown token that is in its vocabulary.",
    RETRAINING,
)
_CUT = RULE._replace(consequence="One long text stops a job.", remedy='Set "truncation" to null.')


def check(context: Context) -> Findings:
    if text := context.round_trips.examples.get(Outcome.FAILS):
        yield RULE.finding(f"Encoding fails on {quoted(text)}.", text, context.losing(text))
    for step in context.steps(Stage.POST_PROCESSOR, "Truncation"):
        text = text_longer_than(min(step["max_length"], limits.PADDED_LENGTH))
        try:
            with native_errors("Encoding fails on a text that is to be cut"):
                context.backend.encode(text, specials=True)
        except TokvizError as error:
            example = text[:LONGEST_EXAMPLE]
            yield _CUT.finding(str(error), example, context.failing([example, text]), fix=fix)
