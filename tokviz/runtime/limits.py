"""Sizes past which input is refused. docs/formats.md lists them."""

import os

from tokviz.runtime.errors import TokvizError

MB = 1_000_000

TEXT_BYTES = 20 * MB
"""One text, or one document of a corpus."""
SENTENCEPIECE_BYTES = 100 * MB
"""What `count` gives a Unigram model of that library at once. It needs little memory for a text."""
EXPLAINED_CHARACTERS = 20_000
SURPRISAL_TOKENS = 50_000
CHAT_BYTES = 2 * MB
YAML_BYTES = 1 * MB
YAML_DEPTH = 200
JSON_DEPTH = 100
"""Lists and objects inside each other. Python cannot pickle or copy much deeper ones."""
TOKENIZER_FILE_BYTES = 200 * MB
UPLOAD_BYTES = 1000 * MB
WORKSPACE_FILE_BYTES = 100 * MB
"""The uploads in one workspace. With its text, it must stay a file that the app can open."""
VOCABULARY = 2_000_000
"""The number of ids."""
PIECE_CHARACTERS = 4096
WORD_CHARACTERS = 2000
"""One word for WordPiece, which takes cubic time in its length."""
PADDED_LENGTH = 2_000_000
"""The tokens to which a tokenizer may pad a text."""
GROUPS = 5000
"""The groups of a corpus, such as its languages."""
VERSIONS = 10_000
"""The checkpoints or commits of one history."""
STREAM_ROWS = 50_000
"""The rows of a stream without a length, unless the caller gives a limit."""
SIDE_BY_SIDE = 6
"""The tokenizers that are shown at once."""

TIMEOUT_VARIABLE = "TOKVIZ_TIMEOUT"
ALLOW_MORE_TIME = f"start tokviz with more seconds in the variable {TIMEOUT_VARIABLE}."
_DEFAULT_TIMEOUT = "20"


def check_size(what: str, size: int, limit: int) -> None:
    """Refuse `size` bytes if that is past the limit. `what` is the message's subject."""
    if size > limit:
        raise TokvizError(f"{what} is larger than the limit of {limit // MB} MB.")


def check_vocabulary(origin: str, highest_id: int, longest_piece: int) -> None:
    """Refuse a vocabulary whose highest id or longest piece, in characters, is past its limit."""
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
    """Return how long a tokenizer may take over `size` bytes before it counts as hung."""
    value = os.environ.get(TIMEOUT_VARIABLE) or _DEFAULT_TIMEOUT
    if not value.replace(".", "", 1).isdecimal() or not 0 < float(value) < 1e6:
        raise TokvizError(f"{TIMEOUT_VARIABLE} is {value!r}. Set it to a number of seconds.")
    return float(value) * (1 + size / MB)
