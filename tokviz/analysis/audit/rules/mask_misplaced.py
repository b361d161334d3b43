"""Finds a mask that starts or ends inside a message of a stored chat.

Example: labels that mask the answer's first token, since the prompt's length counted BOS twice.
"""

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import CONTROL, END
from tokviz.analysis.audit.rule import Fault, Rule
from tokviz.analysis.audit.rules import eos_not_trained
from tokviz.analysis.audit.rules.labels_differ import has_sound_mask
from tokviz.analysis.audit.runs import NONE, Runs
from tokviz.runtime.wording import quoted


def check(documents: Documents) -> Runs:
    if not len(documents.chats.first):
        return NONE
    return _inside_messages(documents) | _inverted(documents)


def _inverted(documents: Documents) -> Runs:
    """Find the answers of chats that train on their prompts and on no answer."""
    chats, edges = documents.chats, documents.edges
    answers = documents.at(chats.first[chats.is_answer]) | documents.at(chats.last[chats.is_answer])
    trains_prompt = (documents.stored_prompts & documents.trained).count(edges) > 0
    trains_no_answer = (answers & documents.trained).count(edges) == 0
    return answers & documents.whole(trains_prompt & trains_no_answer & has_sound_mask(documents))


def _inside_messages(documents: Documents) -> Runs:
    chats, stored, table = documents.chats, documents.stored, documents.table
    edges = documents.mask_edges
    turn = chats.first.searchsorted(edges) - 1
    is_start = documents.trained.has(stored.positions[edges])
    is_inside = (turn >= 0) & (edges <= chats.end[turn])
    is_inside &= ~(is_start & np.isin(edges, chats.other_starts))
    number = documents.edges.searchsorted(stored.positions[edges], "right") - 1
    # Nothing predicts a packed document's first token, so TRL masks it wherever it was cut.
    is_inside &= (edges > documents.ranks[number] + 1) & has_sound_mask(documents)[number]
    has_no_end = eos_not_trained.RULE.find(documents).count(documents.edges) > 0
    is_inside &= ~(has_no_end[number] & (edges > chats.last[turn]))
    # A run of control tokens, such as an image's, can be masked on purpose.
    for place in np.flatnonzero(is_inside[:-1] & (turn[:-1] == turn[1:])):
        run = stored.ids[edges[place] : edges[place + 1]]
        if not is_start[place] and (table.has(run, CONTROL) & ~table.has(run, END)).all():
            is_inside[place : place + 2] = False
    # The masked one of the two tokens at an edge shows the fault.
    return documents.at((edges - is_start)[is_inside])


def detail(fault: Fault) -> str:
    masked = f"token {fault.first + 1:,}, {quoted(fault.text(0, 1))}, is masked"
    return f"{masked}, but the text before or after it is trained"


RULE = Rule(
    "mask-misplaced",
    "error",
    rank=82,
    having="a mask that starts or ends inside a message",
    consequence="The model does not learn how an answer starts or ends, or it learns a prompt.",
    remedy="Take the mask from the template's generation marks, or measure the prompt with the "
    "same template and special tokens as the whole.",
    check=check,
    detail=detail,
    needs_right_tokenizer=True,
)
