"""Show the tokens of a text, or the text of some ids."""

import argparse
import json
import sys
from pathlib import Path

from rich.console import Console

from tokviz.compare.disagreements import compare
from tokviz.core import limits
from tokviz.core.errors import TokvizError
from tokviz.core.files import decode_text, read_file
from tokviz.core.tokenization import Tokenization
from tokviz.encoding.ids import parse_ids
from tokviz.encoding.long_values import ROLES
from tokviz.encoding.preparation import PREPARATIONS
from tokviz.encoding.tokenizer import Tokenizer
from tokviz.formats.sources import locate, open_source, tell_apart
from tokviz.render import terminal

JSON_VERSION = 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tokenizers",
        nargs="+",
        metavar="TOKENIZER",
        help="a directory, a file, bytes, demo:NAME or hf:OWNER/NAME[@REVISION]",
    )
    source = parser.add_argument_group("input (default: standard input)")
    one_of = source.add_mutually_exclusive_group()
    one_of.add_argument("--text", metavar="T", help="the text itself")
    one_of.add_argument("--file", metavar="F", type=Path, help="a UTF-8 file; CR LF is kept")
    one_of.add_argument("--ids", metavar='"1 2 3"', help="ids to decode")
    parser.add_argument(
        "--no-specials", action="store_true", help="leave out the template's tokens"
    )
    parser.add_argument("--bos", action="store_true", help="begin with the BOS token")
    parser.add_argument("--eos", action="store_true", help="end with the EOS token")
    parser.add_argument("--role", choices=ROLES, help="apply the long-value rule of YAML models")
    parser.add_argument("--max-len", type=int, metavar="N", help="keep the first N tokens")
    parser.add_argument("--preprocess", choices=PREPARATIONS, help="prepare the text first")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    sources = tell_apart([open_source(locate(name)) for name in arguments.tokenizers])
    results = _inspect([Tokenizer(source) for source in sources], arguments)
    if arguments.json:
        print(json.dumps({"version": JSON_VERSION, "results": [r.to_dict() for r in results]}))
        return 0
    console = Console()
    for number, result in enumerate(results):
        console.line(min(number, 1))
        terminal.print_result(console, result)
        if arguments.ids is None:
            terminal.print_round_trip(console, result)
        else:
            terminal.print_decoded(console, result)
    if len(results) > 1 and arguments.ids is None:
        console.line()
        terminal.print_comparison(console, compare(results), results[0].text)
    return 0


def _inspect(tokenizers: list[Tokenizer], arguments: argparse.Namespace) -> list[Tokenization]:
    options = {key: vars(arguments)[key] for key in ("bos", "eos", "role", "max_len", "preprocess")}
    if arguments.ids is None:
        text, specials = _text(arguments), not arguments.no_specials
        return [tokenizer.inspect(text, specials=specials, **options) for tokenizer in tokenizers]
    if given := [key for key, value in options.items() if value]:
        raise TokvizError(f"--{given[0].replace('_', '-')} applies to a text, not to --ids.")
    ids = parse_ids(arguments.ids)
    return [tokenizer.inspect_ids(ids) for tokenizer in tokenizers]


def _text(arguments: argparse.Namespace) -> str:
    if arguments.text is not None:
        return str(arguments.text)
    if arguments.file is not None and str(arguments.file) != "-":
        return decode_text(read_file(arguments.file, limits.TEXT_BYTES), str(arguments.file))
    if sys.stdin.isatty():
        print("Type the text, then press Ctrl-D.", file=sys.stderr)
    data = sys.stdin.buffer.read(limits.TEXT_BYTES + 1)
    limits.check_size("Standard input", len(data), limits.TEXT_BYTES)
    return decode_text(data, "Standard input")
