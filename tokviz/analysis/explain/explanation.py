"""A text's way through the real pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tokviz.analysis.explain.bpe import Merging
from tokviz.analysis.explain.model_tables import Model
from tokviz.analysis.explain.reasons import Reason, reasons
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

_CONTEXT_BYTES = 200
_OPAQUE = "This engine shows only ids, so there is nothing to explain."


class Rewrite(NamedTuple):
    """A stretch of the text, before and after the normalizer. The two can be equal."""

    before: str
    after: str


@dataclass(frozen=True)
class Explanation:
    text: str
    steps: dict[str, list[str]]
    """The types of each stage's steps."""
    added: Sequence[str] = ()
    normalized: Sequence[Rewrite] = ()
    words: Sequence[str] = ()
    pieces: Sequence[str] = ()
    finished: Sequence[str] = ()
    """After the template, truncation and padding."""
    decoded: str = ""
    reasons: Sequence[Reason] = ()
    note: str = ""
    focus: int | None = None
    """Which of the only reason's pieces was asked about."""

    def to_dict(self) -> dict[str, Any]:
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
    """Of the token with this id that starts at this byte, in as little context as gives it."""
    text = replace_surrogates(text)[0]
    if preprocess:
        prepared = trace(text, preprocessing_steps(preprocess))
        text, start = prepared.text, int(prepared.locate(np.array([start]))[0])
    data, backend = text.encode(), handle.backend.unlimited
    for reach in (0, _CONTEXT_BYTES, limits.EXPLAINED_CHARACTERS // 2):
        low, high = _context(data, start, reach)
        excerpt = data[low:high].decode()
        spans = backend.encode_with_spans(excerpt, specials=False)
        places = np.flatnonzero((spans.ids == id) & (spans.start == start - low))
        if len(places):
            whole = explain(handle, excerpt, specials)
            place = int(places[0])
            for reason in whole.reasons:
                if place < len(reason.pieces):
                    return replace(whole, reasons=[reason], focus=place)
                place -= len(reason.pieces)
            return whole
    low, high = _context(data, start, 0)
    note = "The model did not choose this token: a template, padding or an option put it there."
    whole = explain(handle, data[low:high].decode(), specials)
    return replace(whole, reasons=[], note=whole.note or note)


def _context(data: bytes, start: int, reach: int) -> tuple[int, int]:
    """The line around a byte, up to a few words each way; or so many bytes each way."""
    low, high = max(0, start - (reach or 60)), min(len(data), start + (reach or 80))
    if not reach:
        low = data.rfind(b"\n", low, start) + 1 or (low and max(data.find(b" ", low, start), low))
        word_end = data.rfind(b" ", start + 40, high) if high < len(data) else -1
        high = next(at for at in (data.find(b"\n", start + 1, high), word_end, high) if at >= 0)
    while low < len(data) and data[low] & 0xC0 == 0x80:
        low -= 1
    while high < len(data) and data[high] & 0xC0 == 0x80:
        high += 1
    return low, high


def _explain(backend: Backend, text: str, specials: bool) -> Explanation:
    definition, stages = backend.definition, backend.pre_tokenize(text)
    if definition is None or stages is None:
        return Explanation(text, {}, note=_OPAQUE)
    model = model_of(backend)
    stored = {
        id: backend.piece_or_placeholder(id).spelling for word in stages.words for id in word.ids
    }
    spans = backend.encode_with_spans(text, specials)
    from_text = ~(spans.inserted & spans.where(lambda piece: piece.kind is PieceKind.SPECIAL))
    return Explanation(
        text,
        {str(s): [step["type"] for step in definition.steps_of(s)] for s in [*Stage][:6]},
        [word.data.decode(errors="replace") for word in stages.words if word.added],
        _rewrites(text, stages.normalized),
        [word.spelled for word in stages.words],
        [stored[id] for word in stages.words for id in word.ids],
        [spans.pieces[row].spelling for row in spans.index.tolist()],
        backend.decode(spans.ids[from_text].tolist(), keep_specials=True),
        [r for word in stages.words for r in reasons(model, word, [stored[id] for id in word.ids])],
    )


@lru_cache(maxsize=4)
def model_of(backend: Backend) -> Model:
    assert backend.definition
    return Model(backend.definition)


def _rewrites(text: str, normalized: str) -> list[Rewrite]:
    parts, at, shift = [], 0, 0
    for start, end, count in edits_between(text, normalized):
        parts.append(Rewrite(text[at:start], text[at:start]))
        parts.append(Rewrite(text[start:end], normalized[start + shift : start + shift + count]))
        at, shift = end, shift + count - (end - start)
    return [part for part in [*parts, Rewrite(text[at:], text[at:])] if any(part)]


def _reason_dict(reason: Reason) -> dict[str, Any]:
    fields: dict[str, Any] = {"word": reason.word, "pieces": reason.pieces, "why": reason.sentence}
    match reason.detail:
        case Merging() as merging:
            fields["merges"] = [
                {"left": n.parts[0].piece, "right": n.parts[1].piece, merging.measure: n.priority}
                for n in merging.steps
            ]
        case Choices(segmentations):
            fields["segmentations"] = [
                {"pieces": own.parts, "scores": own.scores, "score": own.score}
                for own in segmentations
            ]
        case Matching(steps):
            fields["matches"] = [step._asdict() for step in steps]
    return fields
