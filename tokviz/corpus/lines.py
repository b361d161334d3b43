"""Read a file's text as numbered lines, a block at a time."""

from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple, TextIO

from tokviz.corpus.batch import CHARACTERS
from tokviz.model.packed_texts import PackedTexts
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import text_stream, undecodable, undecodable_byte
from tokviz.runtime.notices import Option


class BadRowError(TokvizError):
    """Stands in for a line or a row that cannot be read. The message is a clause: "it has …"."""

    def __init__(self, clause: str, remedy: str | Option = "Correct or remove that row.") -> None:
        super().__init__(clause)
        self.remedy = remedy

    def at(self, place: str) -> TokvizError:
        """Return the error for a reader that cannot go on. `place` names the file and the line."""
        if isinstance(self.remedy, Option):
            return TokvizError(f"{place}: {self}.", self.remedy)
        return TokvizError(f"{place}: {self}. {self.remedy}")


NumberedLine = tuple[int, str | BadRowError]


class Decoding(NamedTuple):
    """How to read one file as text."""

    origin: str
    """What errors call the file."""
    encoding: str = "utf-8"
    remedy: str = ""
    """What they tell the user to do about a wrong encoding."""


class Position(NamedTuple):
    """A place from which `blocks` can go on."""

    line: int = 1
    offset: int = 0
    """The text stream's own number for it."""
    line_end: str = ""
    """LF, which stands for CR LF too, or CR, with which spreadsheets on the Mac end lines."""


class Block(NamedTuple):
    start: Position
    lines: Sequence[str | BadRowError]
    """Without their ends."""
    size: int


def blocks(
    file: IO[bytes],
    decoding: Decoding,
    start: Position | None = None,
    longest: int = limits.TEXT_BYTES,
) -> Iterator[Block]:
    """Yield a file's lines in blocks of about a batch's size.

    With a `start`, the file must be one that can seek, and each block says where it starts. A line
    of more than `longest` characters is skipped before it fills the memory.
    """
    number, offset, line_end = start or Position()
    with text_stream(file, *decoding) as stream:
        if offset:
            stream.seek(offset)
        while text := stream.read(CHARACTERS):
            text += stream.readline(longest)
            if not line_end:
                text = _checked_start(text, decoding)
                line_end = "\r" if "\r" in text and "\n" not in text else "\n"
            text, is_cut = _through_line_end(text, stream, line_end, longest)
            lines = _split(text.replace("\r\n", "\n") if "\r" in text else text, line_end, decoding)
            if is_cut or (isinstance(last := lines[-1], str) and len(last) > longest):
                lines = [*lines[:-1], too_large(longest)]
            yield Block(Position(number, offset, line_end), lines, len(text))
            number, offset = number + len(lines), stream.tell() if start else 0


def chunks(file: IO[bytes], decoding: Decoding) -> Iterator[str]:
    """Yield a file's text in parts that end anywhere, for a format that has no lines to go by."""
    line, mark = 1, "\ufeff"
    with text_stream(file, *decoding) as stream:
        while text := stream.read(CHARACTERS):
            if bad := undecodable_byte(text):
                raise undecodable(*decoding, bad, line + text.count("\n", 0, bad.start()))
            yield text.removeprefix(mark)
            line, mark = line + text.count("\n"), ""


def numbered(blocks: Iterator[Block]) -> Iterator[NumberedLine]:
    """Yield each line of the blocks with its number."""
    for start, lines, _ in blocks:
        yield from enumerate(lines, start.line)


def too_large(limit: int = limits.TEXT_BYTES) -> BadRowError:
    return BadRowError(f"it is larger than the limit of {limit // limits.MB} MB for one row")


def _checked_start(text: str, decoding: Decoding) -> str:
    """Refuse a file whose very start shows a wrong encoding, which spoils every row."""
    first = text[:200].partition("\n")[0]
    if (bad := undecodable_byte(first[:1])) or first.count("\0") > max(len(first) // 3, 1):
        raise undecodable(*decoding, bad, 1)
    return text.removeprefix("\ufeff")


def _through_line_end(text: str, stream: TextIO, line_end: str, longest: int) -> tuple[str, bool]:
    """Read on to the end of the text's last line. Tell whether some was skipped as too long."""
    parts, size = [last := text], 0
    while not last.endswith(line_end) and (last := stream.readline(CHARACTERS)):
        size += len(last)
        parts += [last] if size <= longest else []
    return "".join(parts), size > longest


def _split(text: str, line_end: str, decoding: Decoding) -> Sequence[str | BadRowError]:
    try:
        return PackedTexts.split(text, line_end)
    except UnicodeEncodeError:
        return [_decoded(line, decoding) for line in text.removesuffix(line_end).split(line_end)]


def _decoded(line: str, decoding: Decoding) -> str | BadRowError:
    if not (bad := undecodable_byte(line)):
        return line
    byte = ord(bad[0]) & 0xFF
    clause = f"it is not {decoding.encoding.upper()} text (byte 0x{byte:02X})"
    return BadRowError(clause, decoding.remedy or "Save it in the UTF-8 encoding.")
