"""Finds prose in a column that the row's layout does not read, so that the model never gets it.

Example: `question`, `context` and `answer`, where the answer can only be known from the context.
"""

from tokviz.analysis.audit.rule import Fault, Rule
from tokviz.analysis.audit.sequences import RowSequence
from tokviz.analysis.chat.conservation import Dropped


def _first(fault: Fault) -> Dropped:
    assert isinstance(fault.sequence, RowSequence)
    return fault.sequence.ignored[0]


RULE = Rule(
    "field-ignored",
    "warning",
    rank=70,
    having="text in a column that is not read",
    consequence="The model never sees that text, though the answer may depend on it.",
    remedy="Put it into the prompt or the answer, or remove the column.",
    check=lambda documents: documents.in_each(RowSequence, lambda row, _: [0] * bool(row.ignored)),
    detail=lambda fault: f"see {_first(fault).describe()}",
    example=lambda fault: _first(fault).lost,
    needs_right_tokenizer=True,
    marks_tokens=False,
    reads_columns=True,
)
