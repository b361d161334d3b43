"""The draft's SentencePiece model, while it is being edited."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from tokviz.building import auto_config
from tokviz.building.destination import SENTENCEPIECE_MODEL, TOKENIZER_JSON
from tokviz.building.draft import Draft
from tokviz.building.editing.request import Changes
from tokviz.building.extending import extension
from tokviz.formats import detect, exporting
from tokviz.formats.auto.choosing import GENERIC
from tokviz.formats.auto.model_view import model_view
from tokviz.formats.auto.rebuilding import class_of
from tokviz.formats.detect import FOR_TRANSFORMERS, STAND_INS
from tokviz.formats.exporting import CannotHoldError, TokenizerJson
from tokviz.formats.sentencepiece.proto import ModelType, PieceType, new_model
from tokviz.model.config_files import CONFIG, VERSIONED_FILES
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing, quoted

_SCORE_STEP = 1e-6
"""The relative step between BPE scores, which single precision still tells apart."""


class SentencePieceFile:
    """Edits a SentencePiece model in memory, until `save` writes each copy of its file."""

    def __init__(self, draft: Draft) -> None:
        assert draft.source.file
        self.draft, self.notices = draft, list[Notice]()
        self.name = draft.source.file.name
        data = (draft.folder / self.name).read_bytes()
        files = detect.tokenizer_files(draft.folder)
        self._names = {self.name, *(file.name for file in files if file.read_bytes() == data)}
        self._model = new_model().FromString(data)
        self._ids = {entry.piece: id for id, entry in enumerate(self._model.pieces)}
        self._new_controls: list[str] = []

    def find(self, token: str) -> int | None:
        return self._ids.get(self._spelled(token))

    def prepare_vocabulary(self) -> None:
        """Do nothing: each id is a place in the one list of pieces."""

    def add(self, token: str, special: bool) -> int:
        """Add a control or a user-defined symbol, and return its id."""
        kind = PieceType.CONTROL if special else PieceType.USER_DEFINED
        id = self.find(token)
        if id is None:
            id = self._ids[self._spelled(token)] = len(self._model.pieces)
            self._model.pieces.add(piece=self._spelled(token), score=0, type=kind)
            self._new_controls += [token] if special else []
            return id
        entry = self._model.pieces[id]
        if special and entry.type not in (PieceType.CONTROL, PieceType.UNKNOWN):
            raise CannotHoldError(
                f"{quoted(token)} is a piece of text already, and as a control symbol no text "
                "would give it any more"
            )
        if not special and entry.type in (PieceType.NORMAL, PieceType.UNUSED):
            entry.type = kind
        return id

    def list_as_special(self, token: str) -> None:
        """Do nothing: transformers takes each control symbol for a special token."""

    def set_role(self, role: str, token: str) -> int:
        id = self.add(token, special=True)
        if self._model.pieces[id].type != PieceType.CONTROL:
            raise CannotHoldError("SentencePiece gives a role only to a control symbol")
        setattr(self._model.trainer_spec, f"{role}_piece", self._spelled(token))
        return id

    def extend(
        self, changes: Changes, words: Counter[str], kept: Counter[str]
    ) -> extension.Extension:
        self.save()
        content = exporting.tokenizer_json(self.draft.open(self.name).backend)
        result = extension.extend(content, changes.extend, words, kept, changes.join_marks)
        append_learned(self._model, content, result.pieces)
        return result

    def save(self) -> None:
        for name in self._names:
            self.draft.write_bytes(name, self._model.SerializeToString())

    def configure(self, new_pieces: Sequence[str]) -> Iterator[Notice]:
        """Write the files by which `AutoTokenizer` finds the saved model, and yield notices."""
        draft = self.draft
        if self._new_controls:
            sentence = (
                f"SentencePiece never finds a control symbol in a text, so it gives "
                f"{listing(self._new_controls)} only by id. AutoTokenizer does find them."
            )
            yield Notice("control-symbols", sentence)
        if not draft.config_files().describes_a_tokenizer:
            auto_config.write_first_config(draft, draft.open(self.name).backend)
            sentence = (
                f"The comparison is of {self.name} as SentencePiece reads it. The folder now "
                "has a config too, with which AutoTokenizer also finds control symbols."
            )
            yield Notice("config-written", sentence)
            if not draft.has(SENTENCEPIECE_MODEL):
                draft.write_bytes(SENTENCEPIECE_MODEL, self._model.SerializeToString())
        self._write_stand_in()

    def _write_stand_in(self) -> None:
        """Write the model as a `tokenizer.json` too, which transformers 4.57 needs."""
        draft = self.draft
        model = draft.open(self.name).backend
        if (
            draft.has(TOKENIZER_JSON)
            or class_of(model, draft.config_files()).choice.name != GENERIC
        ):
            return
        view = model_view(model, draft.config_files())
        with suppress(CannotHoldError):
            content = exporting.tokenizer_json(view)
            for name in STAND_INS:
                draft.remove(name)
            draft.write_json(FOR_TRANSFORMERS, content)
            with draft.editing(CONFIG) as config:
                config[VERSIONED_FILES] = [FOR_TRANSFORMERS]

    def _spelled(self, token: str) -> str:
        return token.replace(" ", "▁") if self._model.normalizer_spec.escape_whitespaces else token


def append_learned(model: Any, content: TokenizerJson, pieces: Sequence[extension.Learned]) -> None:
    """Append to a `ModelProto` the pieces that were appended to the same model's content.

    SentencePiece's BPE merges by score, so each scores lower than all before it.
    """
    score = min(entry.score for entry in model.pieces)
    for learned in pieces:
        if model.trainer_spec.model_type == ModelType.UNIGRAM:
            score = content["model"]["vocab"][learned.id][1]
        else:
            score -= max(1, -score * _SCORE_STEP)
        model.pieces.add(piece=learned.piece.spelling, score=score)
