"""Any open tokenizer as its model gets it through `AutoTokenizer`: the package's entry point."""

from dataclasses import replace

from tokviz.formats.auto import converting, rebuilding
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.ranks.backend import Ranks
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.model.backend import Backend
from tokviz.model.config_files import ConfigFiles


def model_view(backend: Backend, config_files: ConfigFiles | None) -> Backend:
    """Return the tokenizer with its class's pipeline and the config's tokens, as far as is known.

    It neither truncates nor pads, and control tokens match in a text, as a rendered chat needs.
    """
    if config_files is None:
        return backend.unlimited
    # Only a tokenizer.json is opened without regard to its config files.
    is_stale = config_files is not backend.config_files and backend.info.format != "huggingface"
    if is_stale and backend.reopen:
        backend = backend.reopen(config_files)
    view: Backend
    match backend:
        case HuggingFace():
            view = rebuilding.rebuild(backend, config_files)
        case SentencePieceModel():
            view = converting.convert(backend, config_files)
        case Ranks():
            view = backend.with_matching_specials()
        case _:
            return backend.unlimited
    info = backend.info
    view.info = replace(view.info, format=info.format, notices=info.notices)
    return view
