"""Replay Unigram: find the segmentations of a text with the highest scores.

Each piece has a score, its log probability, and a segmentation scores the sum of its pieces'.
The model outputs the best one. That need not start with the longest piece, or have the fewest.

>>> from tokviz.model.definition import Definition, Stage
>>> scores = {"a": -1.0, "b": -4.0, "c": -3.0, "ab": -2.0, "bc": -2.5, "abc": -6.0}
>>> ids = {piece: id for id, piece in enumerate(scores)}
>>> model = ModelTables(Definition("example", {Stage.MODEL: [{"type": "Unigram"}]}, ids, scores))
>>> for segmentation in best_segmentations(model, "abc"):
...     print(segmentation.score, *segmentation.parts)
-3.5 a bc
-5.0 ab c
-6.0 abc
-8.0 a b c
"""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

from tokviz.analysis.explain.model_tables import SPACE_MARKER, ModelTables

_N_BEST = 6
_UNKNOWN_PENALTY = 10
"""How far below the worst piece the libraries score a character that the vocabulary lacks."""
_USER_DEFINED_SCORE_PER_CHARACTER = 0.1
_LONG_PART = 24
"""Past so many characters, a part of a word ends where it first can, even without a space."""


class Segmentation(NamedTuple):
    """One way to cut a text. A part is a piece, or a character that the vocabulary lacks."""

    parts: Sequence[str]
    scores: Sequence[float]

    @property
    def score(self) -> float:
        return sum(self.scores)


class _LatticePath(NamedTuple):
    """A segmentation of a beginning of the text, as a list linked from its last part backward."""

    total: float
    part: str = ""
    score: float = 0
    previous: "_LatticePath | None" = None


def independent_parts(model: ModelTables, word: str) -> Iterator[str]:
    """Cut a word before each space marker that no piece can lie across.

    Every segmentation has a boundary there, so each part can be solved and shown by itself. A word
    can be the whole text, whose runners-up would each differ from the best in one place only.
    """
    start = 0
    furthest_end = 0  # Of the pieces that start before `at`.
    for at in range(len(word)):
        can_cut = at > start and at >= furthest_end
        if can_cut and (word[at] == SPACE_MARKER or at - start > _LONG_PART):
            yield word[start:at]
            start = at
        for part, _ in _candidates_at(model, word, at):
            furthest_end = max(furthest_end, at + len(part))
    yield word[start:]


def best_segmentations(model: ModelTables, text: str) -> list[Segmentation]:
    """Return the few best segmentations, the best first, by an n-best Viterbi search."""
    ending_at: list[list[_LatticePath]] = [[] for _ in range(len(text) + 1)]
    ending_at[0].append(_LatticePath(total=0))
    for at in range(len(text)):
        best = _best_paths(ending_at[at])
        for part, score in _candidates_at(model, text, at):
            longer = [_LatticePath(path.total + score, part, score, path) for path in best]
            ending_at[at + len(part)] += longer
    return [_backtrack(path) for path in _best_paths(ending_at[-1])]


def _best_paths(paths: list[_LatticePath]) -> list[_LatticePath]:
    return nlargest(_N_BEST, paths, key=lambda path: path.total)


def _candidates_at(model: ModelTables, text: str, at: int) -> Iterator[tuple[str, float]]:
    """Yield each part that can start at this position, with its score."""
    last_end = min(at + model.max_piece_length, len(text))
    for end in range(at + 1, last_end + 1):
        part = text[at:end]
        if part not in model.pieces or part in model.unused:
            continue
        if part in model.added:  # A score that no log probability beats.
            yield part, _USER_DEFINED_SCORE_PER_CHARACTER * (len(part) - 1)
        else:
            yield part, model.definition.scores[part]
    if text[at] not in model.pieces or text[at] in model.unused:
        yield text[at], model.lowest_score - _UNKNOWN_PENALTY


def _backtrack(path: _LatticePath) -> Segmentation:
    parts, scores = [], []
    while path.previous:
        parts.append(path.part)
        scores.append(path.score)
        path = path.previous
    return Segmentation(parts[::-1], scores[::-1])
