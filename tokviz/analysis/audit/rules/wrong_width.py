"""Finds a shard that is read at the wrong integer width, which gives the model other tokens.

Example: the uint32 ids `5 9`, read as uint16, are `5 0 9 0`. Written as uint16, 65,541 is 5.
"""

import numpy as np

from tokviz.analysis.audit.origin import FEW_MISMATCHES, SampledFile
from tokviz.analysis.audit.rule import Rule

WRAPPED = "the tokenizer's high ids wrapped around, since the file's type cannot hold them"


def check_file(file: SampledFile) -> str | None:
    if file.shard and (width := file.shard.likelier_width):
        read_as = np.dtype(file.shard.dtype).name
        return f"they are read as {read_as}, but seem to have {8 * width} bits."
    if file.is_too_narrow and file.own.verdict != "no" and file.own.mismatches >= FEW_MISMATCHES:
        return f"it seems that {WRAPPED}."
    return None


RULE = Rule(
    "wrong-width",
    "error",
    rank=10,
    having="ids of the wrong width",
    consequence="Ids are split, joined or cut short, so the model learns other tokens than were "
    "meant.",
    remedy="Write ids at a width that holds the vocabulary, and have the trainer read them at "
    "that.",
    check_file=check_file,
)
