"""Read the values of a JSON file that is not JSON Lines, with only a few of them in memory.

>>> list(json_values("a.json", iter(['[{"a": 1},', ' {"a"', ': 2}]']), unwrap=True))
[{'a': 1}, {'a': 2}]
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from tokviz.corpus.lines import BadRowError, too_large
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import RefusedJsonError, check_depth, refusing

_SPACE = re.compile(r"\s*")
_STRUCTURE, _IN_A_STRING = re.compile(r'[][{}"]'), re.compile(r'["\\]')
_LONGEST_LITERAL = 12
"""An error this close to the end of what was read may be a `false` or an escape that goes on."""
_DECODER = json.JSONDecoder(strict=False)


def json_values(origin: str, chunks: Iterator[str], unwrap: bool) -> Iterator[Any]:
    """Yield each value in the text. With `unwrap`, an array gives its elements instead.

    A value that is past a limit gives a `BadRowError` in its place.
    """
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
                with refusing():
                    value, end = _DECODER.raw_decode(self._text, self._place)
                check_depth(value)
            except json.JSONDecodeError as error:
                is_cut = error.pos + _LONGEST_LITERAL > len(self._text) or "string" in error.msg
                if is_cut and len(self._text) - self._place > limits.TEXT_BYTES:
                    return self._skipped(too_large())
                if not (is_cut and self._read_more()):
                    self._place = error.pos
                    raise self.error(error.msg) from error
            except RefusedJsonError as error:
                return self._skipped(BadRowError(str(error)))
            else:
                if end < len(self._text) or not self._read_more():  # A number can go on.
                    size, self._place = end - self._place, end
                    return value if size <= limits.TEXT_BYTES else too_large()

    def error(self, cause: str) -> TokvizError:
        line = self._lines_before + self._text.count("\n", 0, self._place) + 1
        return TokvizError(
            f"{self._origin}, line {line}: not valid JSON: {cause}. If the file was cut, copy it "
            "again."
        )

    def _skipped(self, fault: BadRowError) -> BadRowError:
        """Move past a list, an object or a string by its brackets and quotes alone."""
        depth, pattern = 0, _STRUCTURE
        while True:
            found = pattern.search(self._text, self._place)
            if not found or (found[0] == "\\" and found.end() == len(self._text)):
                self._place = found.start() if found else len(self._text)
                if not self._read_more():
                    raise self.error("A value never ends")
                continue
            self._place = found.end() + (found[0] == "\\")
            depth += (found[0] in "[{") - (found[0] in "]}")
            if found[0] == '"':
                pattern = _IN_A_STRING if pattern is _STRUCTURE else _STRUCTURE
            if depth <= 0 and pattern is _STRUCTURE:
                return fault

    def _read_more(self) -> bool:
        """Drop what was parsed, and at least double the rest. At the end, change nothing."""
        rest, more = self._text[self._place :], ""
        while len(more) <= len(rest) and (chunk := next(self._chunks, None)) is not None:
            more += chunk
        if more:
            self._lines_before += self._text.count("\n", 0, self._place)
            self._text, self._place = rest + more, 0
        return bool(more)
