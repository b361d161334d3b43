"""A token such as `<|im_end|>` has its `special` flag off, so users see it in decoded text."""

import re

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.model.piece import PieceKind
from tokviz.runtime.wording import listing

_CONTROL = re.compile(r"<\|[A-Za-z_]+\|>|</?s>|\[/?INST\]")
RULE = Rule(
    "control-not-special",
    "info",
    "Decoding leaves them in the text, even when it is asked to skip special tokens.",
    'Set "special" to true for those that users should not see.',
    "Only the model's author knows which of them users should see.",
)


def check(context: Context) -> Findings:
    plain = [piece.spelling for piece in context.added_tokens if piece.kind is PieceKind.ADDED]
    if context.backend.info.flags_specials and (names := [*filter(_CONTROL.fullmatch, plain)]):
        message = f"{listing(names)} look like control tokens, but are not marked special."
        shown = context.giving(names[:1], context.backend.find(names[0]))
        yield RULE.finding(message, names[0], shown)
