"""Put a `Lint` into words, for the terminal and for HTML alike."""

from tokviz.analysis.lint.finding import Finding, Lint
from tokviz.render.text.labels import shortened
from tokviz.runtime.wording import counted


def tally(lint: Lint) -> str:
    """Count the findings by severity, as in "1 error, 0 warnings and 2 notes."."""
    errors = counted(lint.count("error"), "error")
    warnings = counted(lint.count("warning"), "warning")
    notes = counted(lint.count("info"), "note")
    ignored = f" Ignored: {', '.join(dict.fromkeys(lint.ignored))}." if lint.ignored else ""
    return f"{errors}, {warnings} and {notes}.{ignored}"


def facts(finding: Finding) -> list[tuple[str, str]]:
    """Return the terms and values that are listed under a finding's message."""
    listed = [("consequence", finding.consequence), ("remedy", finding.remedy)]
    if example := finding.inspect_text or finding.example:
        listed.append(("example", f"“{shortened(example)}”"))
    return listed
