"""An explanation as HTML fragments."""

from tokviz.analysis.explain.bpe import Merging, Node
from tokviz.analysis.explain.explanation import Explanation
from tokviz.analysis.explain.reasons import Reason
from tokviz.render.html import page
from tokviz.render.text import explain as words
from tokviz.render.text.labels import escape
from tokviz.runtime.wording import listing

_MOST_CELLS = 120
_DEEPEST = 14


def pipeline(explanation: Explanation) -> str:
    rows = []
    for title, steps, cells, remark in words.stations(explanation):
        shown = remark or page.cells(cells[:_MOST_CELLS]) + " …" * (len(cells) > _MOST_CELLS)
        if title == "normalizer" and not remark:
            shown = _marked(explanation)
        heading = f'<th scope="row">{title}<small>{escape(steps)}</small></th>'
        rows.append(f"<tr>{heading}<td>{shown}</td></tr>")
    return f'<table class="tv-trail tv-pipeline">{"".join(rows)}</table>' * bool(rows)


def verdict(reason: Reason, focus: int | None = None) -> str:
    pieces = "".join(_box(piece, n == focus) for n, piece in enumerate(reason.pieces))
    return (
        f'<p class="tv-cells tv-reason">{page.cells([reason.word])} → {pieces or "nothing"}</p>'
        f'<p class="tv-cause">{escape(reason.sentence)}</p>{page.table(*words.working(reason))}'
    )


def forest(merging: Merging, done: int) -> str:
    """The pieces after so many merges, and the merge trees, in which later merges are faint."""

    def draw(node: Node, depth: int) -> str:
        number = merging.number(node)
        state = "later" if number > done else "now" if number and number == done else ""
        rank = f"<small>{number}: {words.priority(node, merging)}</small>" if node.parts else ""
        parts = "".join(draw(part, depth + 1) for part in node.parts) if depth < _DEEPEST else ""
        top = f'<div class="tv-node {state}">{page.spaced(node.piece)}{rank}</div>'
        return f'<div class="tv-branch">{top}<div class="tv-forest">{parts}</div></div>'

    state = page.cells([node.piece for node in merging.after(done)])
    trees = "".join(draw(tree, 0) for tree in merging.trees)
    return (
        f'<p class="tv-cells tv-reason tv-state">{state}</p>'
        f'<div class="tv-forest tv-roots" dir="ltr" tabindex="0">{trees}</div>'
    )


def _box(piece: str, chosen: bool) -> str:
    return f"<code{' class=chosen' * chosen} dir=ltr>{page.spaced(piece)}</code> "


def _marked(explanation: Explanation) -> str:
    pairs = ((page.spaced(before), page.spaced(after)) for before, after in explanation.normalized)
    parts = (new if old == new else f"<del>{old}</del><ins>{new}</ins>" for old, new in pairs)
    changes = escape(listing(words.rewrites(explanation), 6))
    return f"<code>{''.join(parts)}</code><small>{changes}</small>"
