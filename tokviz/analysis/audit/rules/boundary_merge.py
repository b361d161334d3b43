"""Finds tokens that reach from a prompt into its answer, which a prompted model never sees.

Example: the prompt `Reply: ` ends in a space token, but with the answer `yes` that becomes ` yes`.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from tokviz.analysis.audit.id_table import CONTROL, IdTable
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.sequences import EncodedChat, EncodedText
from tokviz.model.text import shared_length

_WINDOW_TOKENS = 32


def merged(sequence: EncodedText, table: IdTable) -> Iterator[int]:
    if sequence.prompt_ids is not None:
        if (shared := shared_length(sequence.prompt_ids, sequence.ids)) < len(sequence.prompt_ids):
            yield min(shared, len(sequence.ids) - 1)
    elif isinstance(sequence, EncodedChat):
        yield from _before_each_answer(sequence, table)


def _before_each_answer(chat: EncodedChat, table: IdTable) -> Iterator[int]:
    """Yield the tokens at which the ids of the text before an answer depart from the whole's.

    No token reaches across a control token, so only the text from the last one is encoded. If that
    is far back, a window around the boundary is encoded instead, which keeps the cost linear.
    """
    data, ids, start = chat.text.encode(), chat.ids, chat.start
    characters = [first for first, _ in chat.rendered.answers.values()]
    boundaries = characters if chat.offsets is None else chat.offsets[characters].tolist()
    controls = np.flatnonzero(table.flags[ids] & CONTROL)
    for boundary, count in zip(boundaries, start[controls].searchsorted(boundaries), strict=True):
        first, after = int(controls[count - 1]) if count else 0, int(start.searchsorted(boundary))
        begin = start[first] if count else 0
        if after - first <= _WINDOW_TOKENS:
            alone = _header_ids(table, data[begin:boundary].decode(errors="ignore"))
            whole = ids[first : first + len(alone)].tolist()
        else:  # Both start inside the text, so they share any effect of the cut.
            begin, stop = start[after - _WINDOW_TOKENS], after + _WINDOW_TOKENS
            ends = boundary, start[stop] if stop < len(start) else len(data)
            texts = (data[begin:end].decode(errors="ignore") for end in ends)
            alone, whole = (table.view.encode(text, specials=False).tolist() for text in texts)
            first = after - len(alone)
        if alone != whole[: len(alone)]:
            shared = shared_length(np.array(alone), np.array(whole))
            yield min(max(first + shared, 0), len(ids) - 1)


@lru_cache(maxsize=64)
def _header_ids(table: IdTable, header: str) -> list[int]:
    ids: list[int] = table.view.encode(header, specials=False).tolist()
    return ids


RULE = Rule(
    "boundary-merge",
    "warning",
    rank=50,
    having="a prompt whose ids are not the start of the whole's",
    consequence="The model is trained on a boundary that it never sees when it is prompted, and a "
    "mask by the prompt's length is misplaced.",
    remedy="Move a space from the end of the prompt to the start of the answer, or strip the "
    "answer.",
    check=lambda documents: documents.in_each(EncodedText, merged),
)
