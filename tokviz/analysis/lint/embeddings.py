"""Check a model's embeddings against its tokenizer."""

from collections.abc import Iterator

from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.vocabulary.embeddings import EmbeddingReport
from tokviz.runtime.wording import counted, listing


def row_count(report: EmbeddingReport) -> Iterator[Finding]:
    """Report an embedding matrix that has fewer or more rows than the tokenizer has ids."""
    message = f"{report.matrix} has {report.rows:,} rows, and the tokenizer {report.ids:,} ids."
    if report.rows < report.ids:
        consequence = "The highest ids crash the model."
        yield Finding("embedding-rows", "error", message, consequence, "Resize the embeddings.")
    elif report.rows > report.ids:
        consequence = "The spare rows decode to nothing."
        remedy = "None: rows are often padded for speed."
        yield Finding("embedding-rows", "info", message, consequence, remedy)


def under_trained_tokens(report: EmbeddingReport) -> Iterator[Finding]:
    """Report the tokens whose embeddings look as if training hardly touched them."""
    pieces = [candidate.piece for candidate in report.candidates]
    if pieces:
        yield Finding(
            "under-trained-token",
            "info",
            f"By {report.indicator}, {counted(len(pieces), 'token')} may be under-trained: "
            f"{listing([piece.spelling for piece in pieces], 30)}.",
            "A model may be unable to repeat such a token, and can derail on it.",
            "Prompt the model to repeat each, and keep those that fail out of its input.",
            example=pieces[0].bytes.decode(),
        )
