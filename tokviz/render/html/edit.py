"""Render an `Edit`: fragments for the Edit page, and the report made of them."""

from collections.abc import Callable

from markupsafe import Markup

from tokviz.building.editing.result import Edit
from tokviz.render.html import diff as diff_html
from tokviz.render.html import fragments, page
from tokviz.render.html.lint import finding_html
from tokviz.render.text import edit as edit_text
from tokviz.render.text import written as written_text

_MOST_TOKENS = 20


def report(result: Edit) -> str:
    """Return the page of `tokviz edit --html`."""
    summary = fragments.small_print([written_text.files(result), edit_text.tally(result)])
    top = [summary, fragments.notices(result.remarks), new_tokens(result)]
    sections = [*top, *diff_html.sections(result), findings(result)]
    return page.document(f"{result.old} → {result.new}", sections)


def new_tokens(result: Edit) -> Markup:
    table = fragments.table(edit_text.TOKEN_COLUMNS, edit_text.token_rows(result, _MOST_TOKENS))
    return fragments.titled(edit_text.tokens_title(result, _MOST_TOKENS), table)


def findings(result: Edit, reword: Callable[[str], str] = str) -> Markup:
    """Render those that are gone, new and not fixed. The app can `reword` their facts."""
    parts = []
    for title, listed in edit_text.finding_groups(result).items():
        parts.append(fragments.title(title))
        parts += [
            finding_html(f, [(t, reword(value)) for t, value in facts]) for f, facts in listed
        ]
    return Markup().join(parts)
