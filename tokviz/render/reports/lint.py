"""The report of `lint`, and the parts of it that `audit` and `edit` have too."""

from collections.abc import Sequence

from tokviz.analysis.lint.finding import Coverage, Finding, Lint
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.render.blocks import (
    Block,
    Entry,
    Paragraph,
    Report,
    Section,
    Tone,
    Verdict,
    Witness,
    notes,
)
from tokviz.render.text.conversation import conversation_lines
from tokviz.render.text.labels import shortened
from tokviz.runtime.wording import counted, listing

_TONES: dict[str, Tone] = {"error": "bad", "warning": "doubtful", "info": "neutral"}
_NOUNS = {"error": "error", "warning": "warning", "info": "note"}
_RENDERED = 160
"""How much of a rendering is shown. It is the end, since a system prompt can be long."""


def report(lint: Lint) -> Report:
    blocks: list[Block] = [verdict(lint), *notes(lint.notices)]
    blocks += [Section(explained(finding)) for finding in lint.findings]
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
    more += tuple(map(_coverage, lint.chat_templates))
    return Verdict(tone, "✓" if tone == "good" else "!", title, detail, more, lint.name)


def _coverage(tried: Coverage) -> str:
    name = f" “{tried.name}”" * (tried.name != DEFAULT_TEMPLATE)
    refused = f", of which it refuses {tried.refused}" * bool(tried.refused)
    lacking = " or ".join(tried.not_tried)
    others = f" It takes no {lacking}, so those were not checked." * bool(lacking)
    count = counted(tried.conversations, "conversation")
    return f"The chat template{name} was run as transformers runs it, on {count}{refused}.{others}"


def explained(finding: Finding) -> list[Block]:
    """Return a finding, with its conversation if it has one."""
    chat = finding.conversation
    return [entry(finding), *([Witness(conversation_lines(chat), [])] if chat else [])]


def entry(finding: Finding, facts: Sequence[tuple[str, str]] | None = None) -> Entry:
    """Return a finding with these facts, or by default with its own."""
    facts = facts_of(finding) if facts is None else facts
    label = f"{finding.severity} {finding.code}"
    return Entry(label, finding.message, _TONES[finding.severity], facts)


def facts_of(finding: Finding) -> list[tuple[str, str]]:
    listed = [("consequence", finding.consequence), ("remedy", finding.remedy)]
    if finding.conversation and (text := finding.example):
        listed.append(("rendered", f"“{'…' * (len(text) > _RENDERED)}{text[-_RENDERED:]}”"))
    elif example := finding.inspect_text or finding.example:
        listed.append(("example", f"“{shortened(example)}”"))
    return listed
