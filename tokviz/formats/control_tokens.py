"""Make a tokenizer fit for a rendered chat or a row of training data."""

from dataclasses import replace
from itertools import chain

from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.ranks.backend import Ranks
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.formats.sentencepiece.wrapped import WrappedSentencePiece, Wrapping
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.config_files import FLAGS
from tokviz.model.definition import Stage


def with_control_tokens(backend: Backend) -> Backend:
    """Return the tokenizer without truncation and padding, and matching control tokens in a text.

    Any other text keeps its ids.
    """
    match backend:
        case HuggingFace() if backend.info.limits_length:
            outline = backend.outline
            kept = [s for s in outline.steps_of(Stage.POST_PROCESSOR) if s["type"] == "Template"]
            steps = {**outline.steps, Stage.POST_PROCESSOR: kept}
            changed: Backend = backend.with_outline(replace(outline, steps=steps))
        case SentencePieceModel():
            changed = _SentencePieceWithControls(backend)
        case Ranks():
            changed = backend.with_matching_specials()
        case _:
            return backend.unlimited
    changed.info = replace(backend.info, limits_length=False)
    changed.config_files = backend.config_files
    return changed


class _SentencePieceWithControls(WrappedSentencePiece):
    """Cuts the control symbols out of a text, and has the model encode what lies between them."""

    def __init__(self, model: SentencePieceModel) -> None:
        flags = dict.fromkeys(FLAGS, False) | {"special": True}
        added = {piece.spelling: flags | {"id": piece.id} for piece in model.info.specials}
        unknown = model.definition.steps[Stage.MODEL][0]["unk_token"]
        super().__init__(model, Wrapping(model.definition.ids, added, unknown, added.keys()))

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        rows = [[*self._parts(text)] for text in texts]
        plain = [part.text for row in rows for part in row if not part.whole]
        encoded = iter(self._model.encode_batch(plain, specials).split())
        ids = [
            [[self._ids[part.text]] if part.whole else next(encoded).tolist() for part in row]
            for row in rows
        ]
        return EncodedBatch.of([[*chain.from_iterable(row)] for row in ids])

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        if keep_specials and any(self._spellings[id] in self._wrapping.added for id in ids):
            return super().decode(ids, keep_specials)
        return self._model.decode(ids, keep_specials)
