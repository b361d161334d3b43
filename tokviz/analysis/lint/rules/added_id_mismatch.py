"""The list of added tokens states ids that the library does not use, so loaders disagree."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import UNDECIDED, Findings, Rule
from tokviz.runtime.wording import listing

PLACE = "list of added tokens"
RULE = Rule(
    "added-id-mismatch",
    "warning",
    "The library renumbers them on load, so other loaders give other ids.",
    "Close the gap in the ids.",
    UNDECIDED,
)


def check(context: Context) -> Findings:
    if faults := context.wrong_ids.get(PLACE):
        yield RULE.finding(f"The {PLACE} gives {listing([*faults.values()])}.")
