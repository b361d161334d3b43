"""A conversation that the chat template fails on, which stops the preparation of the data.

Example: two user turns, where roles must alternate. It has no tokens, so `row_scan` reports it.
"""

from tokviz.analysis.audit.rule import Rule

RULE = Rule(
    "template-fails",
    "error",
    rank=40,
    having="a conversation that the chat template refuses or fails on",
    consequence="Preparing the data stops at the first such row.",
    remedy="Correct the messages, or remove those rows.",
)
