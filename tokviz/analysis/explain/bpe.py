"""Replay BPE, merge by merge.

A word starts as single characters. Of the adjacent pairs that have a merge, the one with the
lowest rank is joined, and so on until no pair has one. Rank decides, not position: here `b c`
takes the first `b` before `a b` can.

>>> from tokviz.model.definition import Definition, Stage
>>> ids = {"a": 0, "b": 1, "c": 2, "bc": 3, "ab": 4, "abc": 5}
>>> merges = [("b", "c"), ("a", "b"), ("a", "bc")]
>>> model = ModelTables(Definition("example", {Stage.MODEL: [{"type": "BPE"}]}, ids, merges=merges))
>>> merging = replay_merges(model, "abcab")
>>> for count in range(4):
...     print(*(node.piece for node in merging.after(count)))
a b c a b
a bc a b
a bc ab
abc ab
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush
from typing import NamedTuple

from tokviz.analysis.explain.model_tables import ModelTables


class Node(NamedTuple):
    """A piece in a merge tree, and the two that it was merged from. A leaf has no parts."""

    piece: str
    parts: tuple["Node", ...] = ()
    step: int = 0
    """The merges of a word are numbered from 1, in the order in which they apply."""
    priority: float = 0
    """The merge's rank, or its score where the model has those instead."""

    def merges(self) -> Iterator["Node"]:
        """Yield every node of this tree that a merge made, in no particular order."""
        pending = [self]
        while pending:
            node = pending.pop()
            pending += node.parts
            if node.parts:
                yield node


@dataclass(frozen=True)
class Merging:
    """How BPE built the pieces of a word, or of a part of one."""

    trees: Sequence[Node]
    """A merge tree for each final piece."""
    measure: str
    """What a node's priority is: `rank` or `score`."""

    @cached_property
    def steps(self) -> list[Node]:
        """The merges of all the trees, in the order in which they applied."""
        merges = (node for tree in self.trees for node in tree.merges())
        return sorted(merges, key=lambda node: node.step)

    def number(self, node: Node) -> int:
        """Return the node's place in `steps`, from 1; 0 for a leaf.

        It differs from `node.step` where these trees are only a part of the word.
        """
        return bisect_right(self.steps, node.step, key=lambda other: other.step)

    def after(self, count: int) -> list[Node]:
        """Return the pieces as they stand after the first `count` steps."""
        last_step = self.steps[count - 1].step if count else 0
        pieces = []
        pending = list(reversed(self.trees))
        while pending:
            node = pending.pop()
            if node.step > last_step:
                pending += reversed(node.parts)
            else:
                pieces.append(node)
        return pieces


def replay_merges(model: ModelTables, word: str) -> Merging:
    """Apply the model's merges to a word, and return the trees that they build.

    A linked list of nodes and a heap of pairs keep this near linear, since a tokenizer without a
    pre-tokenizer has the whole text as one word. A merge puts its result in the left node's slot,
    and empties the right one's.
    """
    by_score = model.rules.merges_by_score
    symbols = _with_affixes(model, _characters_and_user_defined(model, word))
    symbols = symbols if model.rules.unknowns_last else model.replace_missing(symbols)
    nodes: list[Node | None] = [Node(symbol) for symbol in symbols]
    end = len(nodes)
    next_slot = list(range(1, end + 1))
    previous_slot = list(range(-1, end - 1))
    queue: list[tuple[float, int, Node, Node]] = []

    def queue_pair_at(slot: int) -> None:
        if slot < 0 or next_slot[slot] == end:
            return
        left, right = nodes[slot], nodes[next_slot[slot]]
        if left and right:
            cost = _merge_cost(model, left.piece, right.piece)
            if cost is not None:
                heappush(queue, (cost, slot, left, right))  # Of equal costs, the leftmost wins.

    for slot in range(end):
        queue_pair_at(slot)
    step = 0
    while queue:
        cost, slot, left, right = heappop(queue)
        right_slot = next_slot[slot]
        if nodes[slot] is not left or right_slot == end or nodes[right_slot] is not right:
            continue  # Another merge has taken one of the two since the pair was queued.
        step += 1
        piece = left.piece + right.piece.removeprefix(model.prefix)
        nodes[slot] = Node(piece, (left, right), step, -cost if by_score else cost)
        nodes[right_slot] = None
        next_slot[slot] = next_slot[right_slot]
        if next_slot[slot] < end:
            previous_slot[next_slot[slot]] = slot
        queue_pair_at(previous_slot[slot])
        queue_pair_at(slot)
    trees = [tree for node in nodes if node for tree in _split_unused(model, node)]
    return Merging(trees, "score" if by_score else "rank")


def leaf_offsets(model: ModelTables, word: str) -> list[int]:
    """Return, for each leaf of a word's merge trees, the place of its character in the word.

    The bytes that a character falls back to share its place, and a dropped character has no leaf.
    """
    units = _characters_and_user_defined(model, word)
    symbols = _with_affixes(model, units)
    offsets = []
    at = 0
    for number, unit in enumerate(units):
        leaves = 1
        if not model.rules.unknowns_last and symbols[number] not in model.pieces:
            previous = symbols[max(number - 1, 0) : number]  # An unknown token can fuse with it.
            with_previous = model.replace_missing([*previous, symbols[number]])
            leaves = len(with_previous) - len(model.replace_missing(previous))
        offsets += [at] * leaves
        at += len(unit)
    return offsets


def _with_affixes(model: ModelTables, units: list[str]) -> list[str]:
    """Spell the units of a word with the model's prefix and suffix."""
    symbols = [*units[:1], *(model.prefix + unit for unit in units[1:])]
    if symbols:
        symbols[-1] += model.suffix
    return symbols


def _characters_and_user_defined(model: ModelTables, word: str) -> list[str]:
    """Cut a word into characters, but keep each user-defined piece whole."""
    present = [re.escape(piece) for piece in model.user_defined if piece in word]
    return re.findall("|".join([*present, "."]), word, re.DOTALL) if present else list(word)


def _merge_cost(model: ModelTables, left: str, right: str) -> float | None:
    """Return a pair's rank or negated score, so that the lowest goes first. None: no merge."""
    if left in model.added or right in model.added:
        return None
    joined = left + right
    if model.rules.merges_by_score:
        return -model.definition.scores[joined] if joined in model.pieces else None
    return model.ranks.get((left, right), model.ranks.get((joined,)))


def _split_unused(model: ModelTables, node: Node) -> Iterator[Node]:
    """Yield the node, or its parts if its piece is marked unused: the model undoes that merge."""
    if node.parts and node.piece in model.unused:
        for part in node.parts:
            yield from _split_unused(model, part)
    else:
        yield node
