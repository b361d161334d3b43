"""Finds stored ids that their own text does not encode to, as a model can sample them.

Example: `Ġ c a t`, whose text is encoded as `Ġcat` once it is part of the next prompt.
"""

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.round_trip import differences
from tokviz.analysis.audit.rule import Fault, Rule
from tokviz.analysis.audit.runs import Runs
from tokviz.runtime.wording import quoted


def check(documents: Documents) -> Runs:
    runs = differences(documents.table, documents.stored, documents.mask_edges)
    return documents.at(np.array([index for run in runs for index in run], np.int64))


def detail(fault: Fault) -> str:
    text = quoted(fault.text(0, min(fault.size, 12)), 30)
    return f"{text}, from token {fault.first + 1:,}, is encoded as other ids"


RULE = Rule(
    "non-canonical-ids",
    "warning",
    rank=65,
    having="ids that their own text does not encode to",
    consequence="The model never gets these ids in a prompt. A trainer that encodes the text again "
    "scores other tokens than were sampled.",
    remedy="For rollouts, pass the sampled ids on and never their text. Otherwise encode each "
    "row's text in one piece, with this tokenizer.",
    check=check,
    detail=detail,
    needs_right_tokenizer=True,
)
