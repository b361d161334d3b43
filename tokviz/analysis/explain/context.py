"""Replay the model near one token of a long text, and keep only what the whole text bears out.

A replay is in Python, and too slow for a whole text. An excerpt is quick, but is not tokenized as
it is in its place: "total" is `▁to t al` by itself, and can be `to t al` after a line break. So the
whole text is tokenized natively, and a generous excerpt is replayed. Of that replay, a part is kept
only if it lies clear of the excerpt's cut ends, and has the whole text's tokens at the same bytes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from tokviz.analysis.explain.excerpts import REACHES, Excerpt, excerpts_around, is_inside_character
from tokviz.analysis.explain.model_tables import model_tables
from tokviz.analysis.explain.reasons import Reason, explain_word
from tokviz.model.backend import Backend
from tokviz.model.definition import PreToken
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints
from tokviz.offsets.word_spans import match_word

_NEIGHBOURS = 16
"""Parts are kept until they hold so many tokens on each side of the one asked about."""
_REPLAYED = ("BPE", "Unigram", "WordPiece")


class Part(NamedTuple):
    """A pre-token, or a part of a long one, with the reason for its pieces."""

    reason: Reason
    tokens: range
    """The places of its tokens."""
    word: PreToken
    word_number: int
    starts_word: bool
    ends_word: bool


class Context(NamedTuple):
    """The parts around a token. Their `tokens` count in the whole text, and follow each other."""

    parts: Sequence[Part]
    excerpt: Excerpt
    """What was replayed, which is more than the parts cover."""
    normalized: str
    """The excerpt after the normalizer."""

    @property
    def tokens(self) -> range:
        return range(self.parts[0].tokens.start, self.parts[-1].tokens.stop)

    def words(self) -> list[str]:
        """Return the pre-tokens. One that goes on beyond the parts has `…` on that side."""
        words = []
        for _, group in groupby(self.parts, key=lambda part: part.word_number):
            parts = list(group)
            before = "" if parts[0].starts_word else "…"
            after = "" if parts[-1].ends_word else "…"
            words.append(before + "".join(part.reason.word for part in parts) + after)
        return words


def replay_context(backend: Backend, data: bytes, tokens: TokenSpans, place: int) -> Context | None:
    """Replay the surroundings of the token at `place` among the model's tokens for the whole text.

    Return None if no excerpt gives the tokens that are really there.
    """
    start, end = int(tokens.start[place]), int(tokens.end[place])
    if end - start > REACHES[-1]:
        return None
    excerpts = list(excerpts_around(data, start, end))
    # A pre-tokenizer can count from the start of a word, so one that is cut is the last resort.
    for excerpt in [*(e for e in excerpts[:-1] if not e.cuts_a_word), excerpts[-1]]:
        if context := _replay_excerpt(backend, data, excerpt, tokens, place):
            return context
    return None


def _replay_excerpt(
    backend: Backend, data: bytes, excerpt: Excerpt, tokens: TokenSpans, place: int
) -> Context | None:
    text = data[excerpt.start : excerpt.end].decode()
    pre_tokenized = backend.pre_tokenize(text)
    starts = backend.encode_with_spans(text, specials=False).start + excerpt.start
    if pre_tokenized is None or sum(len(word.ids) for word in pre_tokenized.words) != len(starts):
        return None
    places = _places_in_whole(starts, tokens.start)
    # The excerpt's first and last tokens could be the work of the cut.
    places.append(len(tokens) if excerpt.end == len(data) else None)
    if excerpt.start > 0:
        places[0] = None

    confirmed: list[Part | None] = []
    for part in _parts(backend, pre_tokenized.words):
        first, stop = places[part.tokens.start], places[part.tokens.stop]
        if first is None or stop is None:
            confirmed.append(None)
        else:
            confirmed.append(_confirm(backend, part._replace(tokens=range(first, stop)), tokens))
    for _, run in groupby(confirmed, key=lambda part: part is None):
        parts = [part for part in run if part]
        if any(place in part.tokens for part in parts):
            return Context(_nearest(parts, place), excerpt, pre_tokenized.normalized)
    return None


def _places_in_whole(starts: Ints, whole_starts: Ints) -> list[int | None]:
    """Return, for each of an excerpt's tokens, the whole text's token that starts at that byte.

    Where several start at one byte, as those of a ligature do, they are paired in order.

    >>> _places_in_whole(np.array([4, 4, 5, 7]), np.array([0, 4, 4, 7]))
    [1, 2, None, 3]
    """
    among_equals = np.arange(len(starts)) - np.searchsorted(starts, starts)
    places = np.searchsorted(whole_starts, starts) + among_equals
    ends = np.searchsorted(whole_starts, starts, side="right")
    return [at if at < end else None for at, end in zip(places.tolist(), ends, strict=True)]


def _confirm(backend: Backend, part: Part, tokens: TokenSpans) -> Part | None:
    """Return the part with a reason for the whole text's pieces, or None if it has none."""
    rows = tokens.index[part.tokens.start : part.tokens.stop].tolist()
    ids = [tokens.pieces[row].id for row in rows]
    if list(part.reason.pieces) == [backend.piece_or_placeholder(id).spelling for id in ids]:
        return part
    if model_tables(backend).algorithm != "Unigram":
        return None
    # Rounding decides a tie, and depends on the score of all that comes before.
    reasons = explain_word(backend, part.word._replace(spelled=part.reason.word, ids=ids))
    return part._replace(reason=reasons[0]) if len(reasons) == 1 and reasons[0].replayed else None


