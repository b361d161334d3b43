"""Sizes past which input is refused. docs/formats.md lists them."""

import os

from tokviz.runtime.errors import TokvizError

MB = 1_000_000

TEXT_BYTES = 20 * MB
EXPLAINED_CHARACTERS = 20_000
SURPRISAL_TOKENS = 50_000
CHAT_BYTES = 2 * MB
YAML_BYTES = 1 * MB
YAML_DEPTH = 200
TOKENIZER_FILE_BYTES = 200 * MB
UPLOAD_BYTES = 1000 * MB
VOCABULARY = 2_000_000
PIECE_CHARACTERS = 4096
WORD_CHARACTERS = 2000
PADDED_LENGTH = 2_000_000
GROUPS = 5000
SIDE_BY_SIDE = 6
TIMEOUT_VARIABLE = "TOKVIZ_TIMEOUT"


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise TokvizError(f"{what} is larger than the limit of {limit // MB} MB.")


def check_vocabulary(origin: str, highest_id: int, longest_piece: int) -> None:
    remedy = "The file is probably damaged: export it again."
    if highest_id >= VOCABULARY:
        raise TokvizError(
            f"{origin}: it has the id {highest_id:,}; the limit is {VOCABULARY:,} ids. {remedy}"
        )
    if longest_piece > PIECE_CHARACTERS:
        raise TokvizError(
            f"{origin}: a piece has {longest_piece:,} characters; the limit is "
            f"{PIECE_CHARACTERS:,}. {remedy}"
        )


def seconds(size: int = 0) -> float:
    """How long a tokenizer may take over so many bytes before it counts as hung."""
    value = os.environ.get(TIMEOUT_VARIABLE) or "20"
    if not value.replace(".", "", 1).isdecimal() or not 0 < float(value) < 1e6:
        raise TokvizError(f"{TIMEOUT_VARIABLE} is {value!r}. Set it to a number of seconds.")
    return float(value) * (1 + size / MB)
