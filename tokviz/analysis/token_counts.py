"""Count the tokens of whole texts, such as files, of any size.

A long text is read in chunks that end anywhere. A worker counts what lies between a chunk's first
and last cut, and returns the two ends. Each end is counted together with its neighbour's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from tokviz.corpus.batch import CHARACTERS
from tokviz.corpus.jobs import map_batches
from tokviz.formats.corpus_encoding.cuts import cuts_of
from tokviz.formats.corpus_encoding.encoder import corpus_encoder, forget_encoders
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice

_WORDS_PER_PART = 50
_MOST_ENDS = 500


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
    try:
        files = [(source.name, _count_source(handle, source)) for source in sources]
    finally:
        forget_encoders()
    return TokenCounts(handle.name, files, handle.info.notices)


def _count_source(handle: TokenizerHandle, source: Source) -> int:
    def count(texts: list[str]) -> int:
        job = partial(_count, handle, source.name, texts)
        return run_isolated(job, [handle], sum(len(text.encode()) for text in texts), slow=True)

    chunks = iter(source.chunks)
    first = [*islice(chunks, 2)]
    if len(first) < 2:
        return count(["".join(first)])
    job = partial(_count_chunk, handle, source.name, source.size or limits.TEXT_BYTES)
    tokens, ends, uncut, uncut_bytes = 0, [], list[str](), 0
    for head, inside, tail in map_batches(job, map(_Chunk, chain(first, chunks)), [handle]):
        uncut.append(head)
        if (uncut_bytes := uncut_bytes + len(head.encode())) > limits.TEXT_BYTES:
            raise TokvizError(
                f"{source.name}: {handle.name} would have to encode over "
                f"{limits.TEXT_BYTES // limits.MB} MB of it at once, since no space there is known "
                "to end a token. Split it, or count it by lines with `tokviz stats --corpus`."
            )
        if tail is not None:
            ends.append("".join(uncut))
            tokens, uncut, uncut_bytes = tokens + inside, [tail], len(tail.encode())
        if sum(map(len, ends)) > CHARACTERS or len(ends) > _MOST_ENDS:
            tokens, ends = tokens + count(ends), []
    return tokens + count([*ends, "".join(uncut)])


def _count(handle: TokenizerHandle, file: str, texts: list[str], corpus_bytes: int = 0) -> int:
    with native_errors(f"{handle.origin}: the tokenizer failed on {file}"):
        return len(corpus_encoder(handle.backend.unlimited, corpus_bytes)(texts).ids)


def _count_chunk(handle: TokenizerHandle, file: str, file_bytes: int, chunk: _Chunk) -> _Counted:
    text = chunk.text
    with native_errors(f"{handle.origin}: the tokenizer failed on {file}"):
        cuts = cuts_of(handle.backend.unlimited)
        places = cuts.places(text)[::_WORDS_PER_PART].tolist() if cuts else []
    if not (cuts and places):
        return _Counted(text)
    *parts, tail = (cuts.space + text[a + 1 : b] for a, b in pairwise([*places, len(text)]))
    return _Counted(text[: places[0]], _count(handle, file, parts, file_bytes), tail)
