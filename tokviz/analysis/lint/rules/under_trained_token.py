"""Training seems hardly to have touched some tokens' embeddings, so they can derail the model."""

from collections.abc import Iterator

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.lint.rule import IN_WEIGHTS, Rule, Shown
from tokviz.analysis.vocabulary.embeddings import NO_REFERENCE
from tokviz.model.piece import Piece
from tokviz.model.readings import Speller
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted, listing

_MOST_LISTED = 30
RULE = Rule(
    "under-trained-token",
    "info",
    "A model may be unable to repeat such a token, and can derail on it.",
    "Prompt the model to repeat each, and keep those that fail out of its input.",
    IN_WEIGHTS,
)


def check(context: Context) -> Iterator[Finding | Notice]:
    report = context.embeddings
    if report and not report.indicator:
        yield Notice("check-skipped", NO_REFERENCE)
    if report and (pieces := [candidate.piece for candidate in report.candidates]):
        count, names = counted(len(pieces), "token"), [*map(Speller().name, pieces)]
        message = (
            f"By {report.indicator}, {count} may be under-trained: {listing(names, _MOST_LISTED)}."
        )
        shown = next(filter(None, (_shown(context, p) for p in pieces[:_MOST_LISTED])), None)
        yield RULE.finding(message, pieces[0].bytes.decode(), shown)


def _shown(context: Context, piece: Piece) -> Shown | None:
    text = piece.bytes.decode()  # Some pieces occur only inside a word.
    return context.giving([text, text.strip(), f"a{text}", f"7{text}"], piece.id)
