"""Replay Unigram: the segmentations with the highest scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

from tokviz.analysis.explain.model_tables import Model

_BEST = 6
_UNKNOWN_PENALTY = 10


class Segmentation(NamedTuple):
    parts: Sequence[str]
    scores: Sequence[float]

    @property
    def score(self) -> float:
        return sum(self.scores)


@dataclass(frozen=True)
class Choices:
    segmentations: Sequence[Segmentation]
    """The chosen one first."""


class _Path(NamedTuple):
    total: float
    part: str = ""
    score: float = 0
    before: "_Path | None" = None


def stretches(model: Model, word: str) -> Iterator[str]:
    """The word, cut before each space that no piece lies across. Each part decides for itself."""
    start = reach = 0
    for at in range(len(word)):
        if at >= reach and at > start and (word[at] == "▁" or at - start > 24):
            yield word[start:at]
            start = at
        reach = max([reach, *(at + len(part) for part, _ in _edges(model, word, at))])
    yield word[start:]


def best(model: Model, text: str) -> list[Segmentation]:
    paths: list[list[_Path]] = [[_Path(0)], *([] for _ in text)]
    for at in range(len(text)):
        here = nlargest(_BEST, paths[at], lambda path: path.total)
        for part, score in _edges(model, text, at):
            paths[at + len(part)] += [_Path(path.total + score, part, score, path) for path in here]
    return [_unwind(path) for path in nlargest(_BEST, paths[-1], lambda path: path.total)]


def _edges(model: Model, text: str, at: int) -> Iterator[tuple[str, float]]:
    unused = model.settings.get("unused", ())
    for end in range(at + 1, min(at + model.longest, len(text)) + 1):
        part = text[at:end]
        if part in model.pieces and part not in unused:
            # A user-defined piece gets a score that nothing beats.
            whole = model.is_sentencepiece and part in model.definition.added
            yield part, 0.1 * (len(part) - 1) if whole else model.definition.scores[part]
    if text[at] not in model.pieces or text[at] in unused:
        yield text[at], model.lowest_score - _UNKNOWN_PENALTY


def _unwind(last: _Path) -> Segmentation:
    steps, path = [], last
    while path.before:
        steps.append(path)
        path = path.before
    return Segmentation([s.part for s in reversed(steps)], [s.score for s in reversed(steps)])
