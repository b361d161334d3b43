"""Replay WordPiece: the longest piece that fits, again and again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokviz.analysis.explain.model_tables import Model


class Match(NamedTuple):
    rest: str
    """What is left of the word, spelled as a piece."""
    piece: str | None
    """None if not even its first character is a piece."""
    misses: int
    """How many longer beginnings are not in the vocabulary."""


@dataclass(frozen=True)
class Matching:
    steps: Sequence[Match]


def match(model: Model, word: str) -> Matching:
    steps: list[Match] = []
    at = 0
    while at < len(word):
        prefix = model.prefix * (at > 0)
        ends = range(min(len(word), at + model.longest), at, -1)
        end = next((end for end in ends if prefix + word[at:end] in model.pieces), at)
        piece = prefix + word[at:end] if end > at else None
        steps.append(Match(prefix + word[at:], piece, len(word) - end))
        at = end if piece else len(word)
    return Matching(steps)
