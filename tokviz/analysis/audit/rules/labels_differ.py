"""Finds labels that are neither -100 nor the ids, which teach the model the wrong next token.

Example: the ids `5 6 7` with the labels `6 7 -100`, which were shifted by hand.
"""

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.rule import Fault, Rule
from tokviz.analysis.audit.sequences import TokenSequence
from tokviz.loading.ids import MASKED
from tokviz.model.text import Ints, Mask


def differing(sequence: TokenSequence, _: IdTable) -> Ints | list[int]:
    ids, labels = sequence.ids, sequence.labels
    if labels is None:
        return []
    shared = labels[: len(ids)]
    (found,) = ((shared != ids[: len(shared)]) & (shared != MASKED)).nonzero()
    return found if len(found) or len(ids) == len(labels) else [len(ids) - 1]


def has_sound_mask(documents: Documents) -> Mask:
    """Tell which documents have a mask that is worth checking: not one from such labels."""
    if not (faults := RULE.find(documents)):
        return documents.has_mask
    bounds = documents.sequence_edges
    documents_in_each = np.diff(documents.edges.searchsorted(bounds))
    is_sound: Mask = np.repeat(faults.count(bounds) == 0, documents_in_each)
    return documents.has_mask & is_sound


def detail(fault: Fault) -> str:
    ids, labels, at = fault.sequence.ids, fault.sequence.labels, fault.first
    assert labels is not None
    if len(labels) != len(ids):
        return f"there are {len(labels):,} labels for {len(ids):,} ids"
    shifted = ", which is the next token's id" * (labels[at] in ids[at + 1 : at + 2])
    return f"token {at + 1:,} has the id {ids[at]} and the label {labels[at]}{shifted}"


RULE = Rule(
    "labels-differ",
    "error",
    rank=60,
    having="labels that are neither -100 nor its ids",
    consequence="transformers shifts labels itself. If they are shifted already, the model learns "
    "to skip a token.",
    remedy="Copy the ids as the labels, and set those that are not trained to -100.",
    check=lambda documents: documents.in_each(TokenSequence, differing),
    detail=detail,
)
