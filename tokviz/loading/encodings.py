"""Give a `tiktoken.Encoding` the files that the loader reads."""

import json
from typing import Any

from tokviz.formats.ranks.encodings import named_encoding, rank_file
from tokviz.loading.spec import TIKTOKEN, TokenizerSpec
from tokviz.runtime import scratch
from tokviz.runtime.errors import TokvizError

_BY_NAME: dict[str, TokenizerSpec] = {}


def spec_by_name(name: str, offline: bool) -> TokenizerSpec:
    """Return the spec for `tiktoken:NAME`. tiktoken has no offline mode to ask."""
    if name not in _BY_NAME:
        if offline:
            raise TokvizError(f"{TIKTOKEN}{name}: it may have to be downloaded.")
        _BY_NAME[name] = spec_of_encoding(named_encoding(name))
    return _BY_NAME[name]


def spec_of_encoding(encoding: Any) -> TokenizerSpec:
    """Write its ranks to a temporary folder. tiktoken documents these attributes for extending."""
    folder = scratch.new_folder(encoding.name)
    (folder / "tokenizer.tiktoken").write_bytes(rank_file(encoding._mergeable_ranks))
    known = ("pattern", encoding._pat_str), ("specials", json.dumps(encoding._special_tokens))
    return TokenizerSpec(folder, known=known)
