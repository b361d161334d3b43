"""Finds documents that start with BOS twice, unlike the prompts that the model will get.

Example: `<s> <s> Hi`, where a chat template wrote one BOS and the tokenizer added the other.
"""

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.runs import NONE, Runs


def check(documents: Documents) -> Runs:
    ids, bos = documents.ids, documents.table.bos
    if bos is None:
        return NONE
    tokens, ranks = documents.tokens, documents.ranks[:-1][documents.lengths > 1]
    ranks = ranks[ids[tokens.nth(ranks + 1)] == bos]
    ranks = ranks[ids[tokens.nth(ranks)] == bos]
    return Runs(tokens.nth(ranks), tokens.nth(ranks + 1) + 1)


RULE = Rule(
    "double-bos",
    "warning",
    rank=20,
    having="BOS twice at the start",
    consequence="The model is trained on another start than it will be prompted with.",
    remedy="Let only one place add BOS: encode a rendered chat with add_special_tokens=False.",
    check=check,
    needs_right_tokenizer=True,
)
