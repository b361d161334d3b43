"""Finds a row's text, reasoning, call or result that is not in its tokens.

Example: Qwen3's template strips `<think>…</think>` from each answer before the last question.
"""

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.rule import Fault, Rule
from tokviz.analysis.audit.rules.over_length import already_cut
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.sequences import EncodedChat, RowSequence
from tokviz.analysis.chat.conservation import Dropped


def check(documents: Documents) -> Runs:
    """Leave out the rows that a trainer is seen to have cut, which `over-length` reports."""
    dropped = documents.in_each(RowSequence, dropped_at)
    return dropped and dropped - documents.whole(already_cut(documents).count(documents.edges) > 0)


def dropped_at(row: RowSequence, _: IdTable) -> list[int]:
    if not row.dropped:
        return []
    return [row.token_near(row.dropped[0].message) if isinstance(row, EncodedChat) else 0]


def _first(fault: Fault) -> Dropped:
    assert isinstance(fault.sequence, RowSequence)
    return fault.sequence.dropped[0]


RULE = Rule(
    "content-dropped",
    "error",
    rank=45,
    having="text that is not in its tokens",
    consequence="The model never sees that text, and nothing says so.",
    remedy="Give the messages the roles and the keys that the template reads, or use a template "
    "that writes them. To train on earlier reasoning, make a row of each turn.",
    check=check,
    detail=lambda fault: f"see {_first(fault).describe()}",
    example=lambda fault: _first(fault).lost,
    needs_right_tokenizer=True,
    marks_tokens=False,
    reads_columns=True,
)
