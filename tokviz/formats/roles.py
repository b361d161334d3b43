"""Which tokens begin, end and pad a sequence, for formats that do not record it."""

from collections.abc import Sequence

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
    return first_named(specials, CUSTOMARY["bos"]), first_named(specials, CUSTOMARY["eos"])


def first_named(specials: Sequence[Piece], names: Sequence[str]) -> int | None:
    """Return the id of the first of these names that one of the specials has."""
    ids = {piece.spelling: piece.id for piece in specials}
    return next((ids[name] for name in names if name in ids), None)
