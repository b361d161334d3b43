"""Count a long text that cannot be cut, in parts that overlap.

Take three stretches of text, A, B and C. If the ids of A + B and those of B + C agree on the middle
of B, then A + B + C has the first ids up to there and the second from there. So its count is the
sum of those two, less that of B. This holds whatever a tokenizer does at a text's ends, provided
that nothing outside B changes the tokens on B's other side.

The known steps look that far only along one run of characters: white space before a line end or an
`lstrip` token, capitals before a small letter, and combining marks. Such ends are tried too.
"""

import unicodedata
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tokviz.formats.corpus_encoding.cuts import cuts_of
from tokviz.formats.ranks.normal_form import NoNormalFormError, checked_pattern
from tokviz.formats.raw_bytes import RawBytes
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.model.backend import Backend
from tokviz.model.text import Ints, shared_length
from tokviz.runtime import limits

OVERLAP = 2000
"""The characters of B."""
AHEAD = 20_000
"""The characters of C that are tried after B."""

_SHIFTS = 130
"""In a run such as "1111", B must start where a token does. So many starts are tried."""
_FEWEST_SHARED = 4
"""The tokens on which the parts must agree, besides that those are half of B's."""
_IN_NO_RUN = ("Ll", "Lo", "N", "P", "S")
"""The Unicode categories that end each of those runs."""
_RUN_ENDS = ["\n", "a", "\u0301", "\u0334"]


class Overlap(NamedTuple):
    start: int
    tokens: int
    """Where B starts, and its own count."""


def find_overlap(backend: Backend, before: str, ids: Ints, after: str) -> Overlap | None:
    """Find a B at the end of `before`, which has these ids. `after` is the start of C."""
    ends, last = _possible_ends(backend, after), max(len(before) - OVERLAP, 0)
    encode = partial(backend.encode, specials=False)
    unsettled = max((_unshared(ids, encode(before + end)) for end in ends), default=0)
    for start in range(last, max(last - _SHIFTS, 0), -1):
        own = encode(before[start:])
        # Of B's own tokens, A changes the first few. C may change so many of the last.
        most = len(own) - _unshared(own[::-1], ids[::-1]) - max(len(own) // 2, _FEWEST_SHARED)
        if unsettled <= most and _unshared(own, encode(before[start:] + after)) <= most:
            return Overlap(start, len(own))
    return None


def _possible_ends(backend: Backend, after: str) -> list[str]:
    """Return how a text may go on, if `after` starts with one long run. Otherwise nothing."""
    run = after[: len(after) // 2]  # A token that starts in it is whole in `after`.
    if any(unicodedata.category(c).startswith(_IN_NO_RUN) for c in {*run} - {"▁"}):
        return []
    added = backend.definition.added if backend.definition else {}
    stripping = {
        token.get("normalized"): text for text, token in added.items() if token.get("lstrip")
    }
    return [after, *(run + end for end in [*_RUN_ENDS, *stripping.values()])]


def _unshared(ids: Ints, others: Ints) -> int:
    """Return how many of the ids follow the start that they share with the others."""
    return len(ids) - shared_length(ids, others)


def bytes_to_encode_whole(backend: Backend) -> int:
    """Return 0 if overlaps give this tokenizer's exact count, or else how much it can take at once.

    An unknown regex or program can look any distance, and Unigram's best path is the whole word's.
    """
    if backend.info.algorithm.startswith("Unigram"):
        is_sentencepiece = isinstance(backend, SentencePieceModel)
        return limits.SENTENCEPIECE_BYTES if is_sentencepiece else limits.TEXT_BYTES
    is_known = isinstance(backend, RawBytes) or cuts_of(backend) or _has_known_ranks(backend)
    return 0 if is_known else limits.TEXT_BYTES


def _has_known_ranks(backend: Backend) -> bool:
    definition = backend.definition
    with suppress(NoNormalFormError):
        if definition and definition.model_rules.merges_by_rank and not definition.opaque:
            return bool(checked_pattern(definition))
    return False
