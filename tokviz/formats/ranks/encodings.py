"""Get an encoding from tiktoken by its name, and write ranks as a rank file."""

import base64
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from tokviz.runtime.errors import TokvizError, native_errors


def named_encoding(name: str) -> Any:
    """Return the encoding of this name, or of this model, through tiktoken's download and cache."""
    import tiktoken  # Most runs never need it.

    known, wanted = tiktoken.list_encoding_names(), name.strip().lower()
    if wanted not in known:
        try:
            wanted = tiktoken.encoding_name_for_model(wanted)
        except KeyError:
            close = get_close_matches(wanted, known, n=1)
            step = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known)}."
            raise TokvizError(f"tiktoken:{name}: tiktoken has no such encoding. {step}") from None
    remedy = "Check the connection, or name a folder with its cache in TIKTOKEN_CACHE_DIR."
    with native_errors(f"tiktoken:{name}: tiktoken could not get it", remedy):
        return tiktoken.get_encoding(wanted)


def rank_file(ranks: Mapping[bytes, int]) -> bytes:
    by_rank = sorted(ranks.items(), key=lambda entry: entry[1])
    lines = (b"%s %d\n" % (base64.b64encode(piece) or b"=", rank) for piece, rank in by_rank)
    return b"".join(lines)
