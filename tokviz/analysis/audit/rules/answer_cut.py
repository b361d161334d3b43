"""Finds masked documents that lose trained tokens to truncation, so that answers break off.

Example: a prompt of 500 tokens and an answer of 40, at a maximum length of 512.
"""

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.rules import over_length
from tokviz.analysis.audit.runs import Runs


def check(documents: Documents) -> Runs:
    return (
        documents.whole(documents.has_mask) & over_length.RULE.find(documents) & documents.trained
    )


RULE = Rule(
    "answer-cut",
    "error",
    rank=100,
    having="trained tokens past the maximum length",
    consequence="The model learns answers that break off, without their end token.",
    remedy="Raise the maximum length, shorten the prompts, or remove those rows.",
    check=check,
    detail=lambda fault: over_length.detail(fault, "trained token"),
    marks_tokens=False,
)
