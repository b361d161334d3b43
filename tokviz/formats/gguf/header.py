"""The keys, values and tensor shapes at the start of a GGUF file. The weights are never read."""

import math
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokviz.formats.gguf.short_strings import short_strings
from tokviz.formats.gguf.tensor_types import BLOCKS
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import open_binary

MAGIC = b"GGUF"
PREFIX = "tokenizer.ggml."
CONVERT_AGAIN = "Download or convert the model again."

# A NUL-filled stretch parses as any number of empty values, so the size alone bounds no time.
_MAX_VALUES = 100_000
_MAX_STRINGS = 2 * limits.VOCABULARY
_MAX_DEPTH = 8
_MAX_DIMENSIONS = 4
_ALIGNMENT = 32

_CHUNK = 1 << 20
_WINDOW = 1 << 17
# The strings read singly between two windows, so that each odd one does not cost a window.
_ONE_BY_ONE = 512
_STRING, _ARRAY = 8, 9
_SCALARS = dict(zip([0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12], "BbHhIif?Qqd", strict=True))
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false"}

Scalar = TypeVar("Scalar", str, int, bool)


@dataclass(frozen=True)
class Header:
    """A GGUF file's metadata. In a string, a byte that is not UTF-8 is a lone surrogate."""

    path: Path
    values: dict[str, Any]
    number_types: dict[str, str] = field(default_factory=dict)
    """The stored type, such as `uint32`, of each value that is one number."""
    shapes: dict[str, tuple[int, ...]] | None = field(default_factory=dict)
    """The shape of each tensor, with the number of rows last. None if their list is damaged."""
    whole_size: int = 0
    """The bytes that the file must have, to hold those tensors."""

    def get(self, key: str, default: Scalar) -> Scalar:
        value: Scalar = self.values.get(key, default)
        if type(value) is not type(default):
            raise self.damaged(f"{key} is not {_TYPE_NAMES[type(default)]}")
        return value

    def strings(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        if not isinstance(value, list):
            raise self.damaged(f"{key} is not a list of strings")
        return value

    def numbers(self, key: str, whole: bool) -> NDArray[Any] | None:
        value = self.values.get(key)
        kinds = "iu" if whole else "iuf"
        if value is None or (isinstance(value, np.ndarray) and value.dtype.kind in kinds):
            return value
        raise self.damaged(f"{key} is not a list of {'whole ' if whole else ''}numbers")

    def damaged(self, cause: str) -> TokvizError:
        return TokvizError(f"{self.path}: a damaged GGUF file: {cause}. {CONVERT_AGAIN}")


def read_header(path: Path) -> Header:
    with open_binary(path) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        return _Reader(path, file.read, size).read()


def header_bytes(name: str, read: Callable[[int], bytes], size: int) -> bytes:
    """Return the header of a file that `read` gives from its start. It opens as the file does."""
    reader = _Reader(Path(name), read, size)
    reader.read()
    return reader.parsed


def readable(text: str) -> str:
    """Decode a header's string, with `\\xNN` for each byte that is not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


class _Reader:
    def __init__(self, path: Path, read: Callable[[int], bytes], size: int) -> None:
        self._path = path
        self._damaged = Header(path, {}).damaged
        self._read, self._size = read, size
        self._data = bytearray()
        self._at = self._weights = 0
        self._order = "<"
        self._place = "the header"
        self._values_left = _MAX_VALUES
        self._strings_left = _MAX_STRINGS

    @property
    def parsed(self) -> bytes:
        return bytes(self._data[: self._at])

    def read(self) -> Header:
        if self._take(len(MAGIC)) != MAGIC:
            raise TokvizError(f"{self._path}: not a GGUF file. Give the model's .gguf file.")
        self._read_version()
        tensors = self._scalar("Q")
        values: dict[str, Any] = {}
        number_types = {}
        for _ in range(self._spend_values(self._scalar("Q"))):
            self._place = "the header"
            [key] = self._strings(1)
            self._place = repr(readable(key[:80]))
            if key in values:
                raise self._damaged(f"the key {self._place} occurs twice")
            values[key] = self._value(kind := self._scalar("I"))
            if kind in _SCALARS:
                number_types[key] = np.dtype(_SCALARS[kind]).name
        shapes, alignment = self._shapes(tensors), values.get("general.alignment")
        alignment = alignment if type(alignment) is int and alignment > 0 else _ALIGNMENT
        size = self._at + -self._at % alignment + self._weights if shapes else 0
        return Header(self._path, values, number_types, shapes, size)

    def _shapes(self, count: int) -> dict[str, tuple[int, ...]] | None:
        """Read the list of tensors. The tokenizer needs none, so damage here is no error."""
        shapes, start = {}, self._at
        with suppress(TokvizError):
            for _ in range(self._spend_values(count)):
                [name] = self._strings(1)
                if (dimensions := self._scalar("I")) > _MAX_DIMENSIONS:
                    break
                shapes[name] = tuple(self._scalar("Q") for _ in range(dimensions))
                numbers, size = BLOCKS.get(self._scalar("I"), (1, 0))
                end = self._scalar("Q") + math.prod(shapes[name]) // numbers * size
                self._weights = max(self._weights, end)
            else:
                return shapes
        self._at = start
        return None

    def _read_version(self) -> None:
        data = self._take(4)
        # Nothing marks a big-endian file, except that its version would be absurd otherwise.
        self._order = ">" if data.startswith(b"\0\0") else "<"
        [version] = struct.unpack(f"{self._order}I", data)
        if version not in (2, 3):
            raise TokvizError(
                f"{self._path}: GGUF version {version} is not supported, only 2 and 3. "
                f"{CONVERT_AGAIN}"
            )

    def _value(self, kind: int) -> Any:
        if kind == _ARRAY:
            return self._array(depth=1)
        return self._strings(1)[0] if kind == _STRING else self._scalar(self._code(kind))

    def _array(self, depth: int) -> list[str] | NDArray[Any] | tuple[Any, ...]:
        kind, count = self._scalar("I"), self._scalar("Q")
        if kind == _STRING:
            return self._strings(count)
        if kind != _ARRAY:
            dtype = np.dtype(self._order + self._code(kind))
            return np.frombuffer(self._take(count * dtype.itemsize), dtype)
        if depth == _MAX_DEPTH:
            raise self._damaged(f"{self._place} nests lists over {_MAX_DEPTH} deep")
        return tuple(self._array(depth + 1) for _ in range(self._spend_values(count)))

    def _strings(self, count: int) -> list[str]:
        if count > (limit := min(limits.VOCABULARY, self._strings_left)):
            raise self._damaged(
                f"{self._place} claims {count:,} strings, past the limit of {limit:,}"
            )
        self._strings_left -= count
        strings: list[str] = []
        while len(strings) < count:
            strings += self._strings_one_by_one(min(count - len(strings), _ONE_BY_ONE))
            if len(strings) < count and self._order == "<":
                window = bytes(self._data[self._at : self._at + _WINDOW])
                many, size = short_strings(window, count - len(strings))
                strings += many
                self._at += size
        return strings

    def _strings_one_by_one(self, count: int) -> list[str]:
        unpack = struct.Struct(f"{self._order}Q").unpack_from
        data, end, loaded = self._data, self._at, len(self._data)
        strings = []
        for _ in range(count):
            start = end + 8
            if start > loaded:
                loaded = self._load(start)
            end = start + unpack(data, end)[0]
            if end > loaded:
                loaded = self._load(end)
            strings.append(data[start:end].decode("utf-8", "surrogateescape"))
        self._at = end
        return strings

    def _spend_values(self, count: int) -> int:
        self._values_left -= count
        if self._values_left < 0:
            raise self._damaged(
                f"{self._place} claims {count:,} values, past the limit of {_MAX_VALUES:,} in all"
            )
        return count

    def _code(self, kind: int) -> str:
        if kind not in _SCALARS:
            raise self._damaged(f"{self._place} has the unknown value type {kind}")
        return _SCALARS[kind]

    def _scalar(self, code: str) -> Any:
        code = self._order + code
        return struct.unpack(code, self._take(struct.calcsize(code)))[0]

    def _take(self, size: int) -> bytearray:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            self._load(self._at)
        return self._data[start : self._at]

    def _load(self, end: int) -> int:
        """Read at least up to `end`, and tell how far."""
        if end <= self._size:
            if end > limits.TOKENIZER_FILE_BYTES:
                megabytes = limits.TOKENIZER_FILE_BYTES // limits.MB
                raise self._damaged(f"{self._place} runs past the limit of {megabytes} MB")
            self._data += self._read(max(end - len(self._data), _CHUNK))
            if end > len(self._data):
                self._size = len(self._data)
        if end > len(self._data):
            raise self._damaged(
                f"it is cut short, ending within {self._place} at byte {self._size:,}"
            )
        return len(self._data)
