"""Count the text and the tokens of one batch of documents. This is the job that workers run."""

import threading
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache

import numpy as np

from tokviz.analysis.scripts import UNSPACED, letter_script
from tokviz.analysis.stats.losses import LossMeter
from tokviz.analysis.stats.totals import (
    KEPT_COSTLIEST,
    KEPT_LENGTHS,
    TOKEN_TRAITS,
    GroupTotals,
    TokenTotals,
    histogram,
)
from tokviz.analysis.stats.word_losses import WordLosses
from tokviz.corpus.batch import Batch
from tokviz.formats.corpus_encoding.by_words import WordEncoder
from tokviz.formats.corpus_encoding.encoder import corpus_encoder
from tokviz.formats.engines.command import Command, with_file
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import EncodedBatch
from tokviz.model.packed_texts import PackedTexts
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.text import Ints, white_space
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.samples import parallel_samples, topic_samples

_ENGINE_CHECK_INTERVAL = 200
"""One document in so many is encoded natively too, to check a faster engine's ids."""
_COSTLIEST_CHARACTERS = 2000

# The script of a batch, and whether it is sample text, are judged from its start.
_SCRIPT_DOCUMENTS = 20
_SCRIPT_CHARACTERS = 100
_SAMPLE_DOCUMENTS = 50
_COMMON_LINE_LENGTH = 20
"""A line up to this long can equal a line of the samples by chance."""

_VERBATIM_PROBE = "Éa\u0301,b ½\x01\t 中"
"""Holds something for each usual normalizer and pre-tokenizer to change."""


def count_batch(
    handles: Sequence[TokenizerHandle], via: str | None, corpus_bytes: int, batch: Batch
) -> dict[str, GroupTotals]:
    """Return the totals of each group in the batch. `via` is the command of a faster engine."""
    groups = {}
    for name, places in batch.by_group().items():
        is_whole_batch = len(places) == len(batch.texts)
        texts = PackedTexts.of(batch.texts if is_whole_batch else [batch.texts[n] for n in places])
        counters = (token_counter(handle, via, corpus_bytes) for handle in handles)
        by_tokenizer = [counter.count(texts) for counter in counters]
        groups[name] = GroupTotals(_count_text(texts), by_tokenizer)
    return groups


def _count_text(texts: PackedTexts) -> Counter[str]:
    """Return the counts of `GroupTotals.text`."""
    beginnings = "".join(text[:_SCRIPT_CHARACTERS] for text in texts[:_SCRIPT_DOCUMENTS])
    scripts = [script for script in map(letter_script, beginnings) if script]
    is_space = white_space(texts.points)
    return Counter(
        documents=len(texts),
        bytes=int(texts.sizes.sum()),
        characters=len(is_space) - len(texts),
        words=int(np.count_nonzero(is_space[1:] > is_space[:-1])),
        letters=len(scripts),
        unspaced_letters=sum(script in UNSPACED for script in scripts),
        sample_lines=sum(map(_is_sample_line, texts[:_SAMPLE_DOCUMENTS])),
    )


def _is_sample_line(text: str) -> bool:
    return len(text) > _COMMON_LINE_LENGTH and text in _sample_lines()


@cache
def _sample_lines() -> set[str]:
    samples = [*parallel_samples().values(), *topic_samples().values()]
    return {line for sample in samples for line in sample.splitlines()}


