"""Flavor directories: a `meta.json` beside a SentencePiece model or a byte-level BPE."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import Definition, PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import read_object

META_FILE = "meta.json"
MODEL_FILES = {"unigram": "sp.model", "bpe": "tokenizer.json", "pa": "tokenizer.json"}
SPECIALS = ("<unk>", "<bos>", "<eos>", "<pad>")


@dataclass(frozen=True)
class Meta:
    flavor: str
    condition: str | None
    model_file: Path

    @property
    def name(self) -> str:
        return f"{self.flavor}_{self.condition}" if self.condition else self.flavor


def read_meta(directory: Path) -> Meta | None:
    """None if this is not a flavor directory."""
    path = directory / META_FILE
    meta = read_object(path) if path.is_file() else {}
    if "flavor" not in meta:
        return None
    flavor = str(meta["flavor"]).strip().lower()
    if flavor not in MODEL_FILES:
        raise TokvizError(
            f"{path}: the flavor {meta['flavor']!r} is not one of {', '.join(MODEL_FILES)}."
        )
    model_file = directory / MODEL_FILES[flavor]
    if not model_file.is_file():
        raise TokvizError(f"{model_file}: missing, though {META_FILE} says the flavor is {flavor}.")
    condition = meta.get("condition")
    return Meta(flavor, str(condition) if condition else None, model_file)


class Flavor(Backend):
    """Ids 0 to 3 are special whatever the model file says, and no template adds them."""

    def __init__(self, meta: Meta, inner: Backend) -> None:
        self._meta, self._inner = meta, inner
        reserved = [self.piece(id) for id in range(len(SPECIALS))]
        notices = list(inner.info.notices)
        if [piece and piece.spelling for piece in reserved] != list(SPECIALS):
            notices.append(
                f"Ids 0 to 3 of {meta.model_file.name} are not {' '.join(SPECIALS)}. "
                "They count as special all the same, and decoding skips them."
            )
        others = [piece for piece in inner.info.specials if piece.id >= len(SPECIALS)]
        algorithm = inner.info.algorithm
        self.info = replace(
            inner.info,
            algorithm=f"{algorithm}, parity-aware" if meta.flavor == "pa" else algorithm,
            specials=[*filter(None, reserved), *others],
            bos=SPECIALS.index("<bos>"),
            eos=SPECIALS.index("<eos>"),
            pad=SPECIALS.index("<pad>"),
            flavor=meta.flavor,
            condition=meta.condition,
            notices=notices,
        )

    def piece(self, id: int) -> Piece | None:
        piece = self._inner.piece(id)
        return piece and _reserve(piece)

    def find(self, spelling: str) -> int | None:
        return self._inner.find(spelling)

    def encode(self, text: str, specials: bool) -> Ints:
        return self._inner.encode(text, specials=False)

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        return self._inner.encode_batch(texts, specials=False)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        return self._inner.encode_with_spans(text, specials=False).with_pieces(_reserve)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return self._inner.decode([id for id in ids if id >= len(SPECIALS)], keep_specials)

    @cached_property
    def pieces(self) -> list[Piece]:
        return [*map(_reserve, self._inner.pieces)]

    def pre_tokenize(self, text: str) -> PreTokenized | None:
        return self._inner.pre_tokenize(text)

    @cached_property
    def definition(self) -> Definition | None:
        own = self._inner.definition
        if own is None:
            return None
        finishing = [s for s in own.steps_of(Stage.POST_PROCESSOR) if s["type"] != "Template"]
        build = own.build
        return replace(
            own,
            steps={**own.steps, Stage.POST_PROCESSOR: finishing},
            other_settings={**own.other_settings, "flavor": True},
            build=build and (lambda altered: Flavor(self._meta, build(altered))),
        )


def _reserve(piece: Piece) -> Piece:
    reserved = piece.id < len(SPECIALS) and piece.kind is not PieceKind.UNKNOWN
    return piece.as_special() if reserved else piece
