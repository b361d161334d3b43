"""Tell files of training data apart: shards of ids, files of rows, and what goes with them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from tokviz.corpus import shards, streams
from tokviz.corpus.lines import Decoding
from tokviz.corpus.reading import Corpus
from tokviz.corpus.rows import RowFile
from tokviz.corpus.shards import Shard
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, open_binary
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

_PICKLES = (".pkl", ".pickle", ".pt", ".pth")
_COMPANION = re.compile(r"(.*\.ds)\.(index|loss|metadata)", re.IGNORECASE)


def data_files(corpus: Corpus) -> list[Path]:
    """List the files to audit, and each shard once. Megatron's prefix stands for its two files."""

    def completed(path: Path) -> Path:
        index = path.with_name(f"{path.name}.idx") if path.name else path
        return index if not path.exists() and index.is_file() else path

    listed = replace(corpus, paths=[*map(completed, corpus.paths)])
    files, pickles = [], []
    for path in listed.files():
        if path.suffix.lower() in _PICKLES and path not in corpus.paths:
            pickles.append(path.name)
        elif not path.is_file():
            raise TokvizError(f"{path}: not a file. Save the data to one, which can be read twice.")
        else:
            companion = _COMPANION.fullmatch(path.name)
            main = path.with_name(companion[1]) if companion else path
            data = path.with_suffix(".bin") if path.suffix.lower() == ".idx" else main
            files.append(data if data.is_file() else path)
    corpus.notices[:] = listed.notices
    if pickles:
        corpus.notices.append(
            Notice(
                "pickles-skipped", f"Not read, since tokviz never unpickles: {listing(pickles)}."
            )
        )
    return list(dict.fromkeys(files))


def with_companions(files: Iterable[Path]) -> Iterator[Path]:
    """Yield each file, and the names that a shard's index, mask and metadata would have."""
    for file in files:
        yield from (file, file.with_suffix(".idx"))
        yield from (file.with_name(f"{file.name}.{part}") for part in ("index", "loss", "metadata"))


def open_data_file(
    corpus: Corpus, path: Path, dtype: str | None, vocabulary: int
) -> Shard | RowFile:
    """Tell what a file is from its start. `vocabulary` is the number of ids that it may use."""
    name, suffix = corpus.name_of(path), streams.inner_suffix(path)
    if suffix in _PICKLES:
        raise TokvizError(
            f"{name}: a pickle, which tokviz never loads, since it can run code. Save the ids with "
            "numpy.save, or as JSON Lines."
        )
    with confined(corpus.roots), open_binary(path) as file:
        with streams.unpacked(file, name) as content:
            if row_file := corpus.row_file(path, content):
                return row_file
            if content is not file:
                raise TokvizError(
                    f"{name}: a packed shard. Unpack it, so that any row can be read."
                )
        is_npy = streams.peek(file).startswith(shards.NPY)
        if is_npy and len(shards.npy_shape(name, file, path.stat().st_size)[0]) == 2:
            return RowFile(path, Decoding(name), "matrix")
        return shards.open_shard(path, name, dtype, vocabulary)
