"""Any open tokenizer as its model gets it through `AutoTokenizer`: the package's entry point."""

from dataclasses import replace

from tokviz.formats.auto import converting, rebuilding
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.ranks.backend import Ranks
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG, ConfigFiles


def model_view(file: Backend, config_files: ConfigFiles) -> Backend:
    """Return what `AutoTokenizer` makes of a tokenizer's file in a folder with these config files.

    That is `file` itself if they change nothing. Otherwise its `in_file` is `file`, except for a
    SentencePiece model, which no loader of the folder runs as it is.
    """
    if isinstance(file, SentencePieceModel):
        return converting.as_its_class_reads(file, config_files)
    view = file
    if config_files.describes_a_tokenizer or CONFIG in config_files.files:
        if isinstance(file, HuggingFace):
            view = rebuilding.rebuild(file, config_files)
        elif isinstance(file, Ranks):
            view = file.with_matching_specials()
    if view is not file:
        built = view.info
        view.in_file = file
        view.info = replace(
            file.info,
            vocab_size=built.vocab_size,
            specials=built.specials,
            byte_fallback=built.byte_fallback,
            byte_level=built.byte_level,
            limits_length=False,
        )
    return view
