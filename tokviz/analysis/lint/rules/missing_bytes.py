"""A vocabulary that relies on bytes lacks some of the 256, so it loses the texts that hold them."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.round_trips import Outcome
from tokviz.analysis.lint.rule import RETRAINING, Findings, Rule

_MOST_LISTED = 32
_IN_NO_WRITING = {*range(0x20), 0x7F, 0xC0, 0xC1, 0xF1, 0xF2, *range(0xF4, 0x100)} - {*b"\t\n\r"}
"""Bytes that only control codes, unassigned and private characters have, or no UTF-8 at all."""
RULE = Rule(
    "missing-bytes",
    "error",
    "They vanish from the text without a trace, and merges cross the gap.",
    "Train with all 256 bytes as the initial alphabet, or clean them from the input.",
    RETRAINING,
)
_ONLY_CONTROLS = RULE._replace(
    severity="warning",
    consequence="They vanish without a trace. Only control codes and unassigned or private "
    "characters have them, so ordinary text is safe.",
    remedy="None, unless such characters matter in your text.",
)


def check(context: Context) -> Findings:
    missing, example = context.round_trips.missing_bytes, context.round_trips.lost_to_a_missing_byte
    if not missing:
        return
    names = [f"0x{byte:02X}" for byte in missing[:_MOST_LISTED]]
    more = ", …" * (len(missing) > _MOST_LISTED)
    match example and context.round_trips.outcome(example):
        case Outcome.DROPPED if _IN_NO_WRITING.issuperset(missing):
            rule = _ONLY_CONTROLS
        case Outcome.DROPPED:
            rule = RULE
        case Outcome.FAILS:
            rule = RULE._replace(consequence="Encoding fails on text with them.")
        case Outcome.UNKNOWN:
            consequence = "Text with them becomes the unknown token."
            rule = RULE._replace(severity="warning", consequence=consequence)
        case _:
            consequence = "No text was found to need them."
            rule = RULE._replace(severity="info", consequence=consequence, remedy="None.")
    message = f"{len(missing)} of the 256 bytes have no piece: {', '.join(names)}{more}."
    yield rule.finding(message, example, context.losing(example))
