"""Run a library's model with symbols that the vocabulary lacks, and replace those afterwards.

llama.cpp merges first and looks up later, so it can end up with a symbol that is no token. The
libraries need an id for every symbol. So each missing symbol gets one past the vocabulary's end.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.definition import PreTokenized
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import ByteStatus, TokenSpans, covered, reorder_runs
from tokviz.model.text import Ints
from tokviz.offsets.word_spans import match_word


class MissingSymbols:
    def __init__(
        self, model: Backend, first: int, replacement: Callable[[str], Sequence[Piece]]
    ) -> None:
        """The model's ids from `first` on are missing symbols. `replacement` takes a spelling."""
        self.model, self._first = model, first
        self._replacement = cache(lambda id: replacement(model.piece_or_placeholder(id).spelling))

    def encode(self, texts: list[str]) -> EncodedBatch:
        ids, lengths = encoded = self.model.encode_batch(texts, specials=False)
        if ids.max(initial=-1) < self._first:
            return encoded
        distinct, index = np.unique(ids, return_inverse=True)
        runs = EncodedBatch.of([self._replaced([id]) for id in distinct.tolist()])
        edges = np.append(0, np.cumsum(runs.lengths[index]))[np.append(0, np.cumsum(lengths))]
        return EncodedBatch(runs.ids[reorder_runs(runs.lengths, index)], np.diff(edges))

    def words(self, text: str) -> PreTokenized:
        found = self.model.pre_tokenize(text)
        assert found
        return found._replace(words=[w._replace(ids=self._replaced(w.ids)) for w in found.words])

    def spans(self, text: str) -> TokenSpans:
        spans = self.model.encode_with_spans(text, specials=False)
        if all(piece.id < self._first for piece in spans.pieces):
            return spans
        runs = [self._replacement(p.id) if p.id >= self._first else [p] for p in spans.pieces]
        sizes = np.array([len(run) for run in runs], np.int64)
        counts = sizes[spans.index]
        start, end, status = (
            spans.start.repeat(counts),
            spans.end.repeat(counts),
            spans.status.copy(),
        )
        missing = np.flatnonzero(spans.where(lambda piece: piece.id >= self._first))
        data, firsts = text.encode(), np.cumsum(counts) - counts
        for token in missing[counts[missing] > 0].tolist():
            low, high, run = spans.start[token], spans.end[token], runs[spans.index[token]]
            if run[0].kind is PieceKind.UNKNOWN:
                status[low:high] = ByteStatus.UNKNOWN
            elif status[low:high].any():  # The symbol is not the text's own bytes.
                status[low:high] = ByteStatus.REWRITTEN
            else:
                ranges, status[low:high] = match_word(
                    data[low:high], run, self.model.info.byte_level
                )
                places = slice(firsts[token], firsts[token] + len(run))
                start[places], end[places] = low + np.array(ranges).T
        lost: Ints = missing[counts[missing] == 0]
        is_lost = covered(spans.start[lost], spans.end[lost], len(data))
        status[is_lost & ~covered(start, end, len(data))] = ByteStatus.DROPPED
        pieces = [piece for run in runs for piece in run]
        return TokenSpans(pieces, reorder_runs(sizes, spans.index), start, end, status)

    def _replaced(self, ids: Sequence[int]) -> list[int]:
        runs = ([id] if id < self._first else [p.id for p in self._replacement(id)] for id in ids)
        return [id for run in runs for id in run]
