"""Which tokens begin, end and pad a sequence, for formats that do not record it."""

from collections.abc import Sequence
from dataclasses import replace

from tokviz.formats.config_files import ConfigFiles
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.piece import Piece

_BOS_AND_EOS = "<|endoftext|>"
CUSTOMARY = {
    "bos": (
        "<bos>",
        "<s>",
        "[BOS]",
        "[CLS]",
        "<|bos|>",
        "<|begin_of_text|>",
        "<|startoftext|>",
        _BOS_AND_EOS,
    ),
    "eos": ("<eos>", "</s>", "[EOS]", "[SEP]", "<|eos|>", "<|end_of_text|>", _BOS_AND_EOS),
    "pad": ("<pad>", "[PAD]", "<|pad|>", "<|padding|>"),
    "unk": ("[UNK]", "<unk>"),
    "mask": ("<mask>", "[MASK]"),
}


def conventional_roles(specials: Sequence[Piece]) -> tuple[int | None, int | None]:
    """Return the ids of BOS and EOS, going by the customary names of special tokens."""
    return _first_named(specials, CUSTOMARY["bos"]), _first_named(specials, CUSTOMARY["eos"])


def with_roles(backend: Backend, config_files: ConfigFiles, file_wins: bool) -> TokenizerInfo:
    """Return the backend's info, with the roles and the chat template of the config files.

    With `file_wins`, the config files fill in only the roles that the tokenizer's file leaves open.
    """
    info = backend.info
    configured = {role: backend.find(token.content) for role, token in config_files.roles.items()}

    def choose(role: str, in_file: int | None) -> int | None:
        in_config = configured.get(role)
        first, second = (in_file, in_config) if file_wins else (in_config, in_file)
        return second if first is None else first

    pad = _first_named(info.specials, CUSTOMARY["pad"]) if info.pad is None else info.pad
    return replace(
        info,
        bos=choose("bos", info.bos),
        eos=choose("eos", info.eos),
        pad=choose("pad", pad),
        chat_template=info.chat_template or config_files.chat_template,
        named_tokens={f"{role}_token": token.content for role, token in config_files.roles.items()},
        notices=[*info.notices, *dict.fromkeys(config_files.notices)],
    )


def _first_named(specials: Sequence[Piece], names: Sequence[str]) -> int | None:
    ids = {piece.spelling: piece.id for piece in specials}
    return next((ids[name] for name in names if name in ids), None)
