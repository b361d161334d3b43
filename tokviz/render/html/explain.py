"""Render an `Explanation`, as fragments for the app."""

from markupsafe import Markup

from tokviz.analysis.explain.explanation import Explanation
from tokviz.analysis.explain.reasons import Reason
from tokviz.render.html.blocks import fragment
from tokviz.render.html.templating import render
from tokviz.render.text import explain as explain_text
from tokviz.runtime.wording import listing

_MOST_CELLS = 120
_MOST_REWRITES = 6


def pipeline(explanation: Explanation) -> Markup:
    """Render the text after each stage, or nothing if the tokenizer does not show its stages."""
    rows = explain_text.pipeline_rows(explanation)
    rewrites = listing(explain_text.rewrites(explanation), _MOST_REWRITES)
    return render("explain.html", "pipeline", rows, _MOST_CELLS, explanation.normalized, rewrites)


def verdict(reason: Reason, focus: int | None = None) -> Markup:
    """Render a word, its pieces, and why the model chose them. Outline the piece at `focus`."""
    word, *pieces = explain_text.cells([reason.word, *reason.pieces], reason.speller)
    sentence, steps = explain_text.sentence(reason), fragment([explain_text.model_steps(reason)])
    return render("explain.html", "verdict", [word], pieces, focus, sentence, steps)


def forest(reason: Reason, done: int) -> Markup:
    """Render the pieces after `done` merges, and the merge trees with the later merges faint."""
    assert reason.merging
    pieces = explain_text.cells((node.piece for node in reason.merging.after(done)), reason.speller)
    trees = explain_text.merge_trees(reason)
    return render("explain.html", "forest", pieces=pieces, trees=trees, done=done)
