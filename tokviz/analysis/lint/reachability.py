"""Check for pieces that no text gives."""

from collections.abc import Iterator, Sequence

from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.analysis.explain.bpe import replay_merges
from tokviz.analysis.explain.model_tables import model_tables
from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.vocabulary.reachability import unreached_pieces
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece
from tokviz.runtime.wording import counted, listing

_UNTRAINED = "Their embeddings stay untrained, and a model that emits one can derail."


def unreachable_tokens(backend: Backend) -> Iterator[Finding]:
    """Warn of pieces that provably no text gives, and mention those that no tried text gave."""
    unreached = unreached_pieces(backend)
    proven = _never_merged(backend, unreached)
    if proven:
        yield Finding(
            "unreachable-token",
            "warning",
            f"No order of merges makes {_count_and_list(proven)}.",
            _UNTRAINED,
            "Restore the merges that make them, or leave the pieces out.",
            _example_text(proven[:1]),
        )
    unproven = sorted(set(unreached) - set(proven))
    if unproven:
        yield Finding(
            "unreachable-token",
            "info",
            f"No text that was tried gives {_count_and_list(unproven)}.",
            _UNTRAINED,
            "None, if they are placeholders or bytes that UTF-8 never uses.",
            _example_text(unproven),
        )


def _never_merged(backend: Backend, pieces: Sequence[Piece]) -> list[Piece]:
    """Return those of the pieces that BPE's merges cannot make in any text.

    BPE gives a piece in some text only if it gives it for the piece's spelling alone. That does
    not hold for a model that looks whole words up, or that spells with a prefix or a suffix.
    """
    if not backend.definition:
        return []
    model = model_tables(backend)
    if model.algorithm != "BPE":
        return []
    if model.settings.get("ignore_merges") or model.prefix or model.suffix:
        return []
    return [
        piece
        for piece in pieces
        if len(piece.spelling) > 1 and len(replay_merges(model, piece.spelling).trees) > 1
    ]


def _example_text(pieces: Sequence[Piece]) -> str | None:
    """Return a text that holds the first of the pieces that any text can hold."""
    texts = (text for piece in pieces if piece.bytes for text in texts_containing(piece.bytes))
    return next(texts, None)


def _count_and_list(pieces: Sequence[Piece]) -> str:
    spellings = [piece.spelling or "(empty)" for piece in pieces]
    return f"{counted(len(pieces), 'piece')}: {listing(spellings, 5)}"
