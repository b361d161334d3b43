"""Count one batch in each tokenizer. The counts of batches add up."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from heapq import nlargest

import numpy as np

from tokviz.analysis.scripts import UNSPACED, letter_script
from tokviz.analysis.stats.losses import LossMeter
from tokviz.corpus.batch import Batch
from tokviz.formats.engines.command import Command
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import EncodedBatch
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.samples import parallel_samples, topic_samples

KEPT_LINES = 20_000
"""Up to so many documents of a group keep their own counts, for the bootstrap."""

_COSTLIEST = 5
_CHECK_EVERY = 200
_TRAITS = ("unknown", "byte_fallback", "byte_piece", "single_character")


def _none() -> Ints:
    return np.empty(0, np.int64)


@dataclass
class Cell:
    """One tokenizer on one group."""

    counts: Counter[str] = field(default_factory=Counter)
    """Of `tokens`, `bytes_lost`, and the tokens of each trait."""
    ids: Ints = field(default_factory=_none)
    uses: Ints = field(default_factory=_none)
    lengths: Ints = field(default_factory=_none)
    costliest: list[tuple[int, str]] = field(default_factory=list)

    def add(self, other: "Cell") -> None:
        self.counts.update(other.counts)
        self.ids, index = np.unique(np.concatenate([self.ids, other.ids]), return_inverse=True)
        self.uses = np.bincount(index, np.concatenate([self.uses, other.uses])).astype(np.int64)
        self.lengths = np.concatenate(
            [self.lengths, other.lengths[: KEPT_LINES - len(self.lengths)]]
        )
        self.costliest = nlargest(_COSTLIEST, {*self.costliest, *other.costliest})


@dataclass
class Group:
    counts: Counter[str]
    """Of `documents`, `bytes`, `characters` and `words`; and in a sample, of `letters`, of those
    that are `unspaced`, and of documents that are `samples` of tokviz's own."""
    cells: list[Cell]

    def add(self, other: "Group") -> None:
        self.counts.update(other.counts)
        for cell, more in zip(self.cells, other.cells, strict=True):
            cell.add(more)


def count(handles: Sequence[TokenizerHandle], via: str | None, batch: Batch) -> dict[str, Group]:
    groups = {}
    for name, places in batch.by_group().items():
        texts = batch.texts if len(places) == len(batch.texts) else [batch.texts[n] for n in places]
        data = "\n".join(texts).encode()
        counts = _describe(texts, len(data) - len(texts) + 1)
        groups[name] = Group(
            counts, [_meter(own, via).cell(texts, counts["bytes"]) for own in handles]
        )
    return groups


def _describe(texts: list[str], size: int) -> Counter[str]:
    scripts = [*filter(None, map(letter_script, "".join(text[:100] for text in texts[:20])))]
    return Counter(
        documents=len(texts),
        bytes=size,
        characters=sum(map(len, texts)),
        words=sum(map(len, map(str.split, texts))),
        letters=len(scripts),
        unspaced=sum(script in UNSPACED for script in scripts),
        samples=sum(len(text) > 20 and text in _sample_lines() for text in texts[:50]),
    )


class _Meter:
    def __init__(self, handle: TokenizerHandle, via: str | None) -> None:
        self._handle, self._backend = handle, handle.backend.unlimited
        self._engine = (
            None if via is None else Command(via.replace("{}", shlex.quote(handle.origin)))
        )
        self._traits: dict[int, tuple[int, ...]] = {}

    def cell(self, texts: list[str], size: int) -> Cell:
        with native_errors(f"{self._handle.origin}: the tokenizer failed on a document"):
            encoded = self._encode(texts)
            ids, uses = _histogram(encoded.ids)
            for id in set(ids.tolist()).difference(self._traits):
                self._traits[id] = _traits(self._backend.piece_or_placeholder(id))
            traits = np.array([self._traits[id] for id in ids.tolist()], np.int64).reshape(-1, 5)
            *totals, spelled = (uses @ traits).tolist()
            counts = Counter(
                {"tokens": len(encoded.ids), **dict(zip(_TRAITS, totals, strict=True))}
            )
            if counts["unknown"] or spelled != size or not self._is_verbatim:
                counts["bytes_lost"] = self._lost(texts, encoded, ids[traits[:, 0] > 0])
        dearest = np.argsort(-encoded.lengths, kind="stable")[:_COSTLIEST].tolist()
        costliest = [(int(encoded.lengths[n]), texts[n][:2000]) for n in dearest]
        return Cell(counts, ids, uses, encoded.lengths[:KEPT_LINES], costliest)

    def _encode(self, texts: list[str]) -> EncodedBatch:
        if self._engine is None:
            return self._backend.encode_batch(texts, specials=False)
        encoded = self._engine.encode(texts, specials=False)
        sample, ends = texts[::_CHECK_EVERY], np.cumsum(encoded.lengths)
        for number, own in enumerate(self._backend.encode_batch(sample, specials=False).split()):
            at = number * _CHECK_EVERY
            if not np.array_equal(own, encoded.ids[ends[at] - encoded.lengths[at] : ends[at]]):
                raise TokvizError(
                    f"{self._handle.origin}: the engine gives other ids for {texts[at][:60]!r}. "
                    "Run without --via, or find the cause with `tokviz diff`."
                )
        return encoded

    def _lost(self, texts: list[str], encoded: EncodedBatch, unknown: Ints) -> int:
        if self._handle.spec.command and not self._handle.spec.vocabulary:
            return 0
        suspect = np.zeros(len(texts), bool)
        places = np.flatnonzero(np.isin(encoded.ids, unknown))
        suspect[np.searchsorted(np.cumsum(encoded.lengths), places, "right")] = True
        return int(self._losses.lost_bytes(texts, suspect).sum())

    @cached_property
    def _losses(self) -> LossMeter:
        return LossMeter(self._backend)

    @cached_property
    def _is_verbatim(self) -> bool:
        """Whether it adds and rewrites nothing, so that as many bytes as went in mean no loss."""
        probe = "Éa\u0301,b ½\x01\t 中"
        stages = self._backend.pre_tokenize(probe)
        return stages is not None and b"".join(w.data for w in stages.words) == probe.encode()


_meter = lru_cache(maxsize=16)(_Meter)
forget = _meter.cache_clear


def _histogram(ids: Ints) -> tuple[Ints, Ints]:
    if ids.max(initial=0) > 20 * len(ids) + 1000:
        return np.unique(ids, return_counts=True)
    uses = np.bincount(ids)
    return np.flatnonzero(uses), uses[uses > 0]


def _traits(piece: Piece) -> tuple[int, ...]:
    """Those of `_TRAITS`, and the length of its text."""
    fallback = piece.kind is PieceKind.BYTE_FALLBACK
    text = (piece.bytes.removeprefix(b" ") or piece.bytes).decode(errors="ignore")
    single = len(text) == 1 and not piece.partial
    return (
        piece.kind is PieceKind.UNKNOWN,
        fallback,
        piece.byte_piece and not fallback,
        single,
        len(piece.surface),
    )


@cache
def _sample_lines() -> set[str]:
    samples = [*parallel_samples().values(), *topic_samples().values()]
    return {line for sample in samples for line in sample.splitlines()}
