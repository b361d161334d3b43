"""Flavor directories: a `meta.json` beside a SentencePiece model or a byte-level BPE.

The flavor is the algorithm (`pa` is parity-aware BPE), and the condition names the training data.
"""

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
from tokviz.runtime.notices import Notice

META_FILE = "meta.json"
MODEL_FILES = {"unigram": "sp.model", "bpe": "tokenizer.json", "pa": "tokenizer.json"}
SPECIALS = ("<unk>", "<bos>", "<eos>", "<pad>")


@dataclass(frozen=True)
class FlavorMeta:
    """What `meta.json` says."""

    flavor: str
    condition: str | None
    model_file: Path

    @property
    def name(self) -> str:
        """Return the tokenizer's name, such as `bpe_starved`."""
        return f"{self.flavor}_{self.condition}" if self.condition else self.flavor


def read_meta(directory: Path) -> FlavorMeta | None:
    """Read a directory's `meta.json`. Return None if it is not a flavor directory."""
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
    return FlavorMeta(flavor, str(condition) if condition else None, model_file)


class Flavor(Backend):
    """Wraps the model's backend: ids 0 to 3 are special whatever its file says, and no template
    adds them.
    """

    def __init__(self, meta: FlavorMeta, inner: Backend) -> None:
        self._meta, self.inner = meta, inner
        self.config_files = inner.config_files
        reserved = [self.piece(id) for id in range(len(SPECIALS))]
        notices = list(inner.info.notices)
        if [piece and piece.spelling for piece in reserved] != list(SPECIALS):
            sentence = (
                f"Ids 0 to 3 of {meta.model_file.name} are not {' '.join(SPECIALS)}. "
                "They count as special all the same, and decoding skips them."
            )
            notices.append(Notice("reserved-ids", sentence))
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
        piece = self.inner.piece(id)
        return None if piece is None else _special_if_reserved(piece)

    def find(self, spelling: str) -> int | None:
        return self.inner.find(spelling)

    def encode(self, text: str, specials: bool) -> Ints:
        return self.inner.encode(text, specials=False)

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        return self.inner.encode_batch(texts, specials=False)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        return self.inner.encode_with_spans(text, specials=False).with_pieces(_special_if_reserved)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return self.inner.decode([id for id in ids if id >= len(SPECIALS)], keep_specials)

    @cached_property
    def pieces(self) -> list[Piece]:
        return [*map(_special_if_reserved, self.inner.pieces)]

    def pre_tokenize(self, text: str) -> PreTokenized | None:
        return self.inner.pre_tokenize(text)

    @cached_property
    def definition(self) -> Definition | None:
        inner = self.inner.definition
        if inner is None:
            return None

        def build(changed: Definition) -> Backend:
            assert inner.build
            return Flavor(self._meta, inner.build(changed))

        post_processor = inner.steps_of(Stage.POST_PROCESSOR)
        without_template = [step for step in post_processor if step["type"] != "Template"]
        return replace(
            inner,
            steps={**inner.steps, Stage.POST_PROCESSOR: without_template},
            other_settings={**inner.other_settings, "flavor": True},
            build=build if inner.build else None,
        )


def _special_if_reserved(piece: Piece) -> Piece:
    reserved = piece.id < len(SPECIALS) and piece.kind is not PieceKind.UNKNOWN
    return piece.as_special() if reserved else piece
