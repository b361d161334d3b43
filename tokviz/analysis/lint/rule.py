"""A lint rule's code, severity and wording, from which its check makes findings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypedDict, Unpack

from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.lint.finding import ConfigFix, FileFix, Finding, Severity
from tokviz.runtime.notices import Notice, Option

Findings = Iterator[Finding]

# The reasons that several rules give for having no fix.
RETRAINING = "Its remedy changes the ids of texts that the model was trained on."
MOVES_IDS = "Its remedy moves ids, which no edit does."
IN_TEMPLATE = "The chat template is code, which only its author can change safely."
IN_WEIGHTS = "Its remedy is in the model's weights."
IN_CALLER = "Its remedy is in the code that calls the tokenizer."
UNDECIDED = "The files do not tell which of the two the model was trained with."
NEEDS_PADDING = Notice("not-fixed", "Padding needs a token of its own.", Option.PADDING)


class Shown(NamedTuple):
    """A finding's `inspect_text` and `in_file`."""

    text: str
    in_file: bool


class _Overrides(TypedDict, total=False):
    severity: Severity
    consequence: str
    remedy: str
    fix: ConfigFix | FileFix | None
    conversation: Conversation | None


class Rule(NamedTuple):
    """What a rule's findings have in common. `Finding` describes the fields."""

    code: str
    severity: Severity
    consequence: str
    remedy: str
    why_not_fixed: str = ""

    def filled(self, **values: object) -> "Rule":
        """Fill in the `{fields}` of the consequence and the remedy."""
        consequence, remedy = (text.format(**values) for text in (self.consequence, self.remedy))
        return self._replace(consequence=consequence, remedy=remedy)

    def finding(
        self,
        message: str,
        example: str | None = None,
        shown: Shown | None = None,
        **overrides: Unpack[_Overrides],
    ) -> Finding:
        """Return a finding with this rule's severity and wording, unless they are overridden."""
        text, in_file = shown or (None, False)
        finding = Finding(message=message, example=example, **self._asdict())
        return replace(finding, inspect_text=text, in_file=in_file, **overrides)
