"""Open a shard: a file of token ids end to end. Nothing in one is ever unpickled.

| Layout    | Bytes, little-endian                                                               |
|-----------|------------------------------------------------------------------------------------|
| nanogpt   | bare ids                                                                           |
| llm.c     | 256 int32 (a magic number, a version, the count), then the ids                     |
| megatron  | bare ids in `.bin`; in `.idx` their type, the sequences and the documents          |
| datatrove | bare ids in `.ds`; uint64 document ends in `.ds.index`; a byte an id in `.ds.loss` |
| npy       | NumPy's header, or none, and then the ids                                          |
"""

import re
import struct
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from tokviz.corpus import streams
from tokviz.corpus.widths import likely_width
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.files import may_read, open_binary
from tokviz.runtime.notices import Option

DTYPES = {"uint16": "<u2", "uint32": "<u4", "int32": "<i4", "int64": "<i8"}
NPY = b"\x93NUMPY"

_BY_WIDTH = {2: "<u2", 4: "<u4", 8: "<i8"}
_LLM_C = {struct.pack("<i", 20240520): (1, "<u2"), struct.pack("<i", 20240801): (7, "<u4")}
"""By magic number: the version, and the type of the ids."""
_LLM_C_HEADER = 1024
_MEGATRON = struct.Struct("<9sQBQQ")
_MEGATRON_MAGIC = b"MMIDIDX\0\0"
_MEGATRON_TYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}
_SAMPLES, _SAMPLE_BYTES = 16, 4096
_COPY_AGAIN = "Copy it again, or write it anew."

SIGNATURES = (NPY, _MEGATRON_MAGIC, *_LLM_C)

_SUFFIXES = (".bin", ".idx", ".npy", ".ds")
_TEXT_SUFFIXES = (".txt", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".arrow")
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_LEAST_CONTROL_SHARE = 0.02


@dataclass(frozen=True)
class Shard:
    path: Path
    """The file with the ids."""
    name: str
    layout: str
    dtype: str
    count: int
    offset: int = 0
    starts: Ints | None = field(default=None, compare=False, repr=False)
    """Where each document starts, if an index says so."""
    loss_path: Path | None = None
    likelier_width: int | None = None
    """The bytes that an id seems to have, if not those at which it is read."""

    def ids(self) -> Ints:
        """Map the ids. Only the pages that are used take memory, and only while the array lives."""
        return _mapped(self.path, self.dtype, self.offset, self.count)

    def loss(self) -> Ints | None:
        return _mapped(self.loss_path, "u1", 0, self.count) if self.loss_path else None


def is_shard(head: bytes, suffix: str, encoding: str) -> bool:
    """Tell by a file's first bytes and its suffix whether it holds ids end to end."""
    if head.startswith(SIGNATURES):
        return True
    has_controls = len(_CONTROL_BYTE.findall(head)) > _LEAST_CONTROL_SHARE * len(head)
    is_utf_8 = b"\0" not in head and "\ufffd" not in head.decode(errors="replace")[:-1]
    if suffix in _SUFFIXES:
        return has_controls or not (head and is_utf_8)
    is_other_kind = head.startswith((streams.PARQUET, *streams.ARROW, *streams.UTF_16))
    is_named_as_text = suffix in _TEXT_SUFFIXES or encoding != "utf-8"
    return has_controls and not (is_utf_8 or is_other_kind or is_named_as_text)


def open_shard(path: Path, name: str, dtype: str | None, vocabulary: int) -> Shard:
    """Tell a shard's layout and check its sizes. `dtype` counts for a file that states none."""
    with open_binary(path) as file:
        head, size = file.read(_LLM_C_HEADER), file.seek(0, 2)
        if path.suffix.lower() == ".idx" or head.startswith(_MEGATRON_MAGIC):
            shard = _megatron(path, name)
        elif (index := path.with_suffix(".idx")).is_file():
            shard = _megatron(index, name)
        elif head.startswith(NPY):
            shard = _npy(path, name, file, size)
        elif head[:4] in _LLM_C:
            shard = _llm_c(path, name, head, size)
        elif (index := path.with_name(f"{path.name}.index")).is_file():
            shard = _datatrove(path, name, index, size)
        else:
            return _bare(path, name, size, dtype, vocabulary)
    if not shard.count:
        raise TokvizError(f"{name}: it holds no ids.")
    return _with_likelier_width(shard, vocabulary)


