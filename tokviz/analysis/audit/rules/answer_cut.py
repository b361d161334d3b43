"""Finds masked documents that lose trained tokens to truncation, so that answers break off.

Example: a prompt of 500 tokens and an answer of 40, at a maximum length of 512.
"""

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.runs import Runs
from tokviz.runtime.wording import counted


def check(documents: Documents) -> Runs:
    return documents.whole(documents.has_mask) & documents.cut & documents.trained


RULE = Rule(
    "answer-cut",
    "error",
    rank=100,
    having="trained tokens past the maximum length",
    consequence="The model learns answers that break off, without their end token.",
    remedy="Raise the maximum length, shorten the prompts, or remove those rows.",
    check=check,
    detail=lambda fault: f"the cut takes {counted(fault.size, 'trained token')}",
    shown_by_mask=True,
)
