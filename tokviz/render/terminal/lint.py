"""Print a `Lint`, for `tokviz lint`."""

from rich.console import Console
from rich.text import Text

from tokviz.analysis.lint.finding import Finding, Lint
from tokviz.render.terminal.common import line, print_notices
from tokviz.render.text import lint as lint_text
from tokviz.render.text.labels import visible
from tokviz.runtime.wording import listing

_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold blue"}


def print_lint(console: Console, lint: Lint) -> None:
    line(console, Text.assemble((f"{visible(lint.name)}: ", "bold"), lint_text.tally(lint)))
    print_notices(console, lint.notices)
    for finding in lint.findings:
        print_finding(console, finding, lint_text.facts(finding))
    if lint.fixable:
        console.line()
        line(console, Text(f"`tokviz edit --fix` mends {listing(lint.fixable, 9)}."))


def print_finding(console: Console, finding: Finding, facts: list[tuple[str, str]]) -> None:
    console.line()
    label = (f"{finding.severity} {finding.code}: ", _SEVERITY_STYLES[finding.severity])
    line(console, Text.assemble(label, visible(finding.readable_message)))
    for term, value in facts:
        line(console, Text.assemble((f"  {term:<12}", "dim"), visible(value)))
