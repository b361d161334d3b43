"""Finds rows that are longer than the maximum length, whose rest a trainer drops.

Example: 540 tokens, not counting padding, at a maximum length of 512.
"""

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import BLANK, END
from tokviz.analysis.audit.rule import Fault, Rule
from tokviz.analysis.audit.runs import NONE, Runs
from tokviz.analysis.audit.search import seek
from tokviz.runtime.wording import counted


def already_cut(documents: Documents) -> Runs:
    """Find the documents of a trainer's maximum length that lack their start or their end.

    Return the token at which each was cut.
    """
    chats, text, table = documents.chats, documents.stored, documents.table
    full = [d for d in text.documents if d.stop - d.start == documents.training.cut_at]
    if not full:
        return NONE
    numbers, start, stop = np.array([d[:3] for d in full]).T
    word = seek(text.ids, stop - 1, start, -1, lambda at: ~table.has(text.ids[at], BLANK))
    is_chat = np.isin(numbers, chats.chats)
    has_ended = np.where(is_chat, np.isin(numbers, chats.finished), table.has(text.ids[word], END))
    lacks_start = has_ended & is_chat & ~np.isin(numbers, chats.opened)
    return documents.at(np.append(stop[~has_ended] - 1, start[lacks_start]))


def detail(fault: Fault, noun: str = "token") -> str:
    if fault.training.cut_at and not fault.training.max_len:
        return f"the trainer has cut it to {counted(fault.training.cut_at, 'token')}"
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
