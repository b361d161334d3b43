"""Tokenizers that have only a config, because their ids are bytes: ByT5 and Perceiver."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.bare.builder import Ends, TokenizerJsonBuilder
from tokviz.formats.config_files import CONFIG, ConfigFiles, ConfigToken
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.huggingface.spelling import spell_bytes
from tokviz.formats.huggingface.steps import byte_level
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import Definition
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints
from tokviz.runtime import limits

# The tokens that come before the 256 bytes, and the template.
_FAMILIES: dict[str, tuple[list[str], Ends]] = {
    "byt5": (["<pad>", "</s>", "<unk>"], ([], ["</s>"])),
    "perceiver": (["[PAD]", "[BOS]", "[EOS]", "[MASK]", "[CLS]", "[SEP]"], (["[CLS]"], ["[SEP]"])),
}


def open_byte_config(path: Path, config_files: ConfigFiles, assume: Assumptions) -> Backend:
    named, file = config_files.family()
    usual = (named, f"from {file}") if named in _FAMILIES else ("byt5", "the usual one")
    family = assume.choose("family", *usual, [*_FAMILIES])
    reserved, ends = _FAMILIES[family]
    pieces = [*reserved, *(spell_bytes(bytes([byte])) for byte in range(256))]
    builder = TokenizerJsonBuilder(
        path, {piece: id for id, piece in enumerate(pieces)}, config_files
    )
    flags = dict.fromkeys(["lstrip", "rstrip"], family == "byt5") | {"special": True}
    for piece in reserved:
        builder.add(ConfigToken(piece, CONFIG, flags=flags))
    if family == "byt5":
        extra = config_files.config.get("extra_ids", 125)
        extra = extra if type(extra) is int else 0
        limits.check_vocabulary(str(path), extra, 0)
        for number in range(extra):
            builder.add(ConfigToken(f"<extra_id_{number}>", CONFIG, flags={"special": True}))
    stages = {"pre_tokenizer": byte_level(), "decoder": byte_level()}
    definition = builder.definition({"type": "BPE", "merges": []}, ends, **stages)
    backend = (_ByT5 if family == "byt5" else HuggingFace)(path, definition)
    backend.info = replace(backend.info, format="byte-config", algorithm="UTF-8 bytes")
    return backend


class _ByT5(HuggingFace):
    """Adds no EOS to a text that ends in one."""

    def encode(self, text: str, specials: bool) -> Ints:
        return super().encode(text, specials and not self._has_ended(text))

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        return Backend.encode_batch(self, texts, specials)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        return super().encode_with_spans(text, specials and not self._has_ended(text))

    @cached_property
    def definition(self) -> Definition:
        own = super().definition
        return replace(own, other_settings={**own.other_settings, "single_eos": True})

    def _has_ended(self, text: str) -> bool:
        return "</s>" in text and super().encode(text, specials=False)[-1] == self.find("</s>")
