"""Which tokens begin, end and pad a sequence, for formats that do not record it."""

from collections.abc import Sequence
from dataclasses import replace

from tokviz.formats.config_files import ConfigFiles
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.piece import Piece

_BOTH = "<|endoftext|>"
CUSTOMARY = {
    "bos": (
        "<bos>",
        "<s>",
        "[BOS]",
        "[CLS]",
        "<|bos|>",
        "<|begin_of_text|>",
        "<|startoftext|>",
        _BOTH,
    ),
    "eos": ("<eos>", "</s>", "[EOS]", "[SEP]", "<|eos|>", "<|end_of_text|>", _BOTH),
    "pad": ("<pad>", "[PAD]", "<|pad|>", "<|padding|>"),
    "unk": ("[UNK]", "<unk>"),
    "mask": ("<mask>", "[MASK]"),
}


def conventional_roles(specials: Sequence[Piece]) -> tuple[int | None, int | None]:
    """BOS and EOS, among special tokens that have one of the customary names."""
    return _first(specials, CUSTOMARY["bos"]), _first(specials, CUSTOMARY["eos"])


def with_roles(backend: Backend, config_files: ConfigFiles, recorded: bool) -> TokenizerInfo:
    """The card, completed by the config files. Roles `recorded` in the tokenizer's file stay."""
    info = backend.info
    ids = {role: backend.find(token.content) for role, token in config_files.roles.items()}

    def role(name: str, own: int | None) -> int | None:
        order = (own, ids.get(name)) if recorded else (ids.get(name), own)
        return next((id for id in order if id is not None), None)

    return replace(
        info,
        bos=role("bos", info.bos),
        eos=role("eos", info.eos),
        pad=role("pad", _first(info.specials, CUSTOMARY["pad"]) if info.pad is None else info.pad),
        chat_template=info.chat_template or config_files.chat_template,
        named_tokens={f"{role}_token": token.content for role, token in config_files.roles.items()},
        notices=[*info.notices, *dict.fromkeys(config_files.notices)],
    )


def _first(specials: Sequence[Piece], names: Sequence[str]) -> int | None:
    ids = {piece.spelling: piece.id for piece in specials}
    return next((ids[name] for name in names if name in ids), None)
