"""The report of `lint`, and the parts of it that `audit` and `edit` have too."""

from collections.abc import Sequence

from tokviz.analysis.lint.finding import Finding, Lint
from tokviz.render.blocks import Block, Entry, Paragraph, Report, Section, Tone, Verdict, notes
from tokviz.render.text.labels import shortened
from tokviz.runtime.wording import counted, listing

_TONES: dict[str, Tone] = {"error": "bad", "warning": "doubtful", "info": "neutral"}
_NOUNS = {"error": "error", "warning": "warning", "info": "note"}


def report(lint: Lint) -> Report:
    blocks: list[Block] = [verdict(lint), *notes(lint.notices)]
    blocks += [Section([entry(finding)]) for finding in lint.findings]
    if lint.fixable:
        blocks.append(
            Section([Paragraph(f"`tokviz edit --fix` mends {listing(lint.fixable, 9)}.")])
        )
    return Report(lint.name, blocks)


def verdict(lint: Lint, *more: str) -> Verdict:
    """Count the findings by severity. Findings that were ignored rule out "No fault found"."""
    counts = [counted(lint.count(key), noun) for key, noun in _NOUNS.items() if lint.count(key)]
    title, detail = listing(counts), ""
    if not lint.count("error") + lint.count("warning"):
        title, detail = f"No {'other ' * bool(lint.ignored)}fault found", f"{title}." * bool(title)
    if lint.ignored:
        detail = f"{detail} Ignored: {', '.join(dict.fromkeys(lint.ignored))}.".strip()
    tone: Tone = "bad" if not lint.passed else "doubtful" if lint.count("warning") else "good"
    return Verdict(tone, "✓" if tone == "good" else "!", title, detail, more, lint.name)


def entry(finding: Finding, facts: Sequence[tuple[str, str]] | None = None) -> Entry:
    """Return a finding with these facts, or by default with its own."""
    facts = facts_of(finding) if facts is None else facts
    label = f"{finding.severity} {finding.code}"
    return Entry(label, finding.message, _TONES[finding.severity], facts)


def facts_of(finding: Finding) -> list[tuple[str, str]]:
    listed = [("consequence", finding.consequence), ("remedy", finding.remedy)]
    if example := finding.inspect_text or finding.example:
        listed.append(("example", f"“{shortened(example)}”"))
    return listed
