"""Probes built from a change itself, and from the vocabulary."""

import random
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, product
from typing import TypeVar
from unicodedata import normalize

from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.probes import general
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece

T = TypeVar("T")

_MOST_FOCUS = 300
_MOST_JOINS = 60_000
_MOST_RUN = 5000
_SIDES = ["", " ", "q", "x", "0", ".", "\n", "中", "Z", "(", "a ", "zq"]
# What can stand before a continuation byte, and after an unfinished character.
_LEADS = [b"\xc3", b"\xd0", b"\xc2", b"\xe4", b"\xe0", b"\xe4\xb8", b"\xe2\x80", b"\xe0\xa4"]
_LEADS += [b"\xf0", b"\xf0\x9f", b"\xf0\xa0", b"\xf0\x9f\x98", b"\xf1"]
_TRAILS = [bytes([byte]) * n for n in (1, 2, 3) for byte in (0xA1, 0x80, 0x90, 0xBF)]


class Surfaces:
    """The text of the pieces of two tokenizers."""

    def __init__(self, backends: Sequence[Backend]) -> None:
        self._backends = backends

    def of(self, spellings: Iterable[str]) -> list[bytes]:
        found = []
        for spelling in spellings:
            for backend in self._backends:
                if (id := backend.find(spelling)) is not None and (piece := backend.piece(id)):
                    found.append(piece.surface or spelling.encode())
                    break
        return found

    @cached_property
    def pieces(self) -> list[Piece]:
        """Those of the first tokenizer, and those that only another has."""
        first, *others = self._backends
        pieces = [*first.pieces]
        same = {piece.spelling for piece in pieces}
        for other in others:
            own = other.definition
            if own is None or not same.issuperset([*own.ids, *own.added]):
                pieces += [piece for piece in other.pieces if piece.spelling not in same]
        return pieces

    @cached_property
    def all(self) -> list[bytes]:
        return [*dict.fromkeys(piece.surface for piece in self.pieces if piece.surface)]

    @cached_property
    def texts(self) -> list[str]:
        return [text for data in self.all for text in texts_containing(data)[:1]]

    @cached_property
    def index(self) -> "_Overlaps":
        return _Overlaps(self.all)


class _Overlaps:
    def __init__(self, surfaces: Iterable[bytes]) -> None:
        self._forward = sorted(surfaces)
        self._backward = sorted(surface[::-1] for surface in self._forward)

    def joins(self, data: bytes, most: int) -> Iterator[bytes]:
        """`data`, with a piece that overlaps one of its ends laid over that end."""
        for cut in range(len(data)):
            for other in _starting(self._forward, data[cut:], most):
                yield data[:cut] + other
            for other in _starting(self._backward, data[: len(data) - cut][::-1], most):
                yield other[::-1] + data[len(data) - cut :]


def nearby(change: Change, surfaces: Surfaces) -> list[str]:
    """What the change names, alone and in a few contexts."""
    texts = [text for token in _spread(change.added, 40) for text in general.around(token)]
    texts += change.added
    cores = [text for data in _focus(change, surfaces) for text in texts_containing(data)]
    for literal in change.literals:
        cores += [literal, *_instances(literal)]
    cores += [
        unit * (n + more)
        for n in change.lengths
        if n < _MOST_RUN
        for unit in "a1"
        for more in (0, 1)
    ]
    sides = _SIDES if len(cores) < 100 else _SIDES[:3]
    return texts + [a + core + b for a, b in product(sides, sides) for core in dict.fromkeys(cores)]


def competitions(change: Change, surfaces: Surfaces) -> Iterator[list[str]]:
    """A rank or a score shows only where its piece competes with another for the same text."""
    focus = _focus(change, surfaces)
    if not focus:
        return
    rivals = [*dict.fromkeys([*surfaces.of(_spread(change.rivals, 20_000)), *focus])]
    yield _in_contexts(_Overlaps(rivals), focus, 4)
    # An added token can hide a piece from all but text that the normalizer turns into it.
    yield [form for text in _texts(focus, 2) for form in (normalize("NFD", text), text.upper())]
    cores = focus[:8] + rivals * (len(rivals) < 8)
    holders = sorted((s for s in surfaces.all if any(core in s for core in cores)), key=len)
    yield _texts(_spread(holders, _MOST_JOINS // 4), 4)
    yield _in_contexts(surfaces.index, focus, 2)
    yield _in_contexts(_Overlaps(rivals), holders[:2000], 2)
    yield _in_contexts(surfaces.index, holders[:200], 1)
    short = sorted(surfaces.all, key=len)[: _MOST_JOINS // 4 // len(cores)]
    yield _texts((j for core in cores for other in short for j in (core + other, other + core)), 2)
    choose = random.Random(0).choice
    near = [j for core in cores for j in islice(surfaces.index.joins(core, 200), 2000)] or cores
    chains = (
        choose([b"", *islice(surfaces.index.joins(choose(near), 3), 30)])
        + choose([b"", choose(short)])
        for _ in range(3000)
    )
    yield _texts(
        [*chains, *(choose(short) + choose(near) + choose(short) for _ in range(20_000))], 1
    )


def texts_containing(data: bytes) -> list[str]:
    """Texts that hold these bytes: several, if they start or end inside a character."""
    try:
        return [data.decode()]
    except UnicodeDecodeError:
        texts = []
    leads = _LEADS if data[0] & 0xC0 == 0x80 else [b""]
    for lead, trail in product(leads, [b"", *_TRAILS]):
        text = (lead + data + trail).decode(errors="replace")
        if "\ufffd" not in text:
            texts.append(text)
    return texts


def _focus(change: Change, surfaces: Surfaces) -> list[bytes]:
    return [data for data in surfaces.of(_spread(change.focus, _MOST_FOCUS)) if data]


def _in_contexts(index: _Overlaps, cores: Sequence[bytes], contexts: int) -> list[str]:
    share = _MOST_JOINS // contexts // max(len(cores), 1) + 1
    joins = (islice(index.joins(core, share // len(core) + 8), 2 * share) for core in cores)
    return _texts((join for some in joins for join in some), contexts)


def _texts(cores: Iterable[bytes], contexts: int) -> list[str]:
    """A letter before or after keeps a prefix space or a word's end from joining the piece."""
    texts = [text for core in dict.fromkeys(cores) if core for text in texts_containing(core)[:3]]
    sides = [("", ""), ("中", ""), ("q", ""), ("", "q")][:contexts]
    return [before + text + after for before, after in sides for text in texts]


def _starting(ordered: list[bytes], prefix: bytes, most: int) -> list[bytes]:
    first = bisect_left(ordered, prefix)
    last = bisect_left(ordered, prefix + b"\xff", first)
    return ordered[first : last : (last - first) // most + 1]


def _spread(items: Sequence[T], most: int) -> Sequence[T]:
    return items[:: len(items) // most + 1]


def _instances(pattern: str) -> list[str]:
    """Rough matches of a regex's alternatives: its literal text, and repeats of what it counts."""
    plain = re.sub(r"\\[pPx]\{[^}]*\}|\\[A-Za-z]|\(\?[a-z<]*[:=!]|\{[0-9,]*\}", "", pattern)
    words = [re.sub(r"\\(.)|[][()?*+^$]", r"\1", part) for part in plain.split("|")]
    counts = {int(count) + 1 for count in re.findall(r"(?<=[{,])[0-9]{1,3}(?=[,}])", pattern)}
    runs = [unit * count for count in sorted(counts) for unit in "a0 .\n"]
    return [*filter(None, words), *sorted(set(plain)), *runs]
