"""Write a tokenizer in another format, and check that it is the same."""

import argparse

from tokviz.building.converting import TARGETS, convert
from tokviz.cli import options, output
from tokviz.cli.progress import progress_bar
from tokviz.render.reports.edit import converted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help=options.NAME_HELP)
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=TARGETS,
        required=True,
        help="a tokenizer.json, or a rank file with its pattern and specials",
    )
    options.add_out(parser)
    options.add_reports(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Converting"):
        (source,) = options.open_handles([arguments.tokenizer], arguments)
        result = convert(source, arguments.to, arguments.out, arguments.force)
    return output.conclude(result, converted, arguments)
