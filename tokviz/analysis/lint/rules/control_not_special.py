"""A token such as `<|im_end|>` has its `special` flag off, so users see it in decoded text."""

import re

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.formats.gguf.token_types import ALWAYS_SHOWN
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
_IN_GGUF = RULE._replace(
    consequence="llama.cpp writes them into its answers.",
    remedy="Give the type control to those that users should not see.",
)


def check(context: Context) -> Findings:
    plain = [piece.spelling for piece in context.added_tokens if piece.kind is PieceKind.ADDED]
    names, definition = [*filter(_CONTROL.fullmatch, plain)], context.backend.definition
    if names and definition and definition.token_types is not None:
        # llama.cpp shows some tokens whatever their type, so that it can parse an answer.
        names = [name for name in names if name not in (*ALWAYS_SHOWN, "<|end|>")]
        rule, fault = _IN_GGUF, "have the type user-defined"
    elif context.backend.info.flags_specials:
        rule, fault = RULE, "are not marked special"
    else:
        return
    if names:
        shown = context.giving(names[:1], context.backend.find(names[0]))
        yield rule.finding(
            f"{listing(names)} look like control tokens, but {fault}.", names[0], shown
        )
