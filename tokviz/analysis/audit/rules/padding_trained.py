"""Finds padding that the loss counts, which is easy to predict and so hides the real loss.

Example: `Hi </s> <pad> <pad>` with labels that are a plain copy of those ids.
"""

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.rules.labels_differ import has_sound_mask
from tokviz.analysis.audit.runs import Runs
from tokviz.runtime.wording import counted


def check(documents: Documents) -> Runs:
    return (documents.trained - documents.tokens) & documents.whole(has_sound_mask(documents))


RULE = Rule(
    "padding-trained",
    "error",
    rank=90,
    having="padding that is trained",
    consequence="The loss looks lower than it is, and the model learns to write padding.",
    remedy="Set the labels of padding to -100.",
    check=check,
    detail=lambda fault: f"the loss counts {counted(fault.size, 'padding token')}",
)
