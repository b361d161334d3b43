"""Finds rows that are longer than the maximum length, whose rest a trainer drops.

Example: 540 tokens, not counting padding, at a maximum length of 512.
"""

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import BLANK, END
from tokviz.analysis.audit.rule import Fault, Rule
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.search import seek
from tokviz.runtime.wording import counted


def already_cut(documents: Documents) -> Runs:
    """Find the last token of each document that has a trainer's maximum length, and breaks off."""
    chats, text, table = documents.chats, documents.stored, documents.table
    full = [d for d in text.documents if d.stop - d.start == documents.training.cut_at]
    numbers, start, stop = np.array([d[:3] for d in full], np.int64).reshape(-1, 3).T
    word = seek(text.ids, stop - 1, start, -1, lambda at: ~table.has(text.ids[at], BLANK))
    has_ended = table.has(text.ids[word], END) & ~np.isin(numbers, chats.chats)
    return documents.at(stop[~(has_ended | np.isin(numbers, chats.whole))] - 1)


def detail(fault: Fault, noun: str = "token") -> str:
    if fault.training.cut_at and not fault.training.max_len:
        return f"the trainer has cut it off after token {fault.first + 1:,}"
    return f"the cut takes {counted(fault.size, noun)}"


RULE = Rule(
    "over-length",
    "warning",
    rank=10,
    having="more tokens than the maximum length",
    consequence="A trainer that truncates drops the rest.",
    remedy="Raise the maximum length, or split those rows.",
    check=lambda documents: documents.cut | already_cut(documents),
    detail=detail,
    marks_tokens=False,
)
