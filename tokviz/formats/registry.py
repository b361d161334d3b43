"""The one list of file formats. To add a format, write its module and give it a line here."""

from importlib import import_module

from tokviz.formats.file_format import FileFormat

# Each module has a `FORMAT`. A file is offered to them from top to bottom, so a format with a sure
# signature comes before one that is known only by its looks. The number is its preference: of the
# tokenizers in one directory, the one with the lowest number is opened.
_MODULES = {
    "gguf.format": 7,
    "sentencepiece.backend": 3,
    "llama2c": 10,
    "minbpe": 10,
    "clip": 10,
    "huggingface.backend": 1,
    "code_points": 1,
    "characters": 1,
    "ranks.tekken": 2,
    "bare.byte_config": 8,
    "bare.vocab_json": 5,
    "bare.merges": 9,
    "rwkv": 10,
    "ranks.rank_file": 4,
    "bare.word_piece": 6,
}

FORMATS: dict[FileFormat, int] = {
    import_module(f"tokviz.formats.{module}").FORMAT: preference
    for module, preference in _MODULES.items()
}
"""Each format with its preference, in the order of recognition."""
