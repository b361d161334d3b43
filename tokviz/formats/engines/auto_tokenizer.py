"""`transformers:DIR`: what `AutoTokenizer` makes of a directory."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tokviz.formats.config_files import read_config_files
from tokviz.formats.engines.backend import Engine
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.config_files import DEFAULT_TEMPLATE
from tokviz.model.definition import Definition, PreTokenized
from tokviz.model.piece import Piece, PieceKind
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice

_NO_OWN_CODE = "tokviz never runs a directory's own code; to use that, wrap it in an exec: engine."


def open_auto_tokenizer(directory: Path, open_directly: Callable[[], Backend]) -> Backend:
    """Load a directory with `AutoTokenizer`. `open_directly` loads it without transformers."""
    native, version = _load(directory)
    return from_object(directory, native, open_directly, f"as transformers {version} loads it")


def from_object(
    directory: Path, native: Any, open_directly: Callable[[], Backend], how: str = "as it was given"
) -> Backend:
    """Run a transformers tokenizer whose files are in the directory."""
    with native_errors(f"transformers:{directory}: AutoTokenizer cannot load it", _NO_OWN_CODE):
        vocabulary = _vocabulary(directory, native, open_directly)
    sentence = f"{type(native).__name__}, {how}."
    backend = _AutoTokenizer(native, vocabulary, Notice("transformers-class", sentence))
    backend.config_files = read_config_files(directory)
    return backend


def auto_pipeline(directory: Path) -> tuple[str, Backend | None]:
    """Return the class that `AutoTokenizer` loads, in words, and its pipeline if it builds one."""
    native, version = _load(directory, remedy="")
    name = f"{type(native).__name__} of transformers {version}"
    if not hasattr(native, "backend_tokenizer"):
        return name, None
    with native_errors(f"transformers:{directory}: its tokenizer fails"):
        return name, _pipeline(directory, native)


def _load(directory: Path, remedy: str = _NO_OWN_CODE) -> tuple[Any, str]:
    """Return the transformers object, and the version of transformers."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        import transformers
    except ImportError as error:
        raise TokvizError(
            f"transformers:{directory} needs transformers. Run `pip install transformers`."
        ) from error
    with native_errors(f"transformers:{directory}: AutoTokenizer cannot load it", remedy):
        native = transformers.AutoTokenizer.from_pretrained(
            directory, trust_remote_code=False, local_files_only=True
        )
    if len(native) <= len(native.added_tokens_decoder) + 1:
        raise TokvizError(
            f"transformers:{directory}: AutoTokenizer found no vocabulary. Add the missing files."
        )
    return native, transformers.__version__


class _AutoTokenizer(Engine):
    """Takes its ids, decoding and roles from the transformers object."""

    def __init__(self, native: Any, vocabulary: Backend, notice: Notice) -> None:
        self._native = native
        self._pipeline = vocabulary if hasattr(native, "backend_tokenizer") else None
        added = _added_pieces(native, vocabulary)
        specials = {piece.id: piece for piece in vocabulary.info.specials if piece.id not in added}
        specials |= {id: piece for id, piece in added.items() if piece.kind is not PieceKind.ADDED}
        templates = native.chat_template or {}
        info = replace(
            vocabulary.info,
            format="transformers",
            flags_specials=False,
            vocab_size=len(native),
            specials=[specials[id] for id in sorted(specials)],
            bos=_role_id(native, "bos", "cls"),
            eos=_role_id(native, "eos", "sep"),
            pad=native.pad_token_id,
            chat_templates=templates
            if isinstance(templates, dict)
            else {DEFAULT_TEMPLATE: templates},
            named_tokens=native.special_tokens_map,
            notices=[notice],
            config_conflicts=(),
        )
        super().__init__(info, self._ids, vocabulary, added)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        return str(self._native.decode(ids, skip_special_tokens=not keep_specials))

    def pre_tokenize(self, text: str) -> PreTokenized | None:
        return self._pipeline.pre_tokenize(text) if self._pipeline else None

    @cached_property
    def definition(self) -> Definition | None:
        """Mark the pipeline as opaque: the class's Python code can do more than it shows."""
        definition = self._pipeline.definition if self._pipeline else None
        return None if definition is None else replace(definition, opaque=True)

    def _ids(self, texts: list[str], specials: bool) -> EncodedBatch:
        only_ids = {"return_attention_mask": False, "return_token_type_ids": False}
        batch = self._native(texts, add_special_tokens=specials, **only_ids) if texts else {}
        return EncodedBatch.of(batch.get("input_ids", []))


def _added_pieces(native: Any, vocabulary: Backend) -> dict[int, Piece]:
    """Return the added tokens that the vocabulary lacks or, as can a Python class's, takes for
    ordinary pieces."""
    is_slow = not hasattr(native, "backend_tokenizer")
    specials = set(native.all_special_tokens) if is_slow else set()
    added = {}
    for id, token in native.added_tokens_decoder.items():
        text = token.content
        known = vocabulary.piece(id) if vocabulary.find(text) == id else None
        if known and not (is_slow and known.kind is PieceKind.NORMAL):
            continue
        if is_slow and text == native.unk_token:
            added[id] = Piece(id, text, kind=PieceKind.UNKNOWN)
        elif token.special or text in specials:
            added[id] = Piece(id, text, kind=PieceKind.SPECIAL)
        else:
            added[id] = Piece(id, text, text.encode(), PieceKind.ADDED)
    return added


def _role_id(native: Any, role: str, encoder_role: str) -> int | None:
    """Return the id of BOS or EOS. BERT and its kin call those CLS and SEP."""
    id: int | None = getattr(native, f"{role}_token_id")
    return getattr(native, f"{encoder_role}_token_id") if id is None else id


def _vocabulary(directory: Path, native: Any, open_directly: Callable[[], Backend]) -> Backend:
    """Find a backend that has the pieces for the transformers object's ids.

    That is its own `tokenizers` pipeline if it has one, else the directory's file if that numbers
    the pieces alike, else a plain list of its pieces.
    """
    if hasattr(native, "backend_tokenizer"):
        return _pipeline(directory, native)
    with suppress(TokvizError):
        direct, probe = open_directly(), "A few Words, 12"
        if direct.encode(probe, False).tolist() == native.encode(probe, add_special_tokens=False):
            return direct
    return _piece_list(directory, native.get_vocab())


def _pipeline(directory: Path, native: Any) -> Backend:
    native("")  # A call switches off the stored truncation and padding.
    text = native.backend_tokenizer.to_str()
    return HuggingFace(directory, json.loads(text), text)


def _piece_list(directory: Path, ids: dict[str, int]) -> Backend:
    """Make a backend that only knows the pieces, guessing from them how a space is spelled."""
    model = {"type": "BPE", "vocab": ids, "merges": [], "byte_fallback": "<0x00>" in ids}
    words: dict[str, Any] = {"type": "WhitespaceSplit"}
    if "▁" in ids:
        words = {"type": "Metaspace", "replacement": "▁"}
    elif "Ġ" in ids and "Ċ" in ids:
        words = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    elif any(piece.endswith("</w>") for piece in ids):
        model["end_of_word_suffix"] = "</w>"
    else:
        model["continuing_subword_prefix"] = "##"
    return HuggingFace(directory, {"model": model, "pre_tokenizer": words})