def _nearest(parts: list[Part], place: int) -> list[Part]:
    """Keep the parts near a token. One without tokens goes with the token before it, if any."""
    near = [
        tokens
        for tokens in (part.tokens for part in parts)
        if tokens and tokens.start - _NEIGHBOURS <= place < tokens.stop + _NEIGHBOURS
    ]
    first, stop = near[0].start, near[-1].stop
    return [
        part
        for part in parts
        if (first == 0 or part.tokens.stop > first) and part.tokens.stop <= stop
    ]


def _parts(backend: Backend, words: Sequence[PreToken]) -> Iterator[Part]:
    """Replay each pre-token of an excerpt. The `tokens` of these parts count in the excerpt."""
    place, is_replayed = 0, model_tables(backend).algorithm in _REPLAYED
    for word_number, word in enumerate(words):
        reasons = explain_word(backend, word)
        if not is_replayed and len(word.ids) > 1:
            reasons = list(_by_unit(backend, word, reasons[0]))
        for number, reason in enumerate(reasons):
            tokens = range(place, place + len(reason.pieces))
            yield Part(reason, tokens, word, word_number, number == 0, number == len(reasons) - 1)
            place = tokens.stop


def _by_unit(backend: Backend, word: PreToken, reason: Reason) -> Iterator[Reason]:
    """Cut the reason of a model that makes no choices, whose pre-token can be the whole text."""
    pieces = [backend.piece_or_placeholder(id) for id in word.ids]
    spans, _ = match_word(word.data, pieces, backend.info.byte_level)
    is_respelled = len(word.spelled) != len(word.data.decode(errors="replace"))
    cuts = [(0, 0)]  # The place of a token, and of its first character in the spelled word.
    done = 0
    for place, (start, _) in enumerate(spans):
        if place > 0 and start > done and not is_inside_character(word.data, start):
            unit = word.data[done:start]
            length = len(unit) if is_respelled else len(unit.decode(errors="replace"))
            cuts.append((place, cuts[-1][1] + length))
            done = start
    cuts.append((len(pieces), len(word.spelled)))
    for (first, start), (stop, end) in pairwise(cuts):
        yield replace(reason, word=word.spelled[start:end], pieces=reason.pieces[first:stop])
