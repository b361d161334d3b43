"""Padding has the id of the unknown token, so a mask by id hides unknown text too."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import NEEDS_PADDING, Findings, Rule
from tokviz.model.piece import PieceKind

RULE = Rule(
    "pad-is-unk",
    "warning",
    "A mask that is built from ids hides unknown text along with the padding.",
    "Use a token of its own for padding, or mask by position and never by id.",
    NEEDS_PADDING,
)


def check(context: Context) -> Findings:
    info = context.backend.info
    if info.pad is None or not (pad := context.backend.piece(info.pad)):
        return
    # Config files often name EOS as the unknown token of a model that never gives one.
    is_named = info.named_tokens.get("unk_token") == pad.spelling and info.pad != info.eos
    if (pad.kind is PieceKind.UNKNOWN or is_named) and context.round_trips.has_unknown_text:
        yield RULE.finding(f"Padding and the unknown token share the id {pad.id}, {pad.spelling}.")
