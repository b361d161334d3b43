"""Some numbers below the highest id have no piece, so the count of pieces is too small a size."""

import numpy as np

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import MOVES_IDS, Findings, Rule
from tokviz.runtime.wording import counted, listing

RULE = Rule(
    "id-gap",
    "warning",
    "An embedding matrix of {pieces:,} rows, one per piece, is too small.",
    "Size it for {size:,} ids, or renumber the pieces.",
    MOVES_IDS,
)


def check(context: Context) -> Findings:
    ids = [piece.id for piece in context.backend.pieces]
    size = max(ids, default=-1) + 1
    if len(gaps := np.setdiff1d(np.arange(size), ids)):
        message = f"The ids skip {counted(len(gaps), 'number')}: {listing([*map(str, gaps)])}."
        yield RULE.filled(pieces=len(ids), size=size).finding(message)
