"""Padding has the id of EOS, so a mask by id hides the end of every text from training."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import NEEDS_PADDING, Findings, Rule

RULE = Rule(
    "pad-is-eos",
    "warning",
    "A collator that masks padding by id masks EOS too, so the model never learns to stop.",
    "Use a token of its own for padding, or mask by position and never by id.",
    NEEDS_PADDING,
)


def check(context: Context) -> Findings:
    info = context.backend.info
    if info.pad is not None and info.pad == info.eos and (pad := context.backend.piece(info.pad)):
        message = f"Padding and EOS share the id {pad.id}, {pad.spelling}."
        yield RULE.finding(message, pad.spelling, context.giving([pad.spelling], pad.id))
