"""Find which characters became which, given only the function that rewrites them.

Native offsets cannot serve: they shift after a deleted leading character, and they leave the
accent of a composed letter out. Here the function is run on ever smaller parts of the text, and a
cut is believed only if the parts' results add up to the whole's.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from tokviz.model.text import first_difference
from tokviz.offsets.alignment import Alignment, Edit

Rewrite = Callable[[str], str]

# Cutting a long text into short runs of words at once saves a dozen rounds of halving.
_RUN = re.compile(r".{1,24}\S*", re.DOTALL)
_LONG = 200


def trace(source: str, steps: Iterable[Rewrite]) -> Alignment:
    """Apply the steps in order."""
    alignment = Alignment.identity(source)
    for rewrite in steps:
        before, after = alignment.text, rewrite(alignment.text)
        if after != before:
            edits = _Tracer(rewrite).edits(before, after)
            alignment = alignment.then(Alignment.from_edits(before, after, edits))
    return alignment


class _Tracer(dict[int, str]):
    """Doubles as a `str.translate` table of what each character becomes on its own."""

    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite = rewrite
        self._known: dict[tuple[str, str], list[Edit]] = {}
        self._uneven: dict[str, list[Edit]] = {}

    def __missing__(self, code: int) -> str:
        character = chr(code)
        result = self[code] = self._rewrite(character)
        if len(result) != 1:
            self._uneven[character] = _padding(character, result) or [(0, 1, len(result))]
        return result

    def edits(self, source: str, result: str) -> list[Edit]:
        if source == result:
            return []
        if (source, result) not in self._known:
            self._known[source, result] = self._find(source, result)
        return self._known[source, result]

    def _find(self, source: str, result: str) -> list[Edit]:
        if source.translate(self) == result:
            return [
                (at + start, at + end, count)
                for at, character in enumerate(source)
                if character in self._uneven
                for start, end, count in self._uneven[character]
            ]
        if padding := _padding(source, result):
            return padding
        for parts in _ways_to_cut(source):
            results = [self._rewrite(part) for part in parts]
            if "".join(results) == result:
                offsets = accumulate(map(len, parts), initial=0)
                return [
                    (at + start, at + end, count)
                    for at, part, rewritten in zip(offsets, parts, results, strict=False)
                    for start, end, count in self.edits(part, rewritten)
                ]
        return _one_edit(source, result)


def _ways_to_cut(source: str) -> Iterator[list[str]]:
    if len(source) > _LONG and len(runs := _RUN.findall(source)) > 1:
        yield runs
    middle, distance = len(source) // 2, 0
    while distance <= middle:
        for cut in dict.fromkeys([middle + distance, middle - distance]):
            if 0 < cut < len(source):
                yield [source[:cut], source[cut:]]
        distance += 1 + distance // 4


def _padding(source: str, result: str) -> list[Edit]:
    """The insertions, if the result is the source with something put around it."""
    before = result.rfind(source)
    if before < 0:
        return []
    return [(0, 0, before), (len(source), len(source), len(result) - len(source) - before)]


def _one_edit(source: str, result: str) -> list[Edit]:
    """For a text that changes only as a whole: all between the common ends is one edit."""
    if len(source) == len(result):
        return []
    tail = first_difference(source[::-1], result[::-1])
    source, result = source[: len(source) - tail], result[: len(result) - tail]
    head = first_difference(source, result)
    return [(head, len(source), len(result) - head)]
