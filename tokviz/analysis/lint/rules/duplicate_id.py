"""Several pieces have one id, so the model cannot tell them apart."""

from collections import Counter

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import MOVES_IDS, Findings, Rule
from tokviz.model.readings import Speller
from tokviz.runtime.wording import listing

RULE = Rule(
    "duplicate-id",
    "error",
    "The model cannot tell them apart, and only one of them can be decoded.",
    "Give each piece an id of its own.",
    MOVES_IDS,
)


def check(context: Context) -> Findings:
    ids = context.backend.definition.ids if context.backend.definition else {}
    pieces_per_id = Counter(ids.values())
    if sharing := [piece for piece, id in ids.items() if pieces_per_id[id] > 1]:
        speller = Speller.of(context.backend)
        named = [f"{speller.name(piece)} ({ids[piece]})" for piece in sharing]
        yield RULE.finding(f"Several pieces have one id: {listing(named, 4)}.")
