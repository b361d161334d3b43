"""Count the bytes of many texts that a tokenizer drops, or turns into the unknown token.

Only token spans show a loss, and they cost more than ids. So they are computed only for the texts
that can have one: those with an unknown token, with a character that is lost when it is tried by
itself, or with white space that the tokenizer trims.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from tokviz.formats.corpus_encoding.characters import CharacterTable
from tokviz.model.backend import Backend
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.spans import ByteStatus
from tokviz.model.text import Ints, Mask, code_points

_LOST_STATUSES = (ByteStatus.DROPPED, ByteStatus.UNKNOWN)

# What is known of a character. `_SPACE` is white space that is not lost between two letters.
_KEPT, _SPACE, _LOST = 1, 2, 3


class LossMeter:
    """Measures one tokenizer's losses, and remembers which characters it loses."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._character_classes = CharacterTable(self._classify)
        self._at_an_end = CharacterTable(self._try_alone)
        self._trims_spaces = bool(self._measure([" a  a "]).any())

    def lost_bytes(self, texts: Sequence[str], has_unknown: Mask) -> Ints:
        """Return how many bytes each text loses, given which texts have an unknown token."""
        lost = np.zeros(len(texts), np.int64)
        places = np.flatnonzero(has_unknown | self.may_lose(PackedTexts.of(texts)))
        if len(places):
            lost[places] = self._measure([texts[place] for place in places.tolist()])
        return lost

    @property
    def keeps_spaces(self) -> bool:
        """Whether a single space between two letters counts as no loss."""
        return bool(self._classify([" "])[0] == _SPACE)

    def may_lose(self, texts: PackedTexts) -> Mask:
        """Return, for each text, whether it has a character or white space that can be lost."""
        classes = self._character_classes[texts.points]
        at_risk = classes == _LOST
        if self._trims_spaces:  # With a space between the texts, one at a text's end is a run too.
            is_space = classes == _SPACE
            is_space[texts.point_ends] = True
            at_risk |= is_space & (np.roll(is_space, 1) | np.roll(is_space, -1))
        return texts.having(at_risk)

    def _classify(self, characters: list[str]) -> Ints:
        """Try each character alone. Try white space between letters, since alone it is trimmed."""
        is_space = np.array([character.isspace() for character in characters])
        between_letters = self._measure([f"a{character}a" for character in characters])
        lost_between_letters = between_letters > self._measure(["aa"])[0]
        lost_alone = self._measure(characters) > 0
        is_lost = np.where(is_space, lost_between_letters, lost_alone)
        return np.select([is_lost, is_space], [_LOST, _SPACE], default=_KEPT)

    def _try_alone(self, characters: list[str]) -> Ints:
        """Tell which characters are white space to the tokenizer, as U+200E can be, or nothing."""
        is_blank = self._backend.encode_batch(characters, specials=False).lengths == 0
        return np.where(is_blank | [*map(str.isspace, characters)], _SPACE, _KEPT)

    def _measure(self, texts: list[str]) -> Ints:
        """Return how many bytes each text loses, by its token spans."""
        ends = code_points("".join(text[0] + text[-1] if text else "  " for text in texts))
        is_alone = (self._at_an_end[ends] == _SPACE).reshape(-1, 2).any(axis=1)
        lost = np.zeros(len(texts), np.int64)
        for place in np.flatnonzero(is_alone).tolist():  # An end can be trimmed, or swallowed.
            (lost[place],) = self._measure_joined([texts[place]])
        if not is_alone.all():
            lost[~is_alone] = self._measure_joined([*compress(texts, (~is_alone).tolist())])
        return lost

    def _measure_joined(self, texts: list[str]) -> Ints:
        """Encode the texts as one, with a space between them that counts for neither."""
        sizes = np.array([len(text.encode()) for text in texts], np.int64)
        starts = np.cumsum(sizes + 1) - (sizes + 1)
        status = self._backend.encode_with_spans(" ".join(texts), specials=False).status
        lost_before = np.concatenate([[0], np.cumsum(np.isin(status, _LOST_STATUSES))])
        lost: Ints = lost_before[starts + sizes] - lost_before[starts]
        return lost
