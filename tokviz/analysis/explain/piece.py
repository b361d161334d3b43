"""Explain a piece of the vocabulary, in a text that gives it.

A piece's own text often gives another: `ing` is a word to BERT, and `##ing` needs one before it.
So texts are tried until the tokenizer gives the piece's id, the most natural ones first.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice

from tokviz.analysis.diff.probes.surfaces import texts_containing
from tokviz.analysis.explain.explanation import Explanation, explain_token
from tokviz.analysis.scripts import script_of
from tokviz.analysis.vocabulary.reachability import CONTEXTS
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.samples import parallel_samples

_MOST_TRIED = 200
"""Of the sample words, and of the other pieces."""
_LONGEST_WORD = 16


def explain_piece(handle: TokenizerHandle, id: int) -> Explanation:
    """Explain the piece with this id. The result's `text` gives it, unless it has no `reasons`."""
    backend = handle.backend.unlimited
    piece = backend.piece_or_placeholder(id)
    own = _own_text(piece)
    if backend.definition is None or backend.pre_tokenize("") is None:
        return replace(explain_token(handle, own, id, 0, False), text=own)
    tried = {""}
    for text in _texts_to_try(backend, piece):
        if text not in tried and (start := _start_of(backend, id, text)) is not None:
            return replace(explain_token(handle, text, id, start, False), text=text)
        tried.add(text)
    note = (
        f"No text was found that gives this piece, among {len(tried) - 1:,} that hold its text "
        "alone or beside other characters."
    )
    return Explanation(own, {}, note=note)


def _own_text(piece: Piece) -> str:
    """Return the text of a piece, with any part of a character made whole."""
    return next(iter(texts_containing(piece.bytes)), "") if piece.bytes else piece.spelling


def _start_of(backend: Backend, id: int, text: str) -> int | None:
    """Return the byte at which a text first gives this id, if it does."""
    with suppress(TokvizError), native_errors(""):
        if id in backend.encode(text, specials=False):
            spans = backend.encode_with_spans(text, specials=False)
            return int(spans.start[spans.ids == id][0])
    return None


def _texts_to_try(backend: Backend, piece: Piece) -> Iterator[str]:
    own = _own_text(piece)
    yield from (own.removeprefix(" "), own)
    if piece.bytes:
        for word in islice((w for w in _sample_words() if piece.bytes in w.encode()), _MOST_TRIED):
            yield from (word.removeprefix(" "), word)
    if piece.kind is PieceKind.NORMAL:
        script = script_of(own)
        others = (other.bytes.decode(errors="ignore").strip() for other in backend.pieces)
        for other in islice(
            (o for o in others if o.isalpha() and script_of(o) == script), _MOST_TRIED
        ):
            yield from (other + own, own + other)
    texts = texts_containing(piece.surface)
    yield from (before + text + after for before, after in CONTEXTS for text in texts)


@cache
def _sample_words() -> list[str]:
    """List the words of the sample sentences, each after a space. English and short ones lead."""
    samples = parallel_samples()
    texts = samples["eng_Latn"], " ".join(samples.values())
    words = (word for text in texts for word in sorted(text.split(), key=len))
    return [f" {word}" for word in dict.fromkeys(words) if len(word) <= _LONGEST_WORD]
