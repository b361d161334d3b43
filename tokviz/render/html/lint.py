"""Lint findings, in a terminal and as HTML."""

from rich.console import Console
from rich.text import Text

from tokviz.analysis.lint.finding import Finding, Lint
from tokviz.render.html import page
from tokviz.render.terminal.tokens import line, print_notices
from tokviz.render.text.diff import shortened
from tokviz.render.text.labels import escape, visible
from tokviz.runtime.wording import counted

_COLOURS = {"error": "bold red", "warning": "bold yellow", "info": "bold blue"}


def tally(lint: Lint) -> str:
    errors, warnings = (counted(lint.count(word), word) for word in ("error", "warning"))
    return f"{errors}, {warnings} and {counted(lint.count('info'), 'note')}."


def print_lint(console: Console, lint: Lint) -> None:
    line(console, Text.assemble((f"{visible(lint.name)}: ", "bold"), tally(lint)))
    print_notices(console, lint.notices)
    for finding in lint.findings:
        console.line()
        label = f"{finding.severity} {finding.code}: ", _COLOURS[finding.severity]
        line(console, Text.assemble(label, visible(finding.message)))
        for term, value in _facts(finding):
            line(console, Text.assemble((f"  {term:<12}", "dim"), visible(value)))


def finding_html(finding: Finding) -> str:
    label = f'<span class="tv-stage {finding.severity}">{finding.severity}: {finding.code}</span>'
    facts = "".join(f"<dt>{term}</dt><dd>{escape(value)}</dd>" for term, value in _facts(finding))
    message = f'<p class="tv-cause">{label} {escape(finding.message)}</p>'
    return f'<div>{message}<dl class="tv-facts">{facts}</dl></div>'


def report(lint: Lint) -> str:
    sections = (f'<section class="tv-section">{finding_html(f)}</section>' for f in lint.findings)
    return page.document(f"{lint.name}: {tally(lint)}", [page.notices(lint.notices), *sections])


def _facts(finding: Finding) -> list[tuple[str, str]]:
    example = [("example", f"“{shortened(finding.example)}”")] if finding.example else []
    return [("consequence", finding.consequence), ("remedy", finding.remedy), *example]