class _TokenCounter:
    """Counts batches in one tokenizer, and keeps what it learns of its pieces for the next."""

    def __init__(self, handle: TokenizerHandle, via: str | None, corpus_bytes: int) -> None:
        self._handle = handle
        self._backend = handle.backend.unlimited
        self._encoder = corpus_encoder(self._backend, 0 if via else corpus_bytes)
        self._engine = None
        if via is not None:
            self._engine = Command(with_file(via, handle.origin))
        self._lock = threading.Lock()  # A Dask worker has several threads.
        self._known_ids: Ints = np.empty(0, np.int64)
        self._rows: Ints = np.empty((0, len(TOKEN_TRAITS) + 1), np.int64)

    def count(self, texts: PackedTexts) -> TokenTotals:
        """Encode the texts, and count their tokens."""
        with native_errors(f"{self._handle.origin}: the tokenizer failed on a document"):
            encoded = self._encode(texts)
            ids, uses = histogram(encoded.ids)
            table = self._piece_table(ids)
            *trait_counts, piece_bytes = (uses @ table).tolist()
            counts = Counter(dict(zip(TOKEN_TRAITS, trait_counts, strict=True)))
            counts["tokens"] = len(encoded.ids)
            if counts["unknown"] or piece_bytes != texts.sizes.sum() or not self._is_verbatim:
                unknown_ids = ids[table[:, TOKEN_TRAITS.index("unknown")] > 0]
                counts["bytes_lost"] = self._lost_bytes(texts, encoded, unknown_ids)
        lengths = encoded.lengths
        longest = np.argsort(-lengths, kind="stable")[:KEPT_COSTLIEST].tolist()
        costliest = [(int(lengths[at]), texts[at][:_COSTLIEST_CHARACTERS]) for at in longest]
        by_length = Counter(lengths.tolist())
        return TokenTotals(counts, ids, uses, lengths[:KEPT_LENGTHS], costliest, by_length)

    def _piece_table(self, ids: Ints) -> Ints:
        """Return the `_piece_row` of each id."""
        with self._lock:
            if len(new := np.setdiff1d(ids, self._known_ids, assume_unique=True)):
                rows = [_piece_row(self._backend.piece_or_placeholder(id)) for id in new.tolist()]
                places = np.searchsorted(self._known_ids, new)
                self._known_ids = np.insert(self._known_ids, places, new)
                self._rows = np.insert(self._rows, places, rows, axis=0)
            return self._rows[np.searchsorted(self._known_ids, ids)]

    def _encode(self, texts: PackedTexts) -> EncodedBatch:
        if self._engine is None:
            return self._encoder(texts)
        encoded = self._engine.encode(texts.strings, specials=False)
        self._check_engine(texts, encoded)
        return encoded

    def _check_engine(self, texts: PackedTexts, encoded: EncodedBatch) -> None:
        """Raise an error unless the engine gave the native ids for a sample of the texts."""
        ends = np.cumsum(encoded.lengths)
        starts = ends - encoded.lengths
        places = range(0, len(texts), _ENGINE_CHECK_INTERVAL)
        native = self._backend.encode_batch([texts[at] for at in places], specials=False)
        for at, native_ids in zip(places, native.split(), strict=True):
            if not np.array_equal(native_ids, encoded.ids[starts[at] : ends[at]]):
                raise TokvizError(
                    f"{self._handle.origin}: the engine gives other ids for {texts[at][:60]!r}. "
                    "Run without --via, or find the cause with `tokviz diff`."
                )

    def _lost_bytes(self, texts: PackedTexts, encoded: EncodedBatch, unknown_ids: Ints) -> int:
        spec = self._handle.spec
        if spec.is_engine and not spec.vocabulary:
            return 0  # Nothing says what the ids of such an engine stand for.
        has_unknown = encoded.count_of(unknown_ids) > 0
        if self._encoder.fast and self._word_losses:
            return self._word_losses.lost_bytes(texts, has_unknown, unknown_ids)
        return int(self._loss_meter.lost_bytes(texts, has_unknown).sum())

    @cached_property
    def _word_losses(self) -> WordLosses | None:
        encoder, meter = self._encoder.fast, self._loss_meter
        if isinstance(encoder, WordEncoder) and meter.keeps_spaces:
            return WordLosses(self._backend, encoder, meter)
        return None

    @cached_property
    def _loss_meter(self) -> LossMeter:
        return LossMeter(self._backend)

    @cached_property
    def _is_verbatim(self) -> bool:
        """Whether the model gets the text unchanged, so that equal byte counts mean no loss."""
        pre_tokenized = self._backend.pre_tokenize(_VERBATIM_PROBE)
        if pre_tokenized is None:
            return False
        return b"".join(word.data for word in pre_tokenized.words) == _VERBATIM_PROBE.encode()


token_counter = lru_cache(maxsize=16)(_TokenCounter)
"""What a process keeps between batches. It keeps an engine's child alive until it is cleared."""


def _piece_row(piece: Piece) -> tuple[int, ...]:
    """Return whether the piece has each of `TOKEN_TRAITS`, and then the bytes of its text."""
    is_fallback = piece.kind is PieceKind.BYTE_FALLBACK
    without_space = piece.bytes.removeprefix(b" ") or piece.bytes
    is_single_character = len(without_space.decode(errors="ignore")) == 1 and not piece.partial
    return (
        piece.kind is PieceKind.UNKNOWN,
        is_fallback,
        piece.byte_piece and not is_fallback,
        is_single_character,
        len(piece.surface),
    )
