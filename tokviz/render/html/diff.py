"""A comparison as HTML fragments, for the Regressions page and for the report."""

from tokviz.analysis.diff.result import Cause, Diff
from tokviz.render.html import page
from tokviz.render.text import diff as words
from tokviz.render.text.labels import escape
from tokviz.render.web import token_view

_SIGNS = {"identical": "=", "different": "≠", "no_difference_found": "?"}
_LONGEST_DRAWN = 5000
_MOST_GROUPS = 300


def report(diff: Diff) -> str:
    body = [verdict(diff)]
    for number, cause in enumerate(diff.causes, 1):
        parts = heading(number, cause), page.view(drawn(cause)), evidence(cause)
        body.append(f'<section class="tv-section">{"".join(parts)}</section>')
    return page.document(f"{diff.old} → {diff.new}", [*body, unexercised(diff), groups(diff)])


def verdict(diff: Diff) -> str:
    title, detail = words.headline(diff)
    return (
        f'<div class="tv-verdict {diff.verdict}" role="status">'
        f'<span class="tv-sign" aria-hidden="true">{_SIGNS[diff.verdict]}</span>'
        f"<div><strong>{title}</strong><p>{escape(detail)}</p></div></div>"
        + page.notices(diff.notices)
    )


def heading(number: int, cause: Cause) -> str:
    stage = f'<span class="tv-stage">{number}. {words.stage_title(cause.stage)}</span>'
    return f'<p class="tv-cause">{stage} <span>{escape(cause.summary)}</span></p>'


def drawn(cause: Cause) -> bytes | None:
    """The witness for the token view, unless it is too long to take in."""
    results = [side.tokenization for side in (cause.old, cause.new) if side.tokenization]
    if (
        not results
        or max(len(cause.witness), len(cause.old_ids), len(cause.new_ids)) > _LONGEST_DRAWN
    ):
        return None
    return token_view.pack(results, compact=True)


def evidence(cause: Cause) -> str:
    witness = page.cells([words.shortened(cause.witness)]) if cause.witness else "the empty text"
    rows = []
    for trail in words.trails(cause):
        state = "blamed" if trail.blamed and trail.differs else "differs" * trail.differs or "same"
        sign = "≠" if trail.differs else "="
        rows.append(
            f'<tr class="{state}"><th scope="row">{trail.title} <span>{sign}</span></th>'
            f"<td>{page.cells(trail.old)}</td><td>{page.cells(trail.new)}</td></tr>"
        )
    head = f'<tr><th scope="row">witness</th><td colspan="2">{witness}</td></tr>'
    head += '<tr><td></td><th scope="col">old</th><th scope="col">new</th></tr>'
    return f'<table class="tv-trail">{head}{"".join(rows)}</table>{_examples(cause)}'


def unexercised(diff: Diff) -> str:
    rows = [(words.stage_title(change.stage), change.summary) for change in diff.unexercised]
    return page.titled("Changes that no text exercised", page.table(["stage", "change"], rows))


def groups(diff: Diff) -> str:
    worst = sorted(diff.groups, key=lambda group: -group.different)[:_MOST_GROUPS]
    rows = [
        (
            g.group,
            f"{g.total:,}",
            f"{g.different:,}",
            words.token_change(g.old_tokens, g.new_tokens),
        )
        for g in worst
    ]
    return page.titled("By group", page.table(["group", "documents", "changed", "tokens"], rows))


def _examples(cause: Cause) -> str:
    rows = [
        (f"{e.file}:{e.line}", f"{e.old_tokens:,} → {e.new_tokens:,}", words.shortened(e.text))
        for e in cause.examples
    ]
    table = page.table(["place", "tokens", "text"], rows)
    return table and f'<p class="tv-reach">{words.reach(cause)} The worst:</p>{table}'
