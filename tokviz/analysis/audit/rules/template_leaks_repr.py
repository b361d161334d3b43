"""Finds content that the template writes in Python's spelling, since it expects a plain text.

Example: OpenAI's parts under Llama 3's template, as `[{'type': 'text', 'text': 'Hi'}]`.
"""

from collections.abc import Iterator

from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.rule import Rule, tokens_of
from tokviz.analysis.audit.sequences import RowSequence
from tokviz.runtime.wording import quoted


def leaked(row: RowSequence, table: IdTable) -> Iterator[int]:
    for message in row.conversation.messages if row.conversation else ():
        content = message.get("content")
        if isinstance(content, list | dict) and "'" in (spelled := str(content)):
            yield from tokens_of(spelled, row, table) or [0] if spelled in row.text else []


RULE = Rule(
    "template-leaks-repr",
    "error",
    rank=48,
    having="a list or an object that is written in Python's spelling",
    consequence="The model learns brackets and quotes that no server will send it.",
    remedy="Join each message's parts into one string, and write a tool's result as JSON.",
    check=lambda documents: documents.in_each(RowSequence, leaked),
    detail=lambda fault: f"the text has {quoted(fault.text(0, fault.size).lstrip(), 40)}",
    reads_columns=True,
)
