"""Finds a role that is not a usual one and that the template does not name.

Example: `{"role": "gpt"}`, which a template writes as a speaker of that name, or skips.
"""

from collections.abc import Iterator

from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.rule import Fault, Rule, tokens_of
from tokviz.analysis.audit.sequences import EncodedChat, RowSequence
from tokviz.runtime.wording import quoted

_USUAL = {"system", "developer", "user", "assistant", "tool", "function"}


def unknown(row: RowSequence, table: IdTable) -> Iterator[tuple[int, str]]:
    """Yield the index and the role of each such message."""
    for index, message in enumerate(row.conversation.messages if row.conversation else ()):
        if (role := message["role"]) not in _USUAL and role not in table.tested_strings:
            yield index, role


def tokens(row: RowSequence, table: IdTable) -> Iterator[int]:
    for index, role in unknown(row, table):
        if isinstance(row, EncodedChat):
            yield row.token_near(index)
        else:
            yield tokens_of(role, row, table).start


def detail(fault: Fault) -> str:
    assert isinstance(fault.sequence, RowSequence)
    index, role = next(unknown(fault.sequence, fault.table))
    return f"message {index + 1} has the role {quoted(role, 30)}"


RULE = Rule(
    "unknown-role",
    "warning",
    rank=37,
    having="a role that the template does not know",
    consequence="The template skips the message, or writes a speaker that no server sends.",
    remedy="Rename it to system, user, assistant or tool.",
    check=lambda documents: documents.in_each(RowSequence, tokens),
    detail=detail,
    marks_tokens=False,
    reads_columns=True,
)
