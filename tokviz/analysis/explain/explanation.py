"""Follow a text through the native pipeline, and record what each stage makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.explain.context import Context, replay_context
from tokviz.analysis.explain.excerpts import is_inside_character, whole_characters
from tokviz.analysis.explain.reasons import Reason, explain_word
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.rules.preprocessing import preprocessing_steps
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.model.readings import Speller
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints, first_difference, replace_surrogates
from tokviz.offsets.from_ids import edits_between
from tokviz.offsets.tracing import trace
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors

_PIPELINE = (
    Stage.ADDED_TOKENS,
    Stage.NORMALIZER,
    Stage.PRE_TOKENIZER,
    Stage.MODEL,
    Stage.POST_PROCESSOR,
    Stage.DECODER,
)
_ONLY_IDS = "This engine shows only ids, so there is nothing to explain."
_NOT_CHOSEN = "The model did not choose this token: a template, padding or an option put it there."
_CUT_WORD = (
    "The text runs on for thousands of bytes without white space here, so only the part near the "
    "token was replayed. That gives the same pieces as the whole text."
)
_NO_REPLAY = (
    "There is no replay for this token: it depends on too long a stretch of the text. "
    "To see one, ask about it in a shorter text."
)
_SHOWN_BYTES = 200
"""Of a token that has no replay."""


class NormalizedSegment(NamedTuple):
    """A stretch of the text, before and after the normalizer. The two can be equal."""

    before: str
    after: str


@dataclass(frozen=True)
class Explanation:
    """The output of each stage of the pipeline for one text, and the model's reasons."""

    text: str
    steps: dict[str, list[str]]
    """The types of each stage's steps. Empty if the pipeline cannot be watched."""
    added: Sequence[str] = ()
    """The added tokens that were matched, with any white space that they stripped."""
    normalized: Sequence[NormalizedSegment] = ()
    words: Sequence[str] = ()
    """The pre-tokens, as the model gets them."""
    pieces: Sequence[str] = ()
    """The model's output."""
    finished: Sequence[str] = ()
    """The pieces after the template, truncation and padding."""
    decoded: str = ""
    reasons: Sequence[Reason] = ()
    note: str = ""
    """Why there are no reasons, or what limits them, where that needs saying."""
    focus: int | None = None
    """From `explain_token`: which of the only reason's pieces was asked about."""
    is_excerpt: bool = False
    """From `explain_token`: whether the stages show only the part of the text near the token."""
    speller: Speller = field(default=Speller(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the `explanation` of a result in `tokviz show --explain --json`."""
        return {
            "steps": self.steps,
            "added_tokens": list(self.added),
            "normalized": "".join(part.after for part in self.normalized),
            "rewrites": [part._asdict() for part in self.normalized if part.before != part.after],
            "pre_tokens": list(self.words),
            "pieces": list(self.pieces),
            "finished": list(self.finished),
            "decoded": self.decoded,
            "words": [_reason_dict(reason) for reason in self.reasons],
            "note": self.note,
        }


class _WholeText(NamedTuple):
    """What the tokenizer really made of a text. Spans count in the text after preprocessing."""

    data: bytes
    chosen: TokenSpans
    """The model's output."""
    finished: TokenSpans
    """The tokens after the template, truncation and padding."""
    source_starts: Ints
    """Where each chosen token starts in the text before preprocessing."""


def explain(handle: TokenizerHandle, text: str, specials: bool = True) -> Explanation:
    """Explain every token of a short text. `specials` asks for the template's tokens."""
    text, _ = replace_surrogates(text)
    if len(text) > limits.EXPLAINED_CHARACTERS:
        raise TokvizError(
            f"The text has {len(text):,} characters; the limit for an explanation is "
            f"{limits.EXPLAINED_CHARACTERS:,}. Give the part that is of interest."
        )
    with native_errors(f"{handle.origin}: the tokenizer failed on this input"):
        return _with_speller(_explain(handle.backend, text, specials), handle.backend)


def explain_token(
    handle: TokenizerHandle,
    text: str,
    id: int,
    start: int,
    specials: bool,
    preprocess: str | None = None,
    repeat: int | None = 0,
) -> Explanation:
    """Explain the token that has this id and starts at this byte, in a text of any length.

    `repeat` counts the model's earlier tokens with that id and start, as when "ﬀ" becomes two.
    It is None for a token that the model did not choose, such as a template's BOS.

    Each stage shows what it made of the text near the token, as a part of the whole text. Where
    that cannot be replayed, the `note` says so, and no piece is shown but the token's own.
    """
    if handle.backend.definition is None or handle.backend.pre_tokenize("") is None:
        return Explanation("", {}, note=_ONLY_IDS)
    text, _ = replace_surrogates(text)
    with native_errors(f"{handle.origin}: the tokenizer failed on this input"):
        whole = _tokenize_whole(handle.backend, text, specials, preprocess)
        matches = np.flatnonzero((whole.chosen.ids == id) & (whole.source_starts == start))
        if repeat is not None and repeat < len(matches):
            explanation = _explain_chosen(handle.backend, whole, int(matches[repeat]))
        else:
            explanation = _explain_inserted(handle.backend, whole, start)
        return _with_speller(explanation, handle.backend)


def _with_speller(explanation: Explanation, backend: Backend) -> Explanation:
    """Set the `speller` of the explanation and of its reasons, since each is drawn alone."""
    speller, plain_text = Speller.of(backend), set(explanation.added)
    if not explanation.steps:  # Without a replay, a reason quotes the text and not a pre-token.
        plain_text.update(reason.word for reason in explanation.reasons)
    speller = replace(speller, verbatim=speller.verbatim | plain_text)
    reasons = [replace(reason, speller=speller) for reason in explanation.reasons]
    return replace(explanation, reasons=reasons, speller=speller)


@lru_cache(maxsize=1)  # Whoever asks about one token soon asks about the next.
def _tokenize_whole(
    backend: Backend, text: str, specials: bool, preprocess: str | None
) -> _WholeText:
    preprocessed = trace(text, preprocessing_steps(preprocess))
    finished = backend.encode_with_spans(preprocessed.text, specials)
    uncut = finished
    if backend.unlimited is not backend:
        uncut = backend.unlimited.encode_with_spans(preprocessed.text, specials=False)
    keep = ~uncut.from_template
    chosen = replace(uncut, index=uncut.index[keep], start=uncut.start[keep], end=uncut.end[keep])
    source_starts = preprocessed.project(chosen).start
    return _WholeText(preprocessed.text.encode(), chosen, finished, source_starts)


def _explain_chosen(backend: Backend, whole: _WholeText, place: int) -> Explanation:
    """Explain the token at this place in the model's output."""
    tokens = whole.chosen
    context = replay_context(backend.unlimited, whole.data, tokens, place)
    if context is None:
        start, end = int(tokens.start[place]), int(tokens.end[place])
        first, last = whole_characters(whole.data, start, min(end, start + _SHOWN_BYTES))
        text = whole.data[first:last].decode() + ("…" if last < end else "")
        piece = tokens.pieces[tokens.index[place]].spelling
        reason = Reason(text, [piece], "The tokenizer gave this piece here.", replayed=False)
        return Explanation(text, {}, reasons=[reason], note=_NO_REPLAY, focus=0, is_excerpt=True)
    part = next(part for part in context.parts if place in part.tokens)
    return replace(
        _stages(backend, whole, context),
        reasons=[part.reason],
        focus=place - part.tokens.start,
        note=_CUT_WORD if context.excerpt.cuts_a_word else "",
    )


def _explain_inserted(backend: Backend, whole: _WholeText, start: int) -> Explanation:
    """Show the stages around a token that is not the model's, such as a template's."""
    if len(whole.chosen):
        place = min(int(np.searchsorted(whole.source_starts, start)), len(whole.chosen) - 1)
        if context := replay_context(backend.unlimited, whole.data, whole.chosen, place):
            return replace(_stages(backend, whole, context), note=_NOT_CHOSEN)
    return Explanation("", {}, note=_NOT_CHOSEN)


def _stages(backend: Backend, whole: _WholeText, context: Context) -> Explanation:
    """Return what each stage made of the stretch of the whole text that the context covers."""
    data, tokens, shown, excerpt = whole.data, whole.chosen, context.tokens, context.excerpt
    start = int(tokens.start[shown.start]) if shown.start > 0 else 0
    end = len(data)
    if shown.stop < len(tokens):
        end = int(max(tokens.start[shown.stop], tokens.end[shown.stop - 1]))
    start, end = whole_characters(data, start, end)
    text = data[start:end].decode()
    segments = _align_normalized(data[excerpt.start : excerpt.end].decode(), context.normalized)
    skipped = len(data[excerpt.start : start].decode())
    return Explanation(
        text,
        _step_types(backend),
        added=[
            part.word.data.decode(errors="replace") for part in context.parts if part.word.added
        ],
        normalized=_cut_segments(segments, skipped, skipped + len(text)),
        words=context.words(),
        pieces=[piece for part in context.parts for piece in part.reason.pieces],
        finished=_finished_part(whole, shown),
        decoded=_decoded_part(backend, whole, shown),
        is_excerpt=len(shown) < len(tokens),
    )


def _cut_segments(
    segments: Sequence[NormalizedSegment], start: int, end: int
) -> list[NormalizedSegment]:
    """Keep these characters of the text. A change that reaches beyond them is kept whole."""
    kept = []
    length = sum(len(segment.before) for segment in segments)
    at = 0
    for before, after in segments:
        inside = before[max(start - at, 0) : max(end - at, 0)]
        if inside and before == after:
            kept.append(NormalizedSegment(inside, inside))
        elif inside or start <= at < end or at == end == length:
            kept.append(NormalizedSegment(before, after))
        at += len(before)
    return kept


def _finished_part(whole: _WholeText, shown: range) -> list[str]:
    """Return the shown tokens that truncation leaves, and what was put right beside them."""
    finished, chosen = whole.finished, whole.chosen
    kept = np.flatnonzero(~finished.from_template)
    count = len(kept)
    keeps_the_start = np.array_equal(finished.start[kept], chosen.start[:count])
    cut = 0 if keeps_the_start else len(chosen) - count
    first, stop = max(shown.start - cut, 0), min(shown.stop - cut, count)
    if count > 0 and first >= stop:
        return []
    part = slice(kept[first] if first > 0 else 0, kept[stop] if 0 < stop < count else None)
    return [finished.pieces[row].spelling for row in finished.index[part].tolist()]


def _decoded_part(backend: Backend, whole: _WholeText, shown: range) -> str:
    """Decode the shown tokens as they are in their place, and in whole characters.

    A decoder treats the first token in a way of its own, as by taking its space off. So the tokens
    before are decoded too, and their text is then removed.
    """
    tokens = whole.chosen

    def to_character(place: int, step: int) -> int:
        while 0 < place < len(tokens) and is_inside_character(whole.data, tokens.start[place]):
            place += step
        return place

    first, stop = to_character(shown.start, -1), to_character(shown.stop, +1)
    earlier = to_character(max(first - 2, 0), -1)
    ids = [tokens.pieces[row].id for row in tokens.index[earlier:stop].tolist()]
    before = backend.decode(ids[: first - earlier], keep_specials=True)
    decoded = backend.decode(ids, keep_specials=True)
    return decoded[first_difference(before, decoded) :] if before != decoded else ""


def _step_types(backend: Backend) -> dict[str, list[str]]:
    assert backend.definition
    steps_of = backend.definition.steps_of
    return {str(stage): [step["type"] for step in steps_of(stage)] for stage in _PIPELINE}


def _explain(backend: Backend, text: str, specials: bool) -> Explanation:
    pre_tokenized = backend.pre_tokenize(text)
    if backend.definition is None or pre_tokenized is None:
        return Explanation(text, {}, note=_ONLY_IDS)
    words = pre_tokenized.words
    reasons = [reason for word in words for reason in explain_word(backend, word)]
    spans = backend.encode_with_spans(text, specials)
    return Explanation(
        text,
        _step_types(backend),
        added=[word.data.decode(errors="replace") for word in words if word.added],
        normalized=_align_normalized(text, pre_tokenized.normalized),
        words=[word.spelled for word in words],
        pieces=[piece for reason in reasons for piece in reason.pieces],
        finished=[spans.pieces[row].spelling for row in spans.index.tolist()],
        decoded=backend.decode(spans.ids[~spans.from_template].tolist(), keep_specials=True),
        reasons=reasons,
    )


def _align_normalized(text: str, normalized: str) -> list[NormalizedSegment]:
    """Cut a text into the stretches that the normalizer changed, and those between them."""
    segments = []
    done = 0
    shift = 0  # How much longer the normalized text is than the original, so far.
    for start, end, new_length in edits_between(text, normalized):
        unchanged = text[done:start]
        replacement = normalized[start + shift : start + shift + new_length]
        segments.append(NormalizedSegment(unchanged, unchanged))
        segments.append(NormalizedSegment(text[start:end], replacement))
        done = end
        shift += new_length - (end - start)
    segments.append(NormalizedSegment(text[done:], text[done:]))
    return [segment for segment in segments if segment.before or segment.after]


def _reason_dict(reason: Reason) -> dict[str, Any]:
    fields: dict[str, Any] = {"word": reason.word, "pieces": reason.pieces, "why": reason.sentence}
    if merging := reason.merging:
        fields["merges"] = [
            {"left": left.piece, "right": right.piece, merging.measure: priority}
            for _, (left, right), _, priority in merging.steps
        ]
    if reason.segmentations:
        fields["segmentations"] = [
            {"pieces": option.parts, "scores": option.scores, "score": option.score}
            for option in reason.segmentations
        ]
    if reason.matches:
        fields["matches"] = [step._asdict() for step in reason.matches]
    return fields
