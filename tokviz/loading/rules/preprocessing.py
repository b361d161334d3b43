"""The ways in which users' own code preprocesses a text before it reaches the tokenizer."""

import re
import unicodedata
from functools import partial

from tokviz.offsets.tracing import Rewrite
from tokviz.runtime.errors import TokvizError

_collapse = partial(re.compile(r"\s+").sub, " ")
_blank_punctuation = partial(re.compile(r"[^\w\s]").sub, " ")
_MATCH: list[Rewrite] = [partial(unicodedata.normalize, "NFKC"), str.strip, str.lower, _collapse]

PREPROCESSINGS: dict[str, list[Rewrite]] = {
    "match": _MATCH,
    "match-nopunct": [*_MATCH, _blank_punctuation, _collapse, str.strip],
}


def preprocessing_steps(name: str | None) -> list[Rewrite]:
    """Return the steps of the preprocessing with this name; none for None."""
    if name is None:
        return []
    if name not in PREPROCESSINGS:
        raise TokvizError(f"No preparation {name!r}. There are {', '.join(PREPROCESSINGS)}.")
    return PREPROCESSINGS[name]
