"""ESM's `vocab.txt`, of amino acids or of k-mers of DNA.

From left to right, the longest piece that matches is a token. What lies between two matches is cut
at white space, and each part is one unknown token. So `MKjjA` is `M`, `K`, `<unk>` and `A`.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import groupby

from tokviz.formats.bare.builder import TokenizerJsonBuilder
from tokviz.formats.huggingface import steps
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG, ConfigFiles, ConfigToken

CLASS = "EsmTokenizer"
_CLS = "<cls>"
_BRANCHING_DEPTH = 6
_PYTHONS_SPACES = {
    "type": "Split",
    "pattern": {"Regex": r"[\s\x1c-\x1f]+"},
    "behavior": "Removed",
    "invert": False,
}


def looks_like(pieces: Collection[str]) -> bool:
    """Tell whether the pieces are ESM's special tokens, and otherwise have no small letters."""
    plain = (piece for piece in pieces if not piece.startswith("<"))
    return _CLS in pieces and "<eos>" in pieces and all(p == p.upper() for p in plain)


def open_esm(
    builder: TokenizerJsonBuilder, pieces: Collection[str], config_files: ConfigFiles
) -> Backend:
    """Open the vocabulary as `EsmTokenizer` does. `pieces` are the file's own."""
    first = config_files.roles.get("cls", ConfigToken(_CLS, CONFIG)).content
    last = config_files.roles.get("eos", ConfigToken("<eos>", CONFIG)).content
    builder.add(ConfigToken(first, CONFIG, flags={"special": True}))
    words = [_PYTHONS_SPACES]
    if not config_files.config.get("split_special_tokens"):
        words.append(steps.split(_longest_of(sorted(filter(None, pieces)))))
    after = [last] if last in builder.ids and not config_files.leaves_empty("eos") else []
    model = {"type": "WordLevel", "unk_token": builder.role("unk")}
    backend = builder.open(model, ([first], after), pre_tokenizer=words)
    backend.info = replace(backend.info, bos=builder.ids[first])
    return backend


def _longest_of(pieces: list[str], depth: int = _BRANCHING_DEPTH) -> str:
    """Return a regex for the longest of these sorted pieces. Branches keep it fast for thousands.

    >>> _longest_of(["A", "AC", "AT", "C"])
    'C|A(?:T|C|)'
    """
    if depth == 0:
        return "|".join(map(re.escape, sorted(pieces, key=len, reverse=True)))
    branches = []
    for start, group in groupby(reversed(pieces), key=lambda piece: piece[:1]):
        rests = sorted(piece[1:] for piece in group)
        rest = f"(?:{_longest_of(rests, depth - 1)})" if rests != [""] else ""
        branches.append(re.escape(start) + rest)
    return "|".join(branches)
