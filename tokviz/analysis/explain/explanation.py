"""Follow a text through the native pipeline, and record what each stage makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.explain.bpe import Merging
from tokviz.analysis.explain.excerpts import excerpts_around
from tokviz.analysis.explain.model_tables import model_tables
from tokviz.analysis.explain.reasons import Reason, explain_word
from tokviz.analysis.explain.unigram import Choices
from tokviz.analysis.explain.wordpiece import Matching
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.rules.preprocessing import preprocessing_steps
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.model.piece import PieceKind
from tokviz.model.text import replace_surrogates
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
    """Why there are no reasons, where that needs saying."""
    focus: int | None = None
    """From `explain_token`: which of the only reason's pieces was asked about."""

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


def explain(handle: TokenizerHandle, text: str, specials: bool = True) -> Explanation:
    """Explain every token of a short text. `specials` asks for the template's tokens."""
    text, _ = replace_surrogates(text)
    if len(text) > limits.EXPLAINED_CHARACTERS:
        raise TokvizError(
            f"The text has {len(text):,} characters; the limit for an explanation is "
            f"{limits.EXPLAINED_CHARACTERS:,}. Give the part that is of interest."
        )
    with native_errors(f"{handle.origin}: the tokenizer failed on this input"):
        return _explain(handle.backend, text, specials)


def explain_token(
    handle: TokenizerHandle,
    text: str,
    id: int,
    start: int,
    specials: bool,
    preprocess: str | None = None,
) -> Explanation:
    """Explain the token that has this id and starts at this byte, in a text of any length.

    The explanation is of the smallest excerpt in which the tokenizer still gives that token there.
    """
    text, _ = replace_surrogates(text)
    if preprocess:
        preprocessed = trace(text, preprocessing_steps(preprocess))
        text = preprocessed.text
        start = int(preprocessed.locate(np.array([start]))[0])
    data = text.encode()
    backend = handle.backend.unlimited
    excerpts = excerpts_around(data, start)
    for excerpt in excerpts:
        context = data[excerpt].decode()
        spans = backend.encode_with_spans(context, specials=False)
        places = np.flatnonzero((spans.ids == id) & (spans.start == start - excerpt.start))
        if len(places):
            return _focus_on(explain(handle, context, specials), int(places[0]))
    explanation = explain(handle, data[excerpts[0]].decode(), specials)
    return replace(explanation, reasons=[], note=explanation.note or _NOT_CHOSEN)


def _focus_on(explanation: Explanation, place: int) -> Explanation:
    """Keep only the reason for the piece at this place in the model's output."""
    for reason in explanation.reasons:
        if place < len(reason.pieces):
            return replace(explanation, reasons=[reason], focus=place)
        place -= len(reason.pieces)
    return explanation


def _explain(backend: Backend, text: str, specials: bool) -> Explanation:
    definition = backend.definition
    pre_tokenized = backend.pre_tokenize(text)
    if definition is None or pre_tokenized is None:
        return Explanation(text, {}, note=_ONLY_IDS)
    model = model_tables(backend)
    words = pre_tokenized.words
    pieces: list[str] = []
    reasons: list[Reason] = []
    for word in words:
        native = [backend.piece_or_placeholder(id).spelling for id in word.ids]
        pieces += native
        reasons += explain_word(model, word, native)
    steps = {
        str(stage): [step["type"] for step in definition.steps_of(stage)] for stage in _PIPELINE
    }
    spans = backend.encode_with_spans(text, specials)
    inserted_specials = spans.inserted & spans.where(lambda piece: piece.kind is PieceKind.SPECIAL)
    return Explanation(
        text,
        steps,
        added=[word.data.decode(errors="replace") for word in words if word.added],
        normalized=_align_normalized(text, pre_tokenized.normalized),
        words=[word.spelled for word in words],
        pieces=pieces,
        finished=[spans.pieces[row].spelling for row in spans.index.tolist()],
        decoded=backend.decode(spans.ids[~inserted_specials].tolist(), keep_specials=True),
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
    match reason.detail:
        case Merging() as merging:
            fields["merges"] = [
                {
                    "left": node.parts[0].piece,
                    "right": node.parts[1].piece,
                    merging.measure: node.priority,
                }
                for node in merging.steps
            ]
        case Choices(segmentations):
            fields["segmentations"] = [
                {"pieces": option.parts, "scores": option.scores, "score": option.score}
                for option in segmentations
            ]
        case Matching(steps):
            fields["matches"] = [step._asdict() for step in steps]
    return fields
