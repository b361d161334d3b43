"""Write a snapshot of a tokenizer, on a corpus or on built-in probes."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tokviz.analysis.diff.folder.folders import ModelFolder
from tokviz.analysis.diff.probes import general
from tokviz.analysis.diff.probes.surfaces import PieceSurfaces
from tokviz.analysis.diff.snapshots import file, fingerprint, recorded_folder
from tokviz.corpus.batch import Batch, Document, batched
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import TokenizerHandle, file_view
from tokviz.loading.isolation import run_isolated
from tokviz.model.piece import PieceKind
from tokviz.runtime import workers
from tokviz.runtime.errors import native_errors
from tokviz.runtime.outputs import Output

_PIECES_PER_LINE = 16
_TOKENS_IN_CONTEXT = 40
_LONG_TEXT_WORDS = 600


class RoundTrip(NamedTuple):
    """What a snapshot records of a text: its ids, and what `decode` makes of them."""

    ids: list[int]
    decoded: str


def record(handle: TokenizerHandle, corpus: Corpus | None, out: Output) -> int:
    """Write the snapshot to `out`, and return its number of texts. A failure leaves `out` alone."""
    job = partial(_head_and_probes, handle, with_probes=corpus is None)
    head, probes = run_isolated(job, [handle], workers.LOADING_SIZE, slow=True)
    batches = corpus.batches() if corpus else batched("probes", probes)
    scheduler = corpus.scheduler if corpus else None
    total = 0
    with out.open() as stream:
        stream.write(head)
        for count, lines in map_batches(partial(_text_lines, handle), batches, [handle], scheduler):
            stream.write(lines)
            total += count
        stream.write(file.line(file.footer_row(total)))
    return total


def round_trips(handle: TokenizerHandle, texts: list[str]) -> list[RoundTrip]:
    """Encode and decode each text as users do: with the template, and skipping special tokens."""
    backend = handle.backend
    with native_errors(f"{handle.origin}: the tokenizer failed on a text", "Correct that in it."):
        batch = [ids.tolist() for ids in backend.encode_batch(texts, specials=True).split()]
        return [RoundTrip(ids, backend.decode(ids, keep_specials=False)) for ids in batch]


def _head_and_probes(handle: TokenizerHandle, with_probes: bool) -> tuple[str, list[Document]]:
    """Return the lines that come before the texts, and the built-in probes if they are wanted."""
    rows = [file.header_row(handle.name, handle.info.format)]
    definition = handle.backend.definition
    if definition:
        rows += fingerprint.rows(definition)
    if handle.file_info and (in_file := file_view(handle).backend.definition):
        rows += [{file.IN_FILE: row} for row in fingerprint.rows(in_file)]
    rows += recorded_folder.rows(ModelFolder.of(handle))
    probes = [Document(0, text, group) for group, text in _probes(handle)] if with_probes else []
    return "".join(map(file.line, rows)), probes


def _probes(handle: TokenizerHandle) -> Iterator[tuple[str, str]]:
    """Yield the built-in probes, each after the name of its group."""
    lines = []
    for text in general.everyday():
        lines += text.splitlines(keepends=True) or [""]
    for text in dict.fromkeys([*lines, "a \n b", "\n\n\n", "a\r\nb"]):
        yield "general", text
    yield "general", "a " * _LONG_TEXT_WORDS

    surfaces = PieceSurfaces([handle.backend])
    tokens = [p.spelling for p in surfaces.pieces if p.kind in (PieceKind.SPECIAL, PieceKind.ADDED)]
    for token in tokens[:_TOKENS_IN_CONTEXT]:
        yield "added tokens", f"{token}a{token} b {token}\n{token.upper()} {token.lower()}"
    for text in general.packed(tokens[_TOKENS_IN_CONTEXT:]):
        yield "added tokens", text

    if not handle.spec.is_engine:  # A sweep of the vocabulary might take an engine hours.
        for text in general.packed(surfaces.texts, "\n", _PIECES_PER_LINE):
            yield "vocabulary", text


def _text_lines(handle: TokenizerHandle, batch: Batch) -> tuple[int, str]:
    """Return the number of a batch's texts, and their lines of the snapshot."""
    texts = [*batch.texts]
    groups = [batch.groups] * len(texts) if isinstance(batch.groups, str) else batch.groups
    lines = [
        file.line(file.text_row(text, ids, decoded, group))
        for text, (ids, decoded), group in zip(
            texts, round_trips(handle, texts), groups, strict=True
        )
    ]
    return len(texts), "".join(lines)
