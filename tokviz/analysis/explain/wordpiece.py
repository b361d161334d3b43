"""Replay WordPiece: take the longest piece that starts the rest of the word, again and again.

A piece that continues a word is spelled with a prefix. Here `unable`, `unabl`, `unab` and `una`
are missing, so `un` is taken. `##able` then fits at once.

>>> from tokviz.model.definition import Definition, Stage
>>> settings = {"type": "WordPiece", "continuing_subword_prefix": "##"}
>>> ids = {"u": 0, "un": 1, "##a": 2, "##able": 3, "##nab": 4}
>>> model = ModelTables(Definition("example", {Stage.MODEL: [settings]}, ids))
>>> for step in replay_matches(model, "unable"):
...     print(step)
MatchStep(rest='unable', piece='un', misses=4)
MatchStep(rest='##able', piece='##able', misses=0)

It never goes back. `u ##nab` would cover this word, but after `un ##a` nothing fits, and the model
then gives the unknown token for the whole word.

>>> [step.piece for step in replay_matches(model, "unab")]
['un', '##a', None]
"""

from typing import NamedTuple

from tokviz.analysis.explain.model_tables import ModelTables


class MatchStep(NamedTuple):
    """One search for the longest piece."""

    rest: str
    """What is left of the word, spelled as a piece."""
    piece: str | None
    """None if no beginning of the rest is a piece, not even its first character."""
    misses: int
    """How many longer beginnings are not in the vocabulary."""


def replay_matches(model: ModelTables, word: str) -> list[MatchStep]:
    """Match pieces from left to right, until the word ends or no piece fits."""
    steps: list[MatchStep] = []
    start = 0
    while start < len(word):
        prefix = model.prefix if start > 0 else ""
        end = min(len(word), start + model.max_piece_length)
        while end > start and prefix + word[start:end] not in model.pieces:
            end -= 1
        piece = prefix + word[start:end] if end > start else None
        steps.append(MatchStep(prefix + word[start:], piece, misses=len(word) - end))
        if piece is None:
            break
        start = end
    return steps
