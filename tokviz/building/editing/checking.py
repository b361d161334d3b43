"""Refuse an edited tokenizer that moved an id, or that changed a text which is to be kept."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from tokviz.building.editing.result import NewToken
from tokviz.corpus.batch import Batch
from tokviz.corpus.jobs import map_batches
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees
from tokviz.model.backend import Backend
from tokviz.model.config_files import MODEL_CONFIG
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.wording import counted, quoted


def check_ids(old: TokenizerHandle, new: TokenizerHandle, tokens: Sequence[NewToken]) -> list[str]:
    """Raise an error unless each old and new token has its id. Return a notice on the model."""
    size = 0
    for reader, before, after in _readings(old, new):
        expected = {piece.spelling: before.find(piece.spelling) for piece in before.pieces}
        for spelling, id in expected.items():
            if (found := after.find(spelling)) != id:
                raise _moved(old, reader, spelling, id, found)
        for id, spelling, *_ in tokens:
            # SentencePiece spells a space in a token with its marker.
            found = after.find(spelling) or after.find(spelling.replace(" ", "▁"))
            if found != id:
                raise _moved(old, reader, spelling, id, found)
        size = max(size, after.pieces[-1].id + 1)
    files = new.backend.config_files
    rows = files.file(MODEL_CONFIG).get("vocab_size") if files else None
    if not tokens:
        return []
    needs = "Resize the model's embeddings, and train the new rows."
    if type(rows) is not int:
        return [f"The model needs {size:,} rows of embeddings, and training for the new ones."]
    if rows < size:
        return [
            f"{MODEL_CONFIG} now has too few rows: a vocab_size of {rows:,} for {size:,} ids. {needs}"
        ]
    return [f"The {rows:,} rows of {MODEL_CONFIG} hold the new ids, but those rows need training."]


def check_kept(old: TokenizerHandle, new: TokenizerHandle, keep: Corpus) -> str:
    """Raise an error at the first document that gets other ids. Else say how many were checked."""
    total = sum(map_batches(partial(_check_batch, old, new), keep.batches(), [old, new]))
    return f"The text to keep has its old ids: {counted(total, 'document')} compared."


def _check_batch(old: TokenizerHandle, new: TokenizerHandle, batch: Batch) -> int:
    for reader, *sides in _readings(old, new):
        with native_errors(f"{batch.file}: encoding failed"):
            before, after = (side.encode_batch(batch.texts, specials=False) for side in sides)
        if all(map(np.array_equal, before, after)):
            continue
        for line, text, *ids in zip(
            batch.lines, batch.texts, before.split(), after.split(), strict=True
        ):
            if not np.array_equal(*ids):
                raise TokvizError(
                    f"{batch.file}, line {line}: this text is to be kept, but the edit would "
                    f"change its ids{reader}: {quoted(text)}. Nothing was written."
                )
    return len(batch.texts)


def _readings(old: TokenizerHandle, new: TokenizerHandle) -> Iterator[tuple[str, Backend, Backend]]:
    """Yield the two as their files have them, and as their model gets them if it has a config."""
    files = old.backend.config_files
    if not old.info.tokenizer_class:
        yield "", old.backend.unlimited, new.backend.unlimited
    if files and files.describes_a_tokenizer:
        yield " in AutoTokenizer", as_its_model_sees(old).backend, as_its_model_sees(new).backend


def _moved(
    old: TokenizerHandle, reader: str, token: str, id: int | None, found: int | None
) -> TokvizError:
    fate = "no id" if found is None else f"the id {found}"
    return TokvizError(
        f"{old.origin}: it cannot hold this edit: {quoted(token)} would have {fate}{reader}, and "
        f"not {id}. Nothing was written."
    )
