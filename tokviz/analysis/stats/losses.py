"""How many bytes of many texts a tokenizer loses.

Placing tokens costs more than encoding, so it is done only for the texts that can have a loss.
"""

import sys

import numpy as np

from tokviz.model.backend import Backend
from tokviz.model.spans import ByteStatus
from tokviz.model.text import Ints, Mask, code_points

_LOST = (ByteStatus.DROPPED, ByteStatus.UNKNOWN)
_UNSEEN, _KEPT, _BLANK, _DROPPED = range(4)


class LossMeter:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._characters = np.zeros(sys.maxunicode + 1, np.uint8)
        self._trims = bool(self._lost([" a  a "]).any())

    def lost_bytes(self, texts: list[str], suspect: Mask) -> Ints:
        """For each text. `suspect` marks those that have an unknown token."""
        lost = np.zeros(len(texts), np.int64)
        places = np.flatnonzero(suspect | self._may_drop(texts))
        if len(places):
            lost[places] = self._lost([texts[place] for place in places.tolist()])
        return lost

    def _may_drop(self, texts: list[str]) -> Mask:
        points = code_points(" ".join(["", *texts, ""]))
        if len(unseen := np.unique(points[self._characters[points] == _UNSEEN])):
            characters = [*map(chr, unseen.tolist())]
            inside, alone = self._lost([f"a{c}a" for c in characters]), self._lost(characters)
            blank = np.array([c.isspace() for c in characters])
            drops = np.where(blank, inside > self._lost(["aa"])[0], alone > 0)
            self._characters[unseen] = np.where(drops, _DROPPED, np.where(blank, _BLANK, _KEPT))
        kinds = self._characters[points]
        risky = kinds == _DROPPED
        if self._trims:
            pairs = (kinds[1:] == _BLANK) & (kinds[:-1] == _BLANK)
            risky[1:] |= pairs
            risky[:-1] |= pairs
        starts = np.cumsum([1, *(len(text) + 1 for text in texts[:-1])])
        found: Mask = np.logical_or.reduceat(risky, starts)
        return found

    def _lost(self, texts: list[str]) -> Ints:
        """In one text, with a space between, which does not count."""
        sizes = np.array([len(text.encode()) for text in texts], np.int64)
        status = self._backend.encode_with_spans(" ".join(texts), specials=False).status
        before = np.concatenate([[0], np.cumsum(np.isin(status, _LOST))])
        starts = np.cumsum(sizes + 1) - sizes - 1
        lost: Ints = before[starts + sizes] - before[starts]
        return lost
