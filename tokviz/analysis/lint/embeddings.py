"""Check a model's embeddings against its tokenizer."""

from collections.abc import Iterator, Sequence
from functools import partial

from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.lint.inspecting import first_giving
from tokviz.analysis.vocabulary.embeddings import EmbeddingReport
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.piece import Piece
from tokviz.model.readings import PieceNamer, Speller, as_spelled
from tokviz.runtime import workers
from tokviz.runtime.wording import counted, listing

_MOST_LISTED = 30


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


def under_trained_tokens(handle: TokenizerHandle, report: EmbeddingReport) -> Iterator[Finding]:
    """Report the tokens whose embeddings look as if training hardly touched them."""
    pieces = [candidate.piece for candidate in report.candidates]

    def message(name: PieceNamer) -> str:
        return (
            f"By {report.indicator}, {counted(len(pieces), 'token')} may be under-trained: "
            f"{listing([name(piece) for piece in pieces], _MOST_LISTED)}."
        )

    if pieces:
        job = partial(_text_with_one_of, handle, pieces[:_MOST_LISTED])
        yield Finding(
            "under-trained-token",
            "info",
            message(as_spelled),
            "A model may be unable to repeat such a token, and can derail on it.",
            "Prompt the model to repeat each, and keep those that fail out of its input.",
            example=pieces[0].bytes.decode(),
            inspect_text=run_isolated(job, [handle], workers.LOADING_SIZE),
            message_with_readings=message(Speller().name),
        )


def _text_with_one_of(handle: TokenizerHandle, pieces: Sequence[Piece]) -> str | None:
    """Return a text that gives the first piece that it can. Some occur only inside a word."""
    for piece in pieces:
        text = piece.bytes.decode()
        if found := first_giving(handle, [text, text.strip(), f"a{text}", f"7{text}"], piece.id):
            return found
    return None
