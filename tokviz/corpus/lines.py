"""Decode a stream of bytes into numbered lines, a block at a time."""

import codecs
from collections.abc import Iterator
from typing import IO

from tokviz.corpus.batch import CHARACTERS
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import undecodable, unknown_encoding

NumberedLine = tuple[int, str]
Block = tuple[int, list[str]]
"""The number of a line, from 1, and the consecutive lines that start there, without their ends."""

_CHECKED_FOR_NULS = 200


def blocks(
    file: IO[bytes], origin: str, encoding: str, remedy: str, longest: int = limits.TEXT_BYTES
) -> Iterator[Block]:
    """Yield a file's lines in blocks of about a batch's size.

    `origin` names the file in errors, and `remedy` tells the user what to do about a wrong
    encoding. A line of more than `longest` characters is refused before it fills the memory.
    """
    decoder = _incremental_decoder(encoding)
    number = 1
    unfinished = ""  # The start of a line that the next read continues.
    line_end = None
    while True:
        data = file.read(CHARACTERS)
        is_last = not data
        try:
            text = unfinished + decoder.decode(data, final=is_last)
        except UnicodeError as error:
            raise undecodable(error, origin, encoding, remedy, number) from error

        if line_end is None:  # Still on the first line.
            text = text.removeprefix("\ufeff")
            line_end = _detect_line_end(text, is_last)
            if _is_full_of_nuls(text):
                raise TokvizError(
                    f"{origin}: not {encoding.upper()} text (it is full of NULs). {remedy}"
                )
        lines = text.split("\r") if line_end == "\r" else text.replace("\r\n", "\n").split("\n")
        unfinished = lines.pop()
        if is_last and unfinished:
            lines.append(unfinished)
        else:
            limits.check_size(f"{origin}, line {number + len(lines)},", len(unfinished), longest)

        if lines:
            yield number, lines
        number += len(lines)
        if is_last:
            return


def chunks(file: IO[bytes], origin: str, encoding: str, remedy: str) -> Iterator[str]:
    """Yield a file's text in parts that end anywhere, for a format that has no lines to go by."""
    decoder, line, is_first = _incremental_decoder(encoding), 1, True
    while True:
        data = file.read(CHARACTERS)
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            raise undecodable(error, origin, encoding, remedy, line) from error
        yield text.removeprefix("\ufeff") if is_first else text
        line, is_first = line + text.count("\n"), False
        if not data:
            return


def numbered(blocks: Iterator[Block]) -> Iterator[NumberedLine]:
    """Yield each line of the blocks with its number."""
    for first, lines in blocks:
        yield from enumerate(lines, first)


def _incremental_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        b"    ".decode(encoding, "ignore")  # Unlike the next line, refuses codecs such as hex.
        return codecs.getincrementaldecoder(encoding)()
    except LookupError as error:
        raise unknown_encoding(encoding) from error


def _detect_line_end(text: str, is_last: bool) -> str | None:
    """Return LF, which stands for CR LF too, or CR, or None if the text does not show it yet.

    Spreadsheets on the Mac end lines with CR alone.
    """
    if "\n" in text:
        return "\n"
    settled = text if is_last else text[:-1]  # The next read can complete a CR LF.
    return "\r" if "\r" in settled else None


def _is_full_of_nuls(text: str) -> bool:
    """Return whether over a third of the text's start is NULs, as for UTF-16 read as UTF-8."""
    start = text[:_CHECKED_FOR_NULS]
    return start.count("\0") > len(start) // 3
