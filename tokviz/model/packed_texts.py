"""Keep many texts in one buffer, which is quick to pickle and to work on with NumPy."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from tokviz.model.text import Ints, Mask, code_points


class PackedTexts(Sequence[str]):
    """
    >>> texts = PackedTexts.split("é\\n\\nb", "\\n")
    >>> [*texts], texts.sizes.tolist(), texts.point_ends.tolist(), texts.ended_by(";")
    (['é', '', 'b'], [2, 0, 1], [1, 2, 4], b'\\xc3\\xa9;;b;')
    """

    def __init__(self, data: bytes, ends: Ints) -> None:
        self.data = data
        """The UTF-8 of each text, and after each the same ASCII character: the separator."""
        self.ends = ends
        """Where in `data` those separators are. A text can hold that character too."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> "PackedTexts":
        if isinstance(texts, PackedTexts):
            return texts
        datas = [*map(str.encode, texts)]
        sizes = np.fromiter(map(len, datas), np.int64, len(datas))
        packed = cls(b"\n".join([*datas, b""]), np.cumsum(sizes + 1) - 1)
        packed.strings = [*texts]
        return packed

    @classmethod
    def split(cls, text: str, separator: str) -> "PackedTexts":
        """Cut a text into lines. The last one need not have its separator."""
        text += "" if text.endswith(separator) else separator
        data = text.encode()
        packed = cls(data, np.flatnonzero(np.frombuffer(data, np.uint8) == ord(separator)))
        packed.text = text
        return packed

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedTexts, (self.data, self.ends)

    def __len__(self) -> int:
        return len(self.ends)

    def __iter__(self) -> Iterator[str]:
        return iter(self.strings)

    @overload
    def __getitem__(self, place: int) -> str: ...
    @overload
    def __getitem__(self, place: slice) -> list[str]: ...
    def __getitem__(self, place: int | slice) -> str | list[str]:
        if isinstance(place, slice):
            return [self[at] for at in range(len(self))[place]]
        end = self.ends[place]
        return self.data[end - self.sizes[place] : end].decode()

    @cached_property
    def sizes(self) -> Ints:
        """How many bytes each text has."""
        return np.diff(self.ends, prepend=-1) - 1

    @cached_property
    def text(self) -> str:
        """`data`, decoded."""
        return self.data.decode()

    @cached_property
    def strings(self) -> list[str]:
        lines = self.text.split(self.text[-1])[:-1] if self else []
        return lines if len(lines) == len(self) else self[:]

    @cached_property
    def points(self) -> Ints:
        """The code points of `text`, in the type that NumPy indexes with."""
        return code_points(self.text).astype(np.intp)

    @cached_property
    def point_ends(self) -> Ints:
        """Where in `points` the separators are."""
        data = np.frombuffer(self.data, np.uint8)
        numbers = np.searchsorted(np.flatnonzero(data == data[-1:]), self.ends)
        return np.flatnonzero(self.points == self.points[-1:])[numbers]

    def ended_by(self, separator: str) -> bytes:
        """Return `data` with another separator."""
        data = np.frombuffer(self.data, np.uint8).copy()
        data[self.ends] = ord(separator)
        return data.tobytes()

    def where(self, is_kept: Mask) -> "PackedTexts":
        """Return the texts that are marked."""
        if is_kept.all():
            return self
        data = np.frombuffer(self.data, np.uint8)[np.repeat(is_kept, self.sizes + 1)]
        return PackedTexts(data.tobytes(), np.cumsum(self.sizes[is_kept] + 1) - 1)

    def having(self, is_marked: Mask) -> Mask:
        """Tell for each text whether one of its `points` is marked."""
        if not len(places := np.flatnonzero(is_marked)):
            return np.zeros(len(self), bool)
        texts = np.searchsorted(self.point_ends, places)
        return np.bincount(texts[self.point_ends[texts] != places], minlength=len(self)) > 0
