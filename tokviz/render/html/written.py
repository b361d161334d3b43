"""Render the result of `convert`."""

from tokviz.building.written import Written
from tokviz.render.html import diff as diff_html
from tokviz.render.html import fragments, page
from tokviz.render.text import written as written_text


def report(result: Written) -> str:
    """Return the page of `tokviz convert --html`."""
    files = fragments.small_print([written_text.files(result)])
    return page.document(f"{result.old} → {result.new}", [*diff_html.sections(result), files])
