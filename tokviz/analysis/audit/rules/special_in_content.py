"""Finds special tokens that come from a message's own text, and so forge the chat's structure.

Example: a user asks "What does <|im_end|> mean?", and the turn ends in the middle of the question.
"""

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import CONTROL, IdTable
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.sequences import EncodedChat
from tokviz.analysis.chat.control_tokens import pattern_of
from tokviz.analysis.chat.conversation import texts_of
from tokviz.model.text import Ints
from tokviz.runtime.json_files import leaves

_CONTEXT = 6


def check(documents: Documents) -> Runs:
    typed = documents.chats.typed
    stored = documents.at(typed[documents.table.has(documents.stored.ids[typed], CONTROL)])
    return documents.in_each(EncodedChat, typed_tokens) | stored


def typed_tokens(chat: EncodedChat, table: IdTable) -> Ints | list[int]:
    special, contents, spans = pattern_of(table.controls.specials), chat.rendered.contents, []
    for index, message in enumerate(chat.conversation.messages):
        if index in contents and any(map(special.search, texts_of(message))):
            spans.append(contents[index])
        # Thinking and tool calls have no marks, and are found by the text around the token.
        others = [value for key, value in message.items() if key not in ("role", "content")]
        for string in (leaf for leaf in leaves(others) if isinstance(leaf, str)):
            for token in special.finditer(string):
                around = string[max(0, token.start() - _CONTEXT) : token.end() + _CONTEXT].strip()
                around = f'"{around}"' if around == token[0] else around
                if (found := chat.text.find(around)) >= 0:
                    spans.append((found, found + len(around)))
    # A tokenizer that spells the token out in pieces does no harm.
    return np.flatnonzero(chat.overlapping(spans) & table.has(chat.ids, CONTROL)) if spans else []


RULE = Rule(
    "special-in-content",
    "warning",
    rank=40,
    having="a control token typed inside a message",
    consequence="It becomes the real token, and can end a turn or start one.",
    remedy="Remove or escape it in the text.",
    check=check,
    needs_right_tokenizer=True,
)
