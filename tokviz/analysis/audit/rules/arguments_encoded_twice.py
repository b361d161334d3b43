r"""Finds calls whose arguments are written as a quoted JSON string, which no tool parser expects.

Example: OpenAI's `"arguments": "{\"city\": \"Lisbon\"}"`, under a template that applies `tojson`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.rule import Rule, tokens_of
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.sequences import RowSequence
from tokviz.analysis.chat.strings import calls_in
from tokviz.runtime.json_files import loads
from tokviz.runtime.wording import quoted

_STORED = re.compile(rb'(?<=[>\]])\s*\[?\{"name": ?"[^"]+", ?"(?:arguments|parameters)": ?("\{)')
"""Such a call in the usual JSON, right after a tag, for ids that have no messages beside them."""


def check(documents: Documents) -> Runs:
    found = documents.in_each(RowSequence, quoted_arguments)
    text, chats = documents.stored, documents.chats
    if b'"{' in text.data and len(chats.first):
        tokens = text.token_at(np.array([call.start(1) for call in _STORED.finditer(text.data)]))
        turn = chats.first.searchsorted(tokens, "right") - 1
        found |= documents.at(tokens[chats.is_answer[turn] & (tokens <= chats.last[turn])])
    return found


def quoted_arguments(row: RowSequence, table: IdTable) -> Iterator[int]:
    for call in calls_in(row.conversation):
        for form in _quoted_forms(call.get("arguments")):
            if form in row.text:
                yield from tokens_of(form, row, table) or [0]


def _quoted_forms(arguments: object) -> set[str]:
    """Return how a string with a JSON object looks in quotes. It can have come in quotes too."""
    forms = set[str]()
    with suppress(ValueError):
        while isinstance(arguments, str):
            forms |= {json.dumps(arguments, ensure_ascii=only) for only in (False, True)}
            arguments = loads(arguments, strict=False)
    return forms if isinstance(arguments, dict) else set()


RULE = Rule(
    "arguments-encoded-twice",
    "error",
    rank=47,
    having="a call whose arguments are written as a quoted string",
    consequence="The model learns calls with escaped quotes, which a server cannot parse.",
    remedy="Parse each call's arguments with json.loads, so that the template gets an object.",
    check=check,
    detail=lambda fault: (
        f"they are written as {quoted(fault.text(0, max(fault.size, 12)).lstrip(), 40)}"
    ),
)
