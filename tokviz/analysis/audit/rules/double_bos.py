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
    ranks = documents.ranks[:-1][documents.lengths > 1]
    ranks = ranks[ids[documents.tokens.nth(ranks + 1)] == bos]
    first, second = documents.tokens.nth(ranks), documents.tokens.nth(ranks + 1)
    return Runs(first[ids[first] == bos], second[ids[first] == bos] + 1)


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
