"""Finds text that never reaches the model, since the tokenizer drops it or lacks it.

Example: `5 €` becomes `5 <unk>`. In stored ids, only the unknown token shows a loss.
"""

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import UNKNOWN
from tokviz.analysis.audit.rule import Fault, Rule
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.sequences import EncodedText
from tokviz.model.spans import ByteStatus
from tokviz.model.text import Ints, byte_offsets, white_space_bytes
from tokviz.runtime.wording import quoted


def check(documents: Documents) -> Runs:
    stored = documents.whole(documents.is_stored) & documents.tokens
    in_texts = documents.in_each(EncodedText, lambda sequence, _: _loss(sequence)[0])
    return documents.having(UNKNOWN, stored) | in_texts


def detail(fault: Fault) -> str:
    sequence = fault.sequence
    return _loss(sequence)[1] if isinstance(sequence, EncodedText) else fault.see_token()


def _loss(sequence: EncodedText) -> tuple[Ints | list[int], str]:
    """Return the tokens at which a text loses more than white space, and what it loses first."""
    text, spans = sequence.text, sequence.spans
    if spans is not None:
        is_lost = (spans.status == ByteStatus.DROPPED) | (spans.status == ByteStatus.UNKNOWN)
        if is_lost.any() and len(lost := np.flatnonzero(is_lost & ~white_space_bytes(text))):
            tokens = np.maximum(spans.start.searchsorted(lost, "right") - 1, 0)
            character = text[byte_offsets(text).searchsorted(lost[0], "right") - 1]
            fate = ByteStatus(spans.status[lost[0]]).name.lower()
            return np.unique(tokens), f"{quoted(character)} (U+{ord(character):04X}) is {fate}"
    return [], ""


RULE = Rule(
    "text-lost",
    "warning",
    rank=60,
    having="text that is unknown or dropped",
    consequence="The model never sees that text.",
    remedy="Clean the text, or use a tokenizer with byte fallback.",
    check=check,
    detail=detail,
    needs_right_tokenizer=True,
)
