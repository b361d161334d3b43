"""Complete what is known of a tokenizer from its config files: the roles and the chat templates."""

from dataclasses import replace

from tokviz.formats.auto.rebuilding import named_tokens
from tokviz.formats.config_files import config_notices
from tokviz.formats.roles import CUSTOMARY, first_named
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.config_files import ConfigFiles


def with_config(backend: Backend, config_files: ConfigFiles, file_wins: bool) -> TokenizerInfo:
    """Return the backend's info, with the roles and the chat templates of the config files.

    With `file_wins`, the config files fill in only the roles that the tokenizer's file leaves open.
    """
    info = backend.info
    pad = first_named(info.specials, CUSTOMARY["pad"]) if info.pad is None else info.pad
    in_file = dict(info.named_tokens)
    if file_wins or not config_files.describes_a_tokenizer:
        spellings = {piece.id: piece.spelling for piece in info.specials}
        ids = {"bos_token": info.bos, "eos_token": info.eos, "pad_token": pad}
        in_file = in_file or {name: spellings[id] for name, id in ids.items() if id in spellings}
    named = named_tokens(backend, config_files, in_file)

    def choose(role: str, in_file: int | None) -> int | None:
        if file_wins and in_file is not None:
            return in_file
        if config_files.leaves_empty(role):
            return None
        token = named.get(f"{role}_token")
        in_config = backend.find(token) if token else None
        return in_file if in_config is None else in_config

    return replace(
        info,
        bos=choose("bos", info.bos),
        eos=choose("eos", info.eos),
        pad=choose("pad", pad),
        chat_templates=config_files.chat_templates,
        named_tokens=named,
        notices=[*info.notices, *config_notices(config_files)],
    )
