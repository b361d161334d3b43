"""Write a snapshot."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tokviz.analysis.diff.changes.settings import config_of
from tokviz.analysis.diff.probes import general
from tokviz.analysis.diff.probes.targeted import Surfaces
from tokviz.analysis.diff.snapshots import file, fingerprint
from tokviz.corpus.batch import Batch, Document, batched
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.piece import PieceKind
from tokviz.runtime import workers
from tokviz.runtime.errors import native_errors
from tokviz.runtime.files import replacing

_PIECES_PER_LINE = 16
_TOKENS_IN_CONTEXT = 40
_LONG_TEXT = 600


def record(handle: TokenizerHandle, corpus: Corpus | None, out: Path) -> int:
    """Returns the number of texts."""
    job = partial(_prepare, handle, with_probes=corpus is None)
    head, probes = run_isolated(job, [handle], workers.LOADING_SIZE, slow=True)
    batches, count = corpus.batches() if corpus else batched("probes", probes), 0
    with replacing(out) as stream:
        stream.write(head)
        for texts, lines in map_batches(
            partial(_lines, handle), batches, [handle], corpus.scheduler if corpus else None
        ):
            stream.write(lines)
            count += texts
        stream.write(file.line(file.footer(count)))
    return count


def results(handle: TokenizerHandle, texts: list[str]) -> list[tuple[list[int], str]]:
    """Each text's ids, and what `decode` makes of them."""
    backend = handle.backend
    with native_errors(f"{handle.origin}: the tokenizer failed on a text", "Correct that in it."):
        batch = [ids.tolist() for ids in backend.encode_batch(texts, specials=True).split()]
        return [(ids, backend.decode(ids, keep_specials=False)) for ids in batch]


def _prepare(handle: TokenizerHandle, with_probes: bool) -> tuple[str, list[Document]]:
    definition = handle.backend.definition
    rows = [file.header(handle.name, handle.info.format)]
    rows += fingerprint.rows(definition) if definition else ()
    rows += ({"config": key, "value": value} for key, value in config_of(handle.info).items())
    probes = [Document(0, text, group) for group, text in _probes(handle)] if with_probes else []
    return "".join(map(file.line, rows)), probes


def _probes(handle: TokenizerHandle) -> Iterator[tuple[str, str]]:
    """An engine gets no sweep of the vocabulary, which might take it hours."""
    lines = (line for text in general.everyday() for line in text.splitlines(keepends=True) or [""])
    yield from (("general", text) for text in dict.fromkeys([*lines, "a \n b", "\n\n\n", "a\r\nb"]))
    yield "general", "a " * _LONG_TEXT
    surfaces = Surfaces([handle.backend])
    tokens = [p.spelling for p in surfaces.pieces if p.kind in (PieceKind.SPECIAL, PieceKind.ADDED)]
    for token in tokens[:_TOKENS_IN_CONTEXT]:
        yield "added tokens", f"{token}a{token} b {token}\n{token.upper()} {token.lower()}"
    yield from (("added tokens", text) for text in general.packed(tokens[_TOKENS_IN_CONTEXT:]))
    if handle.spec.command is None:
        sweep = general.packed(surfaces.texts, "\n", _PIECES_PER_LINE)
        yield from (("vocabulary", text) for text in sweep)


def _lines(handle: TokenizerHandle, batch: Batch) -> tuple[int, str]:
    groups = [batch.groups] * len(batch.texts) if isinstance(batch.groups, str) else batch.groups
    rows = zip(batch.texts, results(handle, batch.texts), groups, strict=True)
    lines = (file.line(file.record(text, *result, group)) for text, result, group in rows)
    return len(batch.texts), "".join(lines)