def npy_shape(name: str, file: IO[bytes], size: int) -> tuple[tuple[int, ...], np.dtype]:
    """Read and check the header of a `.npy` file, and stop where its data starts."""
    file.seek(0)
    with native_errors(f"{name}: a damaged .npy header", _COPY_AGAIN):
        formats: Any = np.lib.format  # It has no type annotations.
        major, _ = formats.read_magic(file)
        read = formats.read_array_header_1_0 if major == 1 else formats.read_array_header_2_0
        shape, _, dtype = read(file)
    if dtype.kind not in "iu" or len(shape) not in (1, 2):
        what = "Python objects, which tokviz never unpickles" if dtype.hasobject else dtype.name
        raise TokvizError(
            f"{name}: an array of {what}, of shape {shape}. Save the ids as integers, in one "
            "dimension or as rows."
        )
    if min(shape) < 1:
        raise TokvizError(f"{name}: it holds no ids.")
    count = shape[0] * (shape[1] if len(shape) > 1 else 1)
    _check_count(name, "its header", count, size - file.tell(), dtype.itemsize)
    return shape, dtype


def _bare(path: Path, name: str, size: int, dtype: str | None, vocabulary: int) -> Shard:
    if not size:
        raise TokvizError(f"{name}: the file is empty.")
    likely = likely_width(_sample(path, 0, size), vocabulary)
    if dtype is None and likely is None and size % 4 == 0:
        raise TokvizError(
            f"{name}: it has no header, and its ids could have 16 bits or 32.", Option.DTYPE
        )
    chosen = DTYPES[dtype] if dtype else _BY_WIDTH[likely or 2]
    width = np.dtype(chosen).itemsize
    if size % (likely or width) or size < width:
        raise TokvizError(
            f"{name}: it is cut short: {size:,} bytes are no whole number of ids of "
            f"{likely or width} bytes. {_COPY_AGAIN}"
        )
    layout = {".npy": "npy", ".ds": "datatrove"}.get(path.suffix.lower(), "nanogpt")
    return _with_likelier_width(Shard(path, name, layout, chosen, size // width), vocabulary)


def _npy(path: Path, name: str, file: IO[bytes], size: int) -> Shard:
    shape, dtype = npy_shape(name, file, size)
    return Shard(path, name, "npy", dtype.str, int(np.prod(shape)), file.tell())


def _llm_c(path: Path, name: str, head: bytes, size: int) -> Shard:
    if size < _LLM_C_HEADER:
        raise TokvizError(f"{name}: it is cut short inside its llm.c header. {_COPY_AGAIN}")
    version, dtype = _LLM_C[head[:4]]
    stated_version, count = struct.unpack_from("<iI", head, 4)
    if stated_version != version:
        raise TokvizError(f"{name}: an llm.c header of the unknown version {stated_version}.")
    _check_count(name, "its header", count, size - _LLM_C_HEADER, np.dtype(dtype).itemsize)
    return Shard(path, name, "llm.c", dtype, count, _LLM_C_HEADER)


def _megatron(index: Path, name: str) -> Shard:
    data = index.with_suffix(".bin")
    damaged = f"{name}: the Megatron index {index.name}"
    with open_binary(index) as file:
        head, index_size = file.read(_MEGATRON.size), file.seek(0, 2)
    if len(head) < _MEGATRON.size or not head.startswith(_MEGATRON_MAGIC):
        raise TokvizError(f"{damaged} has no header. {_COPY_AGAIN}")
    _, version, type_code, sequences, documents = _MEGATRON.unpack(head)
    if version != 1 or type_code not in _MEGATRON_TYPES:
        raise TokvizError(f"{damaged} is of an unknown version, or its type is no integer.")
    expected = _MEGATRON.size + 12 * sequences + 8 * documents
    if index_size not in (expected, expected + sequences):  # Some add a mode for each sequence.
        raise TokvizError(
            f"{damaged} has {index_size:,} bytes, but its header needs {expected:,}. {_COPY_AGAIN}"
        )
    if not (data.is_file() and may_read(data)):
        raise TokvizError(f"{name}: its ids are missing. Put {data.name} beside it.")

    dtype = _MEGATRON_TYPES[type_code]
    width, size = np.dtype(dtype).itemsize, data.stat().st_size
    lengths = _mapped(index, "<i4", _MEGATRON.size, sequences)
    pointers = _mapped(index, "<i8", _MEGATRON.size + 4 * sequences, sequences)
    firsts = _mapped(index, "<i8", _MEGATRON.size + 12 * sequences, documents)
    edges = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    if (pointers > size).any() or (firsts > sequences).any():
        raise TokvizError(f"{damaged} points past the data. {_COPY_AGAIN}")
    is_ordered = (lengths >= 0).all() and (firsts[1:] >= firsts[:-1]).all() and not firsts[:1].any()
    if not (is_ordered and documents and np.array_equal(pointers, edges[:-1] * width)):
        raise TokvizError(
            f"{damaged} is damaged: its offsets do not fit its lengths. {_COPY_AGAIN}"
        )
    _check_count(name, index.name, int(edges[-1]), size, width)
    starts = edges[firsts[:-1] if firsts[-1] == sequences else firsts]
    return Shard(data, name, "megatron", dtype, int(edges[-1]), starts=starts)


def _datatrove(path: Path, name: str, index: Path, size: int) -> Shard:
    with open_binary(index) as file:
        data = file.read()
    ends = np.frombuffer(data, "<i8", len(data) // 8)
    if len(data) % 8 or not len(ends) or ends[0] < 0 or (ends[1:] < ends[:-1]).any():
        raise TokvizError(f"{name}: its index {index.name} is damaged. {_COPY_AGAIN}")
    count = int(ends[-1])
    likely = likely_width(_sample(path, 0, size))
    width = 4 if likely == 4 or (likely is None and size > 2 * count) else 2
    _check_count(name, index.name, count, size, width)
    loss = path.with_name(f"{path.name}.loss")
    has_loss = loss.is_file() and may_read(loss)
    if has_loss and loss.stat().st_size != count:
        raise TokvizError(
            f"{name}: {loss.name} has {loss.stat().st_size:,} bytes for {count:,} ids. "
            + _COPY_AGAIN
        )
    shard = Shard(path, name, "datatrove", _BY_WIDTH[width], count)
    starts = np.concatenate([[0], ends[:-1]])
    return replace(shard, starts=starts, loss_path=loss if has_loss else None)


def _check_count(name: str, source: str, count: int, size: int, width: int) -> None:
    if count * width != size:
        fault = "is cut short" if count * width > size else "is too long"
        past = ", and so points past the data" * (count * width > size and source != "its header")
        raise TokvizError(
            f"{name}: it {fault}: {source} counts {count:,} ids of {width} bytes{past}, but there "
            f"are {size:,} bytes of them. {_COPY_AGAIN}"
        )


def _with_likelier_width(shard: Shard, vocabulary: int) -> Shard:
    dtype = np.dtype(shard.dtype)
    if dtype.itemsize == 1 or dtype.byteorder == ">":
        return shard
    likely = likely_width(
        _sample(shard.path, shard.offset, shard.count * dtype.itemsize), vocabulary
    )
    return shard if likely in (None, dtype.itemsize) else replace(shard, likelier_width=likely)


def _sample(path: Path, offset: int, size: int) -> bytes:
    """Return a few stretches from all over the data, each from a multiple of 8 bytes."""
    step = max(size // _SAMPLES // 8 * 8, _SAMPLE_BYTES)
    parts = []
    with open_binary(path) as file:
        for start in range(0, size, step):
            file.seek(offset + start)
            parts.append(file.read(min(_SAMPLE_BYTES, size - start)))
    return b"".join(parts)


def _mapped(path: Path, dtype: str, offset: int, count: int) -> Ints:
    if not count:
        return np.empty(0, dtype)
    with native_errors(f"{path}: it cannot be read, or has changed meanwhile"):
        return np.asarray(np.memmap(path, dtype, "r", offset, (count,)))
