"""Show the tokens of a text, or the text of some ids."""

import argparse
import sys
from functools import partial
from pathlib import Path

from rich.console import Console

from tokviz.cli import options
from tokviz.compare.disagreements import compare
from tokviz.core import limits
from tokviz.core.errors import TokvizError
from tokviz.core.files import decode_text, read_file
from tokviz.core.tokenization import Tokenization
from tokviz.encoding.ids import parse_ids
from tokviz.encoding.long_values import ROLES
from tokviz.encoding.preparation import PREPARATIONS
from tokviz.encoding.tokenizer import Tokenizer
from tokviz.formats.isolation import run_isolated
from tokviz.formats.sources import Source
from tokviz.render import terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tokenizers", nargs="+", metavar="TOKENIZER", help=options.NAME_HELP)
    source = parser.add_argument_group("input (default: standard input)")
    one_of = source.add_mutually_exclusive_group()
    one_of.add_argument("--text", metavar="T", help="the text itself")
    one_of.add_argument("--file", metavar="F", type=Path, help="a text file; CR LF is kept")
    one_of.add_argument("--ids", metavar='"1 2 3"', help="ids to decode")
    parser.add_argument(
        "--no-specials", action="store_true", help="leave out the template's tokens"
    )
    parser.add_argument("--bos", action="store_true", help="begin with the BOS token")
    parser.add_argument("--eos", action="store_true", help="end with the EOS token")
    parser.add_argument("--role", choices=ROLES, help="apply the long-value rule of YAML models")
    parser.add_argument("--max-len", type=int, metavar="N", help="keep the first N tokens")
    parser.add_argument("--preprocess", choices=PREPARATIONS, help="prepare the text first")
    options.add_encoding(parser)
    options.add_json(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    results = _inspect(options.open_sources(arguments.tokenizers, arguments), arguments)
    if arguments.json:
        options.print_json({"results": [result.to_dict() for result in results]})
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


def _inspect(sources: list[Source], arguments: argparse.Namespace) -> list[Tokenization]:
    flags = {key: vars(arguments)[key] for key in ("bos", "eos", "role", "max_len", "preprocess")}
    if arguments.ids is None:
        text, specials = _text(arguments), not arguments.no_specials
        inspect = partial(Tokenizer.inspect, text=text, specials=specials, **flags)
    elif given := [key for key, value in flags.items() if value]:
        raise TokvizError(f"--{given[0].replace('_', '-')} applies to a text, not to --ids.")
    else:
        text = arguments.ids
        inspect = partial(Tokenizer.inspect_ids, ids=parse_ids(text))
    return [
        run_isolated(partial(inspect, Tokenizer(s)), [s], len(text), slow=True) for s in sources
    ]


def _text(arguments: argparse.Namespace) -> str:
    if arguments.text is not None:
        return str(arguments.text)
    if arguments.file is not None and str(arguments.file) != "-":
        origin, data = str(arguments.file), read_file(arguments.file, limits.TEXT_BYTES)
    else:
        if sys.stdin.isatty():
            print("Type the text, then press Ctrl-D.", file=sys.stderr)
        origin, data = "Standard input", sys.stdin.buffer.read(limits.TEXT_BYTES + 1)
        limits.check_size(origin, len(data), limits.TEXT_BYTES)
    return decode_text(data, origin, arguments.encoding, options.ENCODING_REMEDY)
