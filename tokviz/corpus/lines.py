"""A stream of bytes as numbered lines."""

import codecs
from collections.abc import Iterator
from typing import IO

from tokviz.corpus.batch import CHARACTERS
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import undecodable, unknown_encoding


def blocks(
    file: IO[bytes], origin: str, encoding: str, remedy: str, longest: int = limits.TEXT_BYTES
) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines without their ends, each with the number of its first line."""
    try:
        b"    ".decode(encoding, "ignore")  # Unlike the next line, refuses codecs such as hex.
        decoder = codecs.getincrementaldecoder(encoding)()
    except LookupError as error:
        raise unknown_encoding(encoding) from error
    number, rest, end = 1, "", ""
    while True:
        data = file.read(CHARACTERS)
        try:
            text = rest + decoder.decode(data, final=not data)
        except UnicodeError as error:
            raise undecodable(error, origin, encoding, remedy, number) from error
        if not end:
            text = text.removeprefix("\ufeff")
            # Spreadsheets on the Mac end lines with CR alone.
            end = "\n" if "\n" in text else "\r" if "\r" in text[: len(text) - bool(data)] else ""
            if text[:200].count("\0") > min(len(text), 200) // 3:
                raise TokvizError(
                    f"{origin}: not {encoding.upper()} text (it is full of NULs). {remedy}"
                )
        lines = text.replace("\r\n", "\n").split("\n") if end != "\r" else text.split(end)
        rest = lines.pop() if data or not lines[-1] else ""
        limits.check_size(f"{origin}, line {number + len(lines)},", len(rest), longest)
        if lines:
            yield number, lines
        number += len(lines)
        if not data:
            return


def numbered(runs: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, str]]:
    for first, lines in runs:
        yield from enumerate(lines, first)
