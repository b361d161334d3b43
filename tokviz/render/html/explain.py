"""Render an `Explanation`, as fragments for the app."""

from markupsafe import Markup

from tokviz.analysis.explain.bpe import Merging
from tokviz.analysis.explain.explanation import Explanation
from tokviz.analysis.explain.reasons import Reason
from tokviz.render.blocks import Table
from tokviz.render.html.blocks import fragment
from tokviz.render.html.templating import render
from tokviz.render.text import explain as explain_text
from tokviz.runtime.wording import listing

_MOST_CELLS = 120
_MOST_REWRITES = 6


def pipeline(explanation: Explanation) -> Markup:
    """Render the text after each stage, or nothing if the tokenizer does not show its stages."""
    return render(
        "explain.html",
        "pipeline",
        rows=explain_text.pipeline_rows(explanation),
        most_cells=_MOST_CELLS,
        normalized=explanation.normalized,
        rewrites=listing(explain_text.rewrites(explanation), _MOST_REWRITES),
    )


def verdict(reason: Reason, focus: int | None = None) -> Markup:
    """Render a word, its pieces, and why the model chose them. Outline the piece at `focus`."""
    headings, rows = explain_text.model_steps(reason)
    return render(
        "explain.html",
        "verdict",
        word=explain_text.cells([reason.word], reason.speller),
        pieces=explain_text.cells(reason.pieces, reason.speller),
        focus=focus,
        sentence=explain_text.sentence(reason),
        steps_table=fragment([Table("", headings, rows, whole=True)]),
    )


def forest(merging: Merging, done: int) -> Markup:
    """Render the pieces after `done` merges, and the merge trees with the later merges faint."""
    pieces = explain_text.cells((node.piece for node in merging.after(done)), merging.speller)
    trees = [explain_text.merge_tree(tree, merging) for tree in merging.trees]
    return render("explain.html", "forest", pieces=pieces, trees=trees, done=done)
