"""Refuse an edited tokenizer that moved an id, or that changed a text which is to be kept."""

from collections.abc import Iterator, Sequence
from functools import partial

from tokviz.analysis.diff.outputs import as_rows
from tokviz.building.editing.result import NewToken
from tokviz.corpus.batch import Batch
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.formats.auto.model_view import model_view
from tokviz.loading.handle import TokenizerHandle, file_view
from tokviz.model.backend import Backend
from tokviz.model.config_files import MODEL_CONFIG, ConfigFiles
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted, quoted


def check_reachable(old: TokenizerHandle, new: TokenizerHandle, tokens: Sequence[str]) -> None:
    """Raise an error unless the text of each added token gives its id."""
    for reader, backend, _ in _readings(new, new):
        for token in tokens:
            with native_errors(f"{old.origin}: it fails on {quoted(token)}"):
                ids = backend.encode(token, specials=False).tolist()
            if _id_of(backend, token) not in ids:
                raise TokvizError(
                    f"{old.origin}: it cannot hold this edit: no text would give {quoted(token)}"
                    f"{reader}. The normalizer or another added token gets to its text first."
                )


def check_ids(
    old: TokenizerHandle, new: TokenizerHandle, tokens: Sequence[NewToken]
) -> list[Notice]:
    """Raise an error unless each old and new token has its id. Return a notice on the model."""
    size = 0
    for reader, before, after in _readings(old, new):
        spellings = (piece.spelling for piece in before.pieces)
        kept = [(spelling, before.find(spelling), after.find(spelling)) for spelling in spellings]
        added = [(token.piece, token.id, _id_of(after, token.piece)) for token in tokens]
        for spelling, id, found in (*kept, *added):
            if found != id:
                fate = "no id" if found is None else f"the id {found}"
                raise TokvizError(
                    f"{old.origin}: it cannot hold this edit: {quoted(spelling)} would have "
                    f"{fate}{reader}, and not {id}. Nothing was written."
                )
        size = max(size, after.pieces[-1].id + 1)
    files = new.backend.config_files
    rows = files.file(MODEL_CONFIG).get("vocab_size") if files else None
    if not tokens:
        return []
    if type(rows) is not int:
        sentence = f"The model needs {size:,} rows of embeddings, and training for the new ones."
        return [Notice("embeddings-needed", sentence)]
    if rows < size:
        sentence = (
            f"{MODEL_CONFIG} now has too few rows: a vocab_size of {rows:,} for {size:,} ids. "
            "Resize the model's embeddings, and train the new rows."
        )
        return [Notice("embeddings-needed", sentence)]
    sentence = (
        f"The {rows:,} rows of {MODEL_CONFIG} hold the new ids, but those rows need training."
    )
    return [Notice("embeddings-untrained", sentence)]


def check_kept(old: TokenizerHandle, new: TokenizerHandle, keep: Corpus) -> Notice:
    """Raise an error at the first document that gets other ids. Else say what was checked."""
    total = sum(map_batches(partial(_check_batch, old, new), keep.batches(), [old, new]))
    compared = f"{counted(total, 'document')} compared, without the template's tokens"
    return Notice("text-kept", f"The text to keep has its old ids: {compared}.")


def _check_batch(old: TokenizerHandle, new: TokenizerHandle, batch: Batch) -> int:
    """Compare a batch by the file and by `AutoTokenizer`, and return its number of documents."""
    for reader, *sides in _readings(old, new):
        before, after = (_encode(side, batch) for side in sides)
        for place, ids in enumerate(after):
            if ids != before[place]:
                raise TokvizError(
                    f"{batch.file}, line {batch.lines[place]}: this text is to be kept, but the "
                    f"edit would change its ids{reader}: {quoted(batch.texts[place])}. Nothing "
                    "was written."
                )
    return len(batch.texts)


def _id_of(backend: Backend, token: str) -> int | None:
    """Find a new token. SentencePiece spells a space in one with its marker."""
    id = backend.find(token)
    return backend.find(token.replace(" ", "▁")) if id is None else id


def _encode(backend: Backend, batch: Batch) -> list[bytes]:
    with native_errors(f"{batch.file}: encoding failed"):
        return as_rows(*backend.encode_batch([*batch.texts], specials=False))


def _readings(old: TokenizerHandle, new: TokenizerHandle) -> Iterator[tuple[str, Backend, Backend]]:
    """Yield the two as their files have them, and as `AutoTokenizer` does if there is a config."""
    if not old.info.tokenizer_class:
        yield "", file_view(old).backend.unlimited, file_view(new).backend.unlimited
    files = old.backend.config_files
    if files and files.describes_a_tokenizer:
        before, after = (
            model_view(file, file.config_files or ConfigFiles())
            for file in (file_view(old).backend, file_view(new).backend)
        )
        yield " in AutoTokenizer", before, after
