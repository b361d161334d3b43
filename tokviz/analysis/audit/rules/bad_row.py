"""A row that cannot be read or tokenized, on which a trainer stops.

Example: `{"input_ids": [1, "a"]}`. It has no tokens to check, so `row_scan` reports it.
"""

from tokviz.analysis.audit.rule import Rule

RULE = Rule(
    "bad-row",
    "error",
    rank=30,
    having="something that cannot be read",
    consequence="A trainer stops on such a row, or skips it.",
    remedy="Correct or remove those rows.",
)
