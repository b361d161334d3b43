"""Finds ids that the tokenizer lacks, which have no embedding or no text.

Example: 50257 for GPT-2, whose last id is 50256, or a -100 that strayed from the labels.
"""

from tokviz.analysis.audit.id_table import ABSENT
from tokviz.analysis.audit.rule import Fault, Rule


def detail(fault: Fault) -> str:
    return f"token {fault.first + 1:,} has the id {fault.sequence.ids[fault.first]}"


RULE = Rule(
    "id-out-of-range",
    "error",
    rank=50,
    having="an id that the tokenizer lacks",
    consequence="The embedding lookup crashes, or hits a spare row that stands for no text.",
    remedy="Tokenize again with this tokenizer, or add the missing tokens and resize the "
    "embeddings.",
    check=lambda documents: documents.having(ABSENT),
    detail=detail,
)
