"""Finds documents of which the loss counts no token, so that they teach nothing.

Example: a conversation without an assistant turn, labels that are all -100, or only padding.
"""

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.rules.labels_differ import has_sound_mask
from tokviz.analysis.audit.runs import Runs


def check(documents: Documents) -> Runs:
    # The padding after a stream's last document is no document of its own, and need not end.
    is_padding = (documents.lengths == 0) & documents.should_end
    is_masked = has_sound_mask(documents) & (documents.trained_lengths == 0)
    if documents.trained:  # A cut from a stream can lie wholly inside a prompt.
        is_masked[
            [document.number for document in documents.stored.documents if document.is_chunk]
        ] = False
    return documents.whole(is_padding | is_masked)


RULE = Rule(
    "nothing-trained",
    "error",
    rank=70,
    having="no trained token",
    consequence="Such a row teaches nothing, and a batch of them can give a loss of NaN.",
    remedy="Check that the mask finds the answer, and remove rows that have none.",
    check=check,
    detail=lambda _: "",
    marks_tokens=False,
)
