"""Render a `Lint`: a fragment for each finding, and the report made of them."""

from markupsafe import Markup

from tokviz.analysis.lint.finding import Finding, Lint
from tokviz.render.html import fragments, page
from tokviz.render.html.templating import render
from tokviz.render.text import lint as lint_text


def report(lint: Lint) -> str:
    """Return the page of `tokviz lint --html`."""
    sections = [page.section(finding_html(finding)) for finding in lint.findings]
    title = f"{lint.name}: {lint_text.tally(lint)}"
    warnings = fragments.notices(lint.notices)
    return page.document(title, [warnings, *sections])


def finding_html(finding: Finding, facts: list[tuple[str, str]] | None = None) -> Markup:
    return render(
        "lint.html",
        "finding",
        severity=finding.severity,
        code=finding.code,
        message=finding.readable_message,
        facts=lint_text.facts(finding) if facts is None else facts,
    )
