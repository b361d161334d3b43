"""Give each part of an explanation the means to read its spellings, as each is drawn by itself."""

from dataclasses import replace
from typing import TYPE_CHECKING

from tokviz.analysis.explain.bpe import Merging
from tokviz.model.backend import Backend
from tokviz.model.readings import Speller

if TYPE_CHECKING:
    from tokviz.analysis.explain.explanation import Explanation


def with_speller(explanation: "Explanation", backend: Backend) -> "Explanation":
    """Set the `speller` of the explanation, of its reasons and of their merges."""
    speller = Speller.of(backend)
    plain_text = set(explanation.added)
    if not explanation.steps:  # Without a replay, a reason quotes the text and not a pre-token.
        plain_text.update(reason.word for reason in explanation.reasons)
    speller = replace(speller, verbatim=speller.verbatim | plain_text)
    reasons = []
    for reason in explanation.reasons:
        detail = reason.detail
        if isinstance(detail, Merging):
            detail = replace(detail, speller=speller)
        reasons.append(replace(reason, detail=detail, speller=speller))
    return replace(explanation, reasons=reasons, speller=speller)
