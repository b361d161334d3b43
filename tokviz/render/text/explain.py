"""An explanation in words, for the terminal and for HTML alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokviz.analysis.explain.bpe import Merging, Node
from tokviz.analysis.explain.explanation import Explanation
from tokviz.analysis.explain.reasons import Reason
from tokviz.analysis.explain.unigram import Choices
from tokviz.analysis.explain.wordpiece import Matching


class Station(NamedTuple):
    title: str
    steps: str
    cells: Sequence[str]
    remark: str = ""
    """In place of the cells."""


def stations(own: Explanation) -> Iterator[Station]:
    def station(title: str, stage: str, cells: Sequence[str], remark: str = "") -> Station:
        return Station(title, ", ".join(own.steps[stage]), cells, remark)

    if not own.steps:
        return
    unchanged = all(part.before == part.after for part in own.normalized)
    normalized = "".join(part.after for part in own.normalized)
    yield station("added tokens", "added_tokens", own.added, "" if own.added else "none matched")
    yield station("normalizer", "normalizer", [normalized], "unchanged" * unchanged)
    yield station("pre-tokens", "pre_tokenizer", own.words)
    yield station("model", "model", own.pieces)
    same = own.finished == own.pieces
    yield station("template", "post_processor", own.finished, "nothing added or cut" * same)
    yield station("decoder", "decoder", [own.decoded])


def rewrites(explanation: Explanation) -> list[str]:
    """Each distinct change, by code point."""

    def points(text: str) -> str:
        return " ".join(f"U+{ord(c):04X}" for c in text[:8]) + " …" * (len(text) > 8) or "nothing"

    changed = (part for part in explanation.normalized if part.before != part.after)
    return [f"{points(before)} → {points(after)}" for before, after in dict.fromkeys(changed)]


def priority(node: Node, merging: Merging) -> str:
    digits = 0 if node.priority == int(node.priority) else 2
    return f"{merging.measure} {node.priority:,.{digits}f}"


def working(reason: Reason) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows of a table of the model's steps. Merges are drawn as trees."""
    match reason.detail:
        case Choices(options):
            return ["segmentation", "score", "its pieces' scores"], [
                [" ".join(o.parts), f"{o.score:.2f}", " ".join(f"{s:.1f}" for s in o.scores)]
                for o in options
            ]
        case Matching(steps):
            return ["rest of the word", "longest piece", "longer ones that it lacks"], [
                [step.rest, step.piece or "none", str(step.misses)] for step in steps
            ]
    return [], []
