"""Which tokens begin and end a sequence, for formats that do not record it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tokviz.core.errors import TokvizError
from tokviz.core.piece import Piece
from tokviz.formats.json_files import read_object

CONFIG_FILES = ("special_tokens_map.json", "tokenizer_config.json")

_BOS = ("<bos>", "<s>", "[BOS]", "[CLS]", "<|bos|>", "<|begin_of_text|>", "<|startoftext|>")
_EOS = ("<eos>", "</s>", "[EOS]", "[SEP]", "<|eos|>", "<|end_of_text|>")
_BOTH = "<|endoftext|>"


def conventional_roles(specials: Sequence[Piece]) -> tuple[int | None, int | None]:
    """BOS and EOS, among special tokens that have one of the customary names."""
    ids = {piece.spelling: piece.id for piece in specials}
    bos, eos = (next((ids[n] for n in (*names, _BOTH) if n in ids), None) for names in (_BOS, _EOS))
    return bos, eos


def configured_roles(
    directory: Path, find: Callable[[str], int | None]
) -> tuple[dict[str, int], list[str]]:
    """The ids of `bos` and `eos` where the config files in a directory name them, and notices."""
    roles, notices = {}, []
    for path in (directory / name for name in CONFIG_FILES):
        try:
            config = read_object(path) if path.is_file() else {}
        except TokvizError as error:
            notices.append(f"{error} It was ignored.")
            continue
        for role in ("bos", "eos"):
            token = config.get(f"{role}_token")
            spelling = token.get("content") if isinstance(token, dict) else token
            if isinstance(spelling, str) and (id := find(spelling)) is not None:
                roles[role] = id
    return roles, notices
