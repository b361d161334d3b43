"""Finds documents that are longer than the maximum length, whose rest a trainer drops.

Example: 540 tokens, not counting padding, at a maximum length of 512.
"""

from tokviz.analysis.audit.rule import Rule
from tokviz.runtime.wording import counted

RULE = Rule(
    "over-length",
    "warning",
    rank=10,
    having="more tokens than the maximum length",
    consequence="A trainer that truncates drops the rest.",
    remedy="Raise the maximum length, or split those rows.",
    check=lambda documents: documents.cut,
    detail=lambda fault: f"the cut takes {counted(fault.size, 'token')}",
    shown_by_mask=True,
)
