"""Tokenizers that have only a config, because their ids are bytes: ByT5 and Perceiver."""

from dataclasses import replace
from functools import cached_property

from tokviz.formats.bare.builder import TemplateTokens, TokenizerJsonBuilder
from tokviz.formats.file_format import FileFormat, TokenizerFile, json_with
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.huggingface.steps import byte_level
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.config_files import CONFIG, ConfigToken
from tokviz.model.definition import Definition
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints
from tokviz.runtime import limits

_CLASSES = ("ByT5Tokenizer", "PerceiverTokenizer")

# The tokens that come before the 256 bytes, and the template.
_FAMILIES: dict[str, tuple[list[str], TemplateTokens]] = {
    "byt5": (["<pad>", "</s>", "<unk>"], ([], ["</s>"])),
    "perceiver": (["[PAD]", "[BOS]", "[EOS]", "[MASK]", "[CLS]", "[SEP]"], (["[CLS]"], ["[SEP]"])),
}


def _open(file: TokenizerFile) -> Backend:
    """Build the vocabulary that the config's class implies: its specials, then the 256 bytes."""
    path, config_files, assume = file.path, file.config_files, file.assume
    named, named_in = config_files.model_type()
    default = (named, f"from {named_in}") if named in _FAMILIES else ("byt5", "the usual one")
    family = assume.choose("family", *default, [*_FAMILIES])
    reserved, template = _FAMILIES[family]
    pieces = [*reserved, *(spell_bytes(bytes([byte])) for byte in range(256))]
    ids = {piece: id for id, piece in enumerate(pieces)}
    builder = TokenizerJsonBuilder(path, ids, config_files, "byte-config")
    flags = dict.fromkeys(["lstrip", "rstrip"], family == "byt5") | {"special": True}
    for piece in reserved:
        builder.add(ConfigToken(piece, CONFIG, flags=flags))
    if family == "byt5":
        extra = config_files.config.get("extra_ids", 125)
        extra = extra if type(extra) is int else 0
        limits.check_vocabulary(str(path), extra, 0)
        for number in range(extra):
            builder.add(ConfigToken(f"<extra_id_{number}>", CONFIG, flags={"special": True}))
    stages = {"pre_tokenizer": [byte_level()], "decoder": [byte_level()]}
    tokenizer_json = builder.tokenizer_json({"type": "BPE", "merges": []}, template, **stages)
    backend = (_ByT5 if family == "byt5" else HuggingFace)(path, tokenizer_json)
    backend.info = replace(backend.info, format="byte-config", algorithm="UTF-8 bytes")
    return backend


class _ByT5(HuggingFace):
    """Adds no EOS to a text that already ends in one, as transformers' class does not."""

    def encode(self, text: str, specials: bool) -> Ints:
        return super().encode(text, specials and not self._has_ended(text))

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        return Backend.encode_batch(self, texts, specials)

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        return super().encode_with_spans(text, specials and not self._has_ended(text))

    @cached_property
    def definition(self) -> Definition:
        inherited = super().definition
        return replace(inherited, other_settings={**inherited.other_settings, "single_eos": True})

    def _has_ended(self, text: str) -> bool:
        return "</s>" in text and super().encode(text, specials=False)[-1] == self.find("</s>")


FORMAT = FileFormat(
    name="config of a byte tokenizer",
    recognizes=json_with(rb'"tokenizer_class"\s*:\s*"(?:ByT5|Perceiver)Tokenizer"'),
    open=_open,
    accepts_json=lambda file: file.json.get("tokenizer_class") in _CLASSES,
    one_per_directory=True,  # config.json can name the class too.
)
