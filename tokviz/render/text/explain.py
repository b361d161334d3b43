"""Put an `Explanation` into words, for the terminal and for HTML alike."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tokviz.analysis.explain.bpe import Node
from tokviz.analysis.explain.explanation import Explanation
from tokviz.analysis.explain.reasons import Reason
from tokviz.model.readings import Speller, beside
from tokviz.render.blocks import Table
from tokviz.render.text.labels import Cell
from tokviz.runtime.wording import counted

_MOST_CODE_POINTS = 8
_MAX_TREE_DEPTH = 12
_QUOTATION = re.compile("“([^”]+)”")


class PipelineRow(NamedTuple):
    """One stage of the pipeline, and what it made of the text."""

    title: str
    steps: str
    """The types of the stage's steps, such as "NFKC, Lowercase"."""
    cells: Sequence[Cell]
    remark: str = ""
    """Shown in place of the cells, for a stage that did nothing."""


class Branch(NamedTuple):
    """A node of a merge tree. `step` numbers its merge, and is 0 for a leaf."""

    piece: Cell
    step: int
    caption: str
    parts: list["Branch"]


def options_note(options: Sequence[str]) -> str:
    """Say that the stages leave out the user's options, if there are any."""
    if not options:
        return ""
    return (
        "The stages below are the tokenizer's own. They leave out what these options do before "
        f"or after it: {', '.join(options)}."
    )


def pipeline_rows(explanation: Explanation) -> list[PipelineRow]:
    """Return a row for each stage, or none if the tokenizer does not show its stages."""
    if not explanation.steps:
        return []
    steps = {stage: ", ".join(types) for stage, types in explanation.steps.items()}
    normalized = "".join(part.after for part in explanation.normalized)
    unchanged = all(part.before == part.after for part in explanation.normalized)
    added_remark = "" if explanation.added else "none matched"
    normalizer_remark = "unchanged" if unchanged else ""
    template_remark = "nothing added or cut" if explanation.finished == explanation.pieces else ""
    added = [Cell(token) for token in explanation.added]
    words, pieces, finished = (
        cells(spellings, explanation.speller)
        for spellings in (explanation.words, explanation.pieces, explanation.finished)
    )
    return [
        PipelineRow("added tokens", steps["added_tokens"], added, added_remark),
        PipelineRow("normalizer", steps["normalizer"], [Cell(normalized)], normalizer_remark),
        PipelineRow("pre-tokens", steps["pre_tokenizer"], words),
        PipelineRow("model", steps["model"], pieces),
        PipelineRow("template", steps["post_processor"], finished, template_remark),
        PipelineRow("decoder", steps["decoder"], [Cell(explanation.decoded)]),
    ]


def cells(spellings: Iterable[str], speller: Speller) -> list[Cell]:
    """Pair each spelling with its reading."""
    return [Cell(spelling, speller.reading(spelling)) for spelling in spellings]


def sentence(reason: Reason) -> str:
    """Return the reason's sentence, with a reading after each spelling that it quotes."""
    return _QUOTATION.sub(
        lambda quote: beside(quote[0], reason.speller.reading(quote[1])), reason.sentence
    )


def rewrites(explanation: Explanation) -> list[str]:
    """Describe each distinct change that the normalizer made, as in "U+0041 → U+0061"."""
    changes = dict.fromkeys(part for part in explanation.normalized if part.before != part.after)
    return [f"{_code_points(before)} → {_code_points(after)}" for before, after in changes]


def _code_points(text: str) -> str:
    if not text:
        return "nothing"
    shown = " ".join(f"U+{ord(character):04X}" for character in text[:_MOST_CODE_POINTS])
    rest = len(text) - _MOST_CODE_POINTS
    return f"{shown} (and {rest:,} more)" if rest > 0 else shown


def merge_trees(reason: Reason) -> list[Branch]:
    """Caption BPE's merges, if any. A deep tree is cut, and says how many merges it leaves out."""
    if not (merging := reason.merging) or not merging.steps:
        return []

    def branch(node: Node, depth: int) -> Branch:
        piece = Cell(node.piece, reason.speller.reading(node.piece))
        if not node.parts:
            return Branch(piece, 0, "", [])
        digits = 0 if node.priority == int(node.priority) else 2
        caption = f"{merging.measure} {node.priority:,.{digits}f}"
        parts = [branch(part, depth + 1) for part in node.parts if depth < _MAX_TREE_DEPTH]
        if not parts and (below := len([*node.merges()]) - 1):
            caption += f", and {counted(below, 'more merge')} below it"
        return Branch(piece, merging.number(node), caption, parts)

    return [branch(tree, 0) for tree in merging.trees]


def model_steps(reason: Reason) -> Table:
    """Tabulate what a Unigram or WordPiece model tried. For other models there are no rows."""
    name = reason.speller.name
    if reason.matches:
        headings = ["rest of the word", "longest piece", "longer ones that it lacks"]
        rows = [[name(m.rest), name(m.piece or "none"), str(m.misses)] for m in reason.matches]
    else:
        headings, rows = ["segmentation", "score", "its pieces' scores"], []
        for option in reason.segmentations:
            scores = " ".join(f"{score:.1f}" for score in option.scores)
            rows.append([" ".join(map(name, option.parts)), f"{option.score:.2f}", scores])
    return Table("", headings, rows, whole=True)
