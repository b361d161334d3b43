"""Check for pieces that no text gives."""

from collections.abc import Iterator, Sequence

from tokviz.analysis.diff.probes.targeted import texts_containing
from tokviz.analysis.explain.bpe import replay_merges
from tokviz.analysis.explain.model_tables import model_tables
from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.lint.inspecting import first_showing, is_truncated
from tokviz.analysis.vocabulary.reachability import unreached_pieces
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece
from tokviz.model.readings import PieceNamer, Speller, as_spelled
from tokviz.runtime.wording import counted, listing

_NOT_MERGED = "No order of merges makes {}."
_NOT_GIVEN = "No text that was tried gives {}."
_UNTRAINED = "Their embeddings stay untrained, and a model that emits one can derail."
_MOST_LISTED = 5


def unreachable_tokens(handle: TokenizerHandle) -> Iterator[Finding]:
    """Warn of pieces that provably no text gives, and mention those that no tried text gave."""
    backend = handle.backend.unlimited
    unreached = unreached_pieces(backend)
    proven = _never_merged(backend, unreached)
    name = Speller().name
    if proven:
        yield Finding(
            "unreachable-token",
            "warning",
            _NOT_MERGED.format(_count_and_list(proven, as_spelled)),
            _UNTRAINED,
            "Restore the merges that make them, or leave the pieces out.",
            _example_text(proven[:1]),
            inspect_text=_text_to_inspect(handle, proven),
            message_with_readings=_NOT_MERGED.format(_count_and_list(proven, name)),
        )
    unproven = sorted(set(unreached) - set(proven))
    if unproven:
        yield Finding(
            "unreachable-token",
            "info",
            _NOT_GIVEN.format(_count_and_list(unproven, as_spelled)),
            _UNTRAINED,
            "None, if they are placeholders or bytes that UTF-8 never uses.",
            _example_text(unproven),
            inspect_text=_text_to_inspect(handle, unproven),
            message_with_readings=_NOT_GIVEN.format(_count_and_list(unproven, name)),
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


def _text_to_inspect(handle: TokenizerHandle, pieces: Sequence[Piece]) -> str | None:
    """Return the text of a piece that the message names, which the view shows as other tokens."""
    texts = (_example_text([piece]) for piece in pieces[:_MOST_LISTED])
    ids = {piece.id for piece in pieces}
    return first_showing(
        handle, texts, lambda result: ids.isdisjoint(result.ids) and not is_truncated(result)
    )


def _count_and_list(pieces: Sequence[Piece], name: PieceNamer) -> str:
    names = [name(piece) or "(empty)" for piece in pieces]
    return f"{counted(len(pieces), 'piece')}: {listing(names, _MOST_LISTED)}"
