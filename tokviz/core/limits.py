"""Sizes past which input is refused. docs/formats.md lists them."""

from tokviz.core.errors import TokvizError

MB = 1_000_000

TEXT_BYTES = 20 * MB
YAML_BYTES = 1 * MB
YAML_DEPTH = 200
TOKENIZER_FILE_BYTES = 200 * MB
VOCABULARY = 2_000_000
PIECE_CHARACTERS = 4096
PADDED_LENGTH = 2_000_000
SIDE_BY_SIDE = 6


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise TokvizError(f"{what} is larger than the limit of {limit // MB} MB.")
