"""Count a long text that cannot be cut, in parts that overlap.

If A + B ends with the later tokens of B, and B + C starts with the earlier ones, then the two agree
on the middle of B, and A + B + C has the tokens of the one up to there and of the other from there.
So its count is theirs, less that of B. That holds for a tokenizer that looks no further than B is
long, whatever it does at a text's ends.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tokviz.formats.corpus_encoding.cuts import cuts_of
from tokviz.formats.ranks.normal_form import NoNormalFormError, splitting_pattern
from tokviz.formats.raw_bytes import RawBytes
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.model.backend import Backend
from tokviz.model.text import Ints
from tokviz.runtime import limits

OVERLAP = 2000
AHEAD = 20_000
"""The characters of B, and of C's start."""

_SHIFTS = 130
"""In a run such as "1111", B must start where a token does. So many starts are tried."""
_FEWEST_SHARED = 4


class Overlap(NamedTuple):
    start: int
    tokens: int
    """Where B starts, and its own count."""


def find_overlap(backend: Backend, before: str, ids: Ints, after: str) -> Overlap | None:
    """Find a B at the end of `before`, whose ids are given."""
    last = max(len(before) - OVERLAP, 0)
    for start in range(last, max(last - _SHIFTS, 0), -1):
        own = backend.encode(before[start:], specials=False)
        spare = len(own) - max(len(own) // 2, _FEWEST_SHARED)
        if (spare := spare - _unshared(own[::-1], ids[::-1])) >= 0 and (
            _unshared(own, backend.encode(before[start:] + after, specials=False)) <= spare
        ):
            return Overlap(start, len(own))
    return None


def _unshared(ids: Ints, others: Ints) -> int:
    """Return how many of the ids follow the start that they share with the others."""
    size = min(len(ids), len(others))
    return len(ids) - int(np.append(ids[:size] == others[:size], False).argmin())


def bytes_to_encode_whole(backend: Backend) -> int:
    """Return up to what size a text should not be counted in overlaps: 0 if that is exact.

    It is not for an unknown regex or program, nor for Unigram, whose best path is the whole word's.
    """
    if backend.info.algorithm.startswith("Unigram"):
        is_frugal = isinstance(backend, SentencePieceModel)
        return limits.SENTENCEPIECE_BYTES if is_frugal else limits.TEXT_BYTES
    definition = backend.definition
    with suppress(NoNormalFormError):
        by_rank = definition and definition.model_rules.merges_by_rank and not definition.opaque
        if (
            isinstance(backend, RawBytes)
            or cuts_of(backend)
            or (definition and by_rank and splitting_pattern(definition))
        ):
            return 0
    return limits.TEXT_BYTES
