"""Count the tokens of whole texts, such as files, of any size.

A long text is read in chunks that end anywhere. A worker counts what lies between a chunk's first
and last cut, and returns the two ends. Each end is counted together with its neighbour's. A long
stretch without a cut is counted in parts that overlap.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from tokviz.corpus.batch import CHARACTERS
from tokviz.corpus.jobs import map_batches
from tokviz.formats.corpus_encoding.cuts import cuts_of
from tokviz.formats.corpus_encoding.encoder import corpus_encoder, forget_encoders
from tokviz.formats.corpus_encoding.overlaps import (
    AHEAD,
    OVERLAP,
    bytes_to_encode_whole,
    find_overlap,
)
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.backend import Backend
from tokviz.model.text import code_points
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice
from tokviz.runtime.workers import LOADING_SIZE

T = TypeVar("T")

_WORDS_PER_PART = 50
_MOST_ENDS = 500
_SHORT_BYTES = limits.MB
_IN_OVERLAPS = Notice(
    "counted-in-overlaps",
    "The count may be slightly off. The text is too long for this tokenizer to encode at once, so "
    f"it was counted in parts, whose ids agree within the {OVERLAP:,} characters they share.",
)


@dataclass(frozen=True)
class TokenCounts:
    """How many tokens each file has in one tokenizer."""

    tokenizer: str
    files: Sequence[tuple[str, int]]
    notices: Sequence[Notice]

    @property
    def tokens(self) -> int:
        """The sum over the files."""
        return sum(tokens for _, tokens in self.files)

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `tokviz count --json`, but for its version."""
        files = [{"file": file, "tokens": tokens} for file, tokens in self.files]
        return vars(self) | {"files": files, "tokens": self.tokens}


class Source(NamedTuple):
    """One text, which is read only when its turn has come."""

    name: str
    chunks: Iterable[str]
    size: int | None
    """In bytes, if that is known beforehand."""


class _Chunk(NamedTuple):
    text: str

    @property
    def size(self) -> int:
        return len(self.text)


class _Counted(NamedTuple):
    head: str
    """What stands before the first cut, or all of a chunk that has none."""
    tokens: int = 0
    tail: str | None = None
    """What follows the last cut, as it is to be encoded."""


def count_tokens(handle: TokenizerHandle, sources: Iterable[Source]) -> TokenCounts:
    """Count each text whole, without the template's tokens, truncation or padding."""
    files, notices = [], [*handle.info.notices]
    try:
        for source in sources:
            counter = _Counter(handle, source)
            files.append((source.name, counter.count()))
            notices += [_IN_OVERLAPS.about(source.name)] * counter.is_unproven
    finally:
        forget_encoders()
    return TokenCounts(handle.name, files, notices)


class _Counter:
    def __init__(self, handle: TokenizerHandle, source: Source) -> None:
        self._handle, self._source = handle, source
        self._job = _Job(handle, source.name, source.size or limits.TEXT_BYTES)
        self._tokens = 0
        self.is_unproven = False

    def count(self) -> int:
        chunks = iter(self._source.chunks)
        first, ends = [*islice(chunks, 2)], list[str]()
        if len(first) < 2:
            return self._count_whole(["".join(first)])
        for _, stretch in groupby(self._between_cuts(chain(first, chunks)), itemgetter(0)):
            ends.append(self._shortened(map(itemgetter(1), stretch)))
            if sum(map(len, ends)) > CHARACTERS or len(ends) > _MOST_ENDS:
                self._tokens, ends = self._tokens + self._count_whole(ends), []
        return self._tokens + self._count_whole(ends)

    def _between_cuts(self, chunks: Iterable[str]) -> Iterator[tuple[int, str]]:
        """Count the inside of each chunk. Yield the ends, with one number for those that touch."""
        number = 0
        for head, inside, tail in map_batches(
            self._job.inside, map(_Chunk, chunks), [self._handle]
        ):
            yield number, head
            if tail is not None:
                self._tokens, number = self._tokens + inside, number + 1
                yield number, tail

    def _shortened(self, texts: Iterator[str]) -> str:
        """Count the start of a stretch without a cut, if it is long. Return the rest."""
        held, size = [], 0
        for text in texts:
            held.append(text)
            if (size := size + len(text.encode())) > _SHORT_BYTES and size > self._whole_bytes:
                self.is_unproven = self._whole_bytes > 0
                return self._count_in_overlaps(chain(held, texts))
        return "".join(held)

    def _count_in_overlaps(self, texts: Iterable[str]) -> str:
        rest, enough = "", CHARACTERS
        for text in texts:
            size = len((rest := rest + text).encode())
            if len(rest) < enough and size <= limits.TEXT_BYTES:
                continue
            tokens, start = self._run(partial(self._job.up_to_an_overlap, rest), size)
            if not start and size > limits.TEXT_BYTES:
                raise TokvizError(
                    f"{self._source.name}: {self._handle.name} would have to encode over "
                    f"{limits.TEXT_BYTES // limits.MB} MB of it at once, as for one huge word or "
                    "run of white space. Split it, or count it by lines with "
                    "`tokviz stats --corpus`."
                )
            self._tokens, rest = self._tokens + tokens, rest[start:]
            enough = CHARACTERS if start else 4 * len(rest)
        return rest

    @cached_property
    def _whole_bytes(self) -> int:
        return self._run(self._job.bytes_to_encode_whole, LOADING_SIZE)

    def _count_whole(self, texts: list[str]) -> int:
        return self._run(partial(self._job.whole, texts), sum(len(t.encode()) for t in texts))

    def _run(self, job: Callable[[], T], size: int) -> T:
        return run_isolated(job, [self._handle], size, slow=True)


class _Job(NamedTuple):
    """What a worker does."""

    handle: TokenizerHandle
    file: str
    file_bytes: int

    def whole(self, texts: list[str]) -> int:
        with self._backend() as backend:
            return len(backend.encode_batch(texts, specials=False).ids)

    def inside(self, chunk: _Chunk) -> _Counted:
        text = chunk.text
        with self._backend() as backend:
            cuts = cuts_of(backend)
            places = cuts.places(code_points(text), _WORDS_PER_PART).tolist() if cuts else []
            if not (cuts and places):
                return _Counted(text)
            *parts, tail = (cuts.space + text[a + 1 : b] for a, b in pairwise([*places, len(text)]))
            tokens = len(corpus_encoder(backend, self.file_bytes)(parts).ids)
        return _Counted(text[: places[0]], tokens, tail)

    def up_to_an_overlap(self, text: str) -> tuple[int, int]:
        """Return the tokens and the characters before an overlap, or zeros if there is none."""
        before, after = text[:-AHEAD], text[-AHEAD:]
        with self._backend() as backend:
            ids = corpus_encoder(backend, self.file_bytes)([before]).ids
            overlap = find_overlap(backend, before, ids, after)
        return (len(ids) - overlap.tokens, overlap.start) if overlap else (0, 0)

    def bytes_to_encode_whole(self) -> int:
        with self._backend() as backend:
            return bytes_to_encode_whole(backend)

    @contextmanager
    def _backend(self) -> Iterator[Backend]:
        with native_errors(f"{self.handle.origin}: the tokenizer failed on {self.file}"):
            yield self.handle.backend.unlimited
