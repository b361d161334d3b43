"""Find which characters became which, given only the function that rewrites them.

Native offsets cannot serve: they shift after a deleted leading character, and they leave the
accent of a composed letter out. Here the function is run on ever smaller parts of the text, and a
cut is believed only if the parts' results add up to the whole's.

This step collapses spaces, so "a  b" gives "a b". The cut "a " + " b" is refused, because those
parts give two spaces. "a  " + "b" is believed, and then "a" + "  ". No cut of "  " adds up, so
the ends that it shares with its result count as kept, and the first space was dropped:

>>> alignment = trace("a  b", [lambda text: re.sub(" +", " ", text)])
>>> alignment.text
'a b'
>>> alignment.low.tolist(), alignment.high.tolist()
([0, 2, 3], [1, 3, 4])
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from tokviz.model.text import first_difference
from tokviz.offsets.alignment import Alignment, Edit

Rewrite = Callable[[str], str]

# Cutting a long text into short runs of words at once saves a dozen rounds of halving.
_RUN_OF_WORDS = re.compile(r".{1,24}\S*", re.DOTALL)
_LONG_TEXT_CHARACTERS = 200


def trace(source: str, steps: Iterable[Rewrite]) -> Alignment:
    """Apply the steps in order, and return the result with the origin of each character."""
    alignment = Alignment.identity(source)
    for rewrite in steps:
        before = alignment.text
        after = rewrite(before)
        if after != before:
            edits = _Tracer(rewrite).edits(before, after)
            alignment = alignment.then(Alignment.from_edits(before, after, edits))
    return alignment


class _CharacterTable(dict[int, str]):
    """A `str.translate` table of what each character becomes alone. It fills as it is used."""

    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite = rewrite
        self.edits: dict[str, list[Edit]] = {}
        """For the characters seen so far that do not become exactly one."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        result = self[code] = self._rewrite(character)
        if len(result) != 1:
            replaced_whole = [(0, 1, len(result))]
            self.edits[character] = _insertions_around(character, result) or replaced_whole
        return result


class _Tracer:
    """Finds the edits that one step makes, and remembers them for the parts that repeat."""

    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite = rewrite
        self._table = _CharacterTable(rewrite)
        self._known: dict[tuple[str, str], list[Edit]] = {}

    def edits(self, source: str, result: str) -> list[Edit]:
        """Return the edits by which the step turned `source` into `result`."""
        if source == result:
            return []
        if (source, result) not in self._known:
            self._known[source, result] = self._find(source, result)
        return self._known[source, result]

    def _find(self, source: str, result: str) -> list[Edit]:
        """Try the simplest explanation first: each character alone, insertions, and then cuts."""
        if source.translate(self._table) == result:
            character_edits = self._table.edits
            return [
                (at + start, at + end, count)
                for at, character in enumerate(source)
                if character in character_edits
                for start, end, count in character_edits[character]
            ]
        if insertions := _insertions_around(source, result):
            return insertions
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
    """Yield a long text as runs of words, and then cuts in two, ever further from the middle."""
    if len(source) > _LONG_TEXT_CHARACTERS:
        runs = _RUN_OF_WORDS.findall(source)
        if len(runs) > 1:
            yield runs
    middle, distance = len(source) // 2, 0
    while distance <= middle:
        for cut in dict.fromkeys([middle + distance, middle - distance]):
            if 0 < cut < len(source):
                yield [source[:cut], source[cut:]]
        distance += 1 + distance // 4  # Growing strides keep the number of tries logarithmic.


def _insertions_around(source: str, result: str) -> list[Edit]:
    """Return the two insertions if the result is the source with something around it, else []."""
    before = result.rfind(source)
    if before < 0:
        return []
    after = len(result) - len(source) - before
    return [(0, 0, before), (len(source), len(source), after)]


def _one_edit(source: str, result: str) -> list[Edit]:
    """Return all between the common ends as one edit, for a text that changes only as a whole.

    A text that keeps its length is taken to change character by character, which needs no edit.
    """
    if len(source) == len(result):
        return []
    tail = first_difference(source[::-1], result[::-1])
    source, result = source[: len(source) - tail], result[: len(result) - tail]
    head = first_difference(source, result)
    return [(head, len(source), len(result) - head)]
