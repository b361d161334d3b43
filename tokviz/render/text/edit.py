"""Put an `Edit` into words, for the terminal and for HTML alike."""

from typing import NamedTuple

from tokviz.analysis.lint.finding import Finding
from tokviz.building.editing.result import Edit
from tokviz.model.readings import beside
from tokviz.render.text import lint as lint_text
from tokviz.render.text.labels import show_spaces
from tokviz.runtime.wording import counted

TOKEN_COLUMNS = ("id", "piece", "old ids")


class ListedFinding(NamedTuple):
    finding: Finding
    facts: list[tuple[str, str]]
    """The terms and values to show under its message."""


def tally(result: Edit) -> str:
    """Count the new tokens, and the findings that come and go."""
    gone, new = len(result.findings_gone), len(result.findings_new)
    findings = f"Lint: {counted(gone, 'finding')} gone, {new:,} new."
    return f"{counted(len(result.new_tokens), 'new token')}. {findings}"


def tokens_title(result: Edit, most: int) -> str:
    count = len(result.new_tokens)
    return f"The first {most:,} of {count:,} new tokens" if count > most else "New tokens"


def token_rows(result: Edit, most: int) -> list[tuple[str, str, str]]:
    """Return the `TOKEN_COLUMNS` of the first new tokens."""
    return [
        (
            str(token.id),
            beside(show_spaces(token.piece), token.reading),
            " ".join(map(str, token.from_ids)) or "none",
        )
        for token in result.new_tokens[:most]
    ]


def finding_groups(result: Edit) -> dict[str, list[ListedFinding]]:
    """Return the findings by the title under which they are listed. No list is empty."""
    groups = {
        "Findings that are gone": [ListedFinding(f, []) for f in result.findings_gone],
        "New findings": [ListedFinding(f, lint_text.facts(f)) for f in result.findings_new],
        "Not fixed": [ListedFinding(f, [("reason", reason)]) for f, reason in result.not_fixed],
    }
    return {title: findings for title, findings in groups.items() if findings}
