"""Count the tokens of files, or of standard input."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from tokviz.analysis.token_counts import Source, TokenCounts, count_tokens
from tokviz.cli import options, output
from tokviz.cli.declaring import argument
from tokviz.corpus.lines import Decoding, chunks
from tokviz.render.blocks import Block, Paragraph, notes
from tokviz.render.terminal.blocks import print_blocks
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import counted

_STANDARD_INPUT = "-"

ARGUMENTS = [
    options.TOKENIZER,
    argument(
        "files",
        "FILE",
        "each is one text, with its line ends; - or none is standard input",
        nargs="*",
        default=[],
    ),
    options.ENCODING,
    options.JSON,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    files = arguments.files or [_STANDARD_INPUT]
    _check_files(files)
    (handle,) = options.open_handles([arguments.tokenizer], arguments, or_cached=True)
    counts = count_tokens(handle, (_source(file, arguments.encoding) for file in files))
    if arguments.json:
        output.print_json(counts.to_dict())
    else:
        print_blocks(Console(), _blocks(counts))
    return 0


def _source(file: str, encoding: str) -> Source:
    def read() -> Iterator[str]:
        with options.opened_input(Path(file)) as (stream, origin):
            yield from chunks(stream, Decoding(origin, encoding, options.ENCODING_REMEDY))

    is_regular = file != _STANDARD_INPUT and Path(file).is_file()
    return Source(file, read(), Path(file).stat().st_size if is_regular else None)


def _blocks(counts: TokenCounts) -> list[Block]:
    """Return a line for each of several files, and then the sum."""
    where, width = counted(len(counts.files), "file"), len(f"{counts.tokens:,}")
    lines = [Paragraph(f"{tokens:>{width},}  {file}") for file, tokens in counts.files]
    if len(lines) == 1:
        lines, (file, _) = [], counts.files[0]
        where = "standard input" if file == _STANDARD_INPUT else file
    total = f"{counted(counts.tokens, 'token')} in {where}, by {counts.tokenizer}"
    return [
        *notes(counts.notices),
        *lines,
        Paragraph(f"{total}, without template tokens.", "strong"),
    ]


def _check_files(files: list[str]) -> None:
    """Refuse what cannot be counted, before any time goes into the tokenizer or another file."""
    if files.count(_STANDARD_INPUT) > 1:
        raise TokvizError("Standard input can be read only once. Give - once.")
    for file in files:
        if file == _STANDARD_INPUT:
            continue
        path = Path(file)
        with suppress(OSError):  # Reading it says what is wrong.
            if not path.exists():
                raise TokvizError(f"{file}: no such file. To count a text, pipe it in.")
            if path.is_dir():
                raise TokvizError(
                    f"{file}: it is a directory. Name its files, or run `tokviz stats --corpus`."
                )
