"""Tell files of training data apart: shards of ids, files of rows, and what goes with them."""

import re
from dataclasses import replace
from pathlib import Path

from tokviz.corpus import shards, streams
from tokviz.corpus.reading import SHARD_SUFFIXES, Corpus
from tokviz.corpus.rows import RowFile, container_of
from tokviz.corpus.shards import Shard
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, open_binary
from tokviz.runtime.wording import listing

_PICKLES = (".pkl", ".pickle", ".pt", ".pth")
_TEXT_SUFFIXES = (".txt", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".arrow")
_COMPANION = re.compile(r"(.*\.ds)\.(index|loss|metadata)", re.IGNORECASE)
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
_LEAST_CONTROL_SHARE = 0.02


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
        corpus.notices.append(f"Not read, since tokviz never unpickles: {listing(pickles)}.")
    return list(dict.fromkeys(files))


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
    row_file = RowFile(
        path, name, "matrix", corpus.text_field, corpus.encoding, corpus.encoding_remedy
    )
    with confined(corpus.roots), open_binary(path) as file:
        is_packed = streams.peek(file).startswith((streams.GZIP, streams.ZSTD))
        with streams.unpacked(file, name) as content:
            head = streams.peek(content)
            streams.refuse_unsupported(name, head)
            if not _is_shard(head, suffix, corpus.encoding):
                return replace(
                    row_file, container=container_of(name, suffix, content, corpus.encoding)
                )
        if is_packed:
            raise TokvizError(f"{name}: a packed shard. Unpack it, so that any row can be read.")
        if (
            head.startswith(shards.NPY)
            and len(shards.npy_shape(name, file, path.stat().st_size)[0]) == 2
        ):
            return row_file
        return shards.open_shard(path, name, dtype, vocabulary)


def _is_shard(head: bytes, suffix: str, encoding: str) -> bool:
    if head.startswith(shards.SIGNATURES):
        return True
    is_binary = len(_CONTROL_BYTE.findall(head)) > _LEAST_CONTROL_SHARE * len(head)
    if suffix in SHARD_SUFFIXES:
        return is_binary or not _JSON_START.match(head)
    is_text = (
        suffix in _TEXT_SUFFIXES or encoding != "utf-8" or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    )
    return is_binary and not is_text and not head.startswith((streams.PARQUET, *streams.ARROW))
