"""Replay BPE, merge by merge."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush
from typing import NamedTuple

from tokviz.analysis.explain.model_tables import Model


class Node(NamedTuple):
    """A piece, and the two that it was merged from."""

    piece: str
    parts: tuple["Node", ...] = ()
    step: int = 0
    """The merges of a word are numbered from 1, in the order in which they apply."""
    priority: float = 0
    """A rank, or a score where the model has those instead."""

    def merges(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            pending += node.parts
            if node.parts:
                yield node


@dataclass(frozen=True)
class Merging:
    trees: Sequence[Node]
    measure: str
    """`rank` or `score`."""

    @cached_property
    def steps(self) -> list[Node]:
        return sorted((node for tree in self.trees for node in tree.merges()), key=lambda n: n.step)

    def number(self, node: Node) -> int:
        """Its place among these steps, from 1; 0 for an atom."""
        return bisect_right(self.steps, node.step, key=lambda other: other.step)

    def after(self, count: int) -> list[Node]:
        """The pieces once so many of the steps are done."""
        last = self.steps[count - 1].step if count else 0
        done, pending = [], [*reversed(self.trees)]
        while pending:
            node = pending.pop()
            if node.step > last:
                pending += reversed(node.parts)
            else:
                done.append(node)
        return done


def merge(model: Model, word: str) -> Merging:
    nodes: list[Node | None] = [Node(atom) for atom in _atoms(model, word)]
    following = [*range(1, len(nodes) + 1)]
    preceding = [*range(-1, len(nodes) - 1)]
    queue: list[tuple[float, int, Node, Node]] = []

    def consider(left: int) -> None:
        if left >= 0 and following[left] < len(nodes):
            a, b = nodes[left], nodes[following[left]]
            if a and b and (order := _order(model, a.piece, b.piece)) is not None:
                heappush(queue, (order, left, a, b))

    for left in range(len(nodes)):
        consider(left)
    step = 0
    while queue:
        order, left, a, b = heappop(queue)
        right = following[left]
        if nodes[left] is not a or right == len(nodes) or nodes[right] is not b:
            continue
        step += 1
        priority = -order if model.is_sentencepiece else order
        nodes[left] = Node(a.piece + b.piece.removeprefix(model.prefix), (a, b), step, priority)
        nodes[right], following[left] = None, following[right]
        if following[left] < len(nodes):
            preceding[following[left]] = left
        consider(preceding[left])
        consider(left)
    trees = [tree for node in nodes if node for tree in _in_use(model, node)]
    return Merging(trees, "score" if model.is_sentencepiece else "rank")


def _atoms(model: Model, word: str) -> list[str]:
    if model.is_sentencepiece:  # It merges first, and only then turns to what it lacks.
        atoms, at = [], 0
        present = [piece for piece in model.whole if piece in word]
        while at < len(word):
            atoms.append(next((p for p in present if word.startswith(p, at)), word[at]))
            at += len(atoms[-1])
        return atoms
    last = len(word) - 1
    return model.settle(
        [model.prefix * (n > 0) + c + model.suffix * (n == last) for n, c in enumerate(word)]
    )


def _order(model: Model, left: str, right: str) -> float | None:
    """The lowest goes first, and of equal ones the leftmost."""
    if not model.is_sentencepiece:
        return model.ranks.get((left, right), model.ranks.get((left + right,)))
    added = model.definition.added
    if left + right not in model.pieces or left in added or right in added:
        return None
    return -model.definition.scores[left + right]


def _in_use(model: Model, node: Node) -> Iterator[Node]:
    """SentencePiece takes a piece that is marked unused apart again."""
    if node.parts and node.piece in model.settings.get("unused", ()):
        for part in node.parts:
            yield from _in_use(model, part)
    else:
        yield node
