"""Read the values of a JSON file that is not JSON Lines, with only a few of them in memory.

>>> list(json_values("a.json", iter(['[{"a": 1},', ' {"a"', ': 2}]']), unwrap=True))
[{'a': 1}, {'a': 2}]
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)


def json_values(origin: str, chunks: Iterator[str], unwrap: bool) -> Iterator[Any]:
    """Yield each value in the text. With `unwrap`, an array gives its elements instead."""
    reader = _Reader(origin, chunks)
    while first := reader.peek():
        if not (unwrap and first == "["):
            yield reader.value()
            continue
        reader.skip()
        while reader.peek() != "]":
            yield reader.value()
            if reader.peek() == ",":
                reader.skip()
            elif reader.peek() != "]":
                raise reader.error("Expecting ',' or ']'")
        reader.skip()


class _Reader:
    def __init__(self, origin: str, chunks: Iterator[str]) -> None:
        self._origin, self._chunks = origin, chunks
        self._text, self._place, self._lines_before = "", 0, 0

    def peek(self) -> str:
        """Return the next character that is not white space, or nothing at the end."""
        while True:
            self._place = _SPACE.match(self._text, self._place).end()  # type: ignore[union-attr]
            if self._place < len(self._text) or not self._read_more():
                return self._text[self._place : self._place + 1]

    def skip(self) -> None:
        self._place += 1

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._place)
            except json.JSONDecodeError as error:
                is_long = len(self._text) - self._place > limits.TEXT_BYTES
                if is_long or not self._read_more():
                    self._place = error.pos
                    raise self.error(error.msg, is_long) from error
            except (ValueError, RecursionError) as error:
                raise self.error("It is nested too deeply, or has a huge number") from error
            else:
                if end < len(self._text) or not self._read_more():  # A number can go on.
                    self._place = end
                    return value

    def error(self, cause: str, is_long: bool = False) -> TokvizError:
        line = self._lines_before + self._text.count("\n", 0, self._place) + 1
        too_long = f", or a record is over {limits.TEXT_BYTES // limits.MB} MB" * is_long
        return TokvizError(
            f"{self._origin}, line {line}: not valid JSON: {cause}{too_long}. If the file was cut, "
            "copy it again."
        )

    def _read_more(self) -> bool:
        """Drop what was parsed, and at least double the rest. At the end, change nothing."""
        rest, more = self._text[self._place :], ""
        while len(more) <= len(rest) and (chunk := next(self._chunks, None)) is not None:
            more += chunk
        if more:
            self._lines_before += self._text.count("\n", 0, self._place)
            self._text, self._place = rest + more, 0
        return bool(more)
