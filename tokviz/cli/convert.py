"""Write a tokenizer in another format, and check that it is the same."""

import argparse
from pathlib import Path

from tokviz.building.converting import TARGETS, convert
from tokviz.cli import options, output
from tokviz.cli.declaring import argument, choice
from tokviz.cli.progress import progress_bar
from tokviz.render.reports.edit import converted

ARGUMENTS = [
    options.TOKENIZER,
    choice(
        "--to",
        help="a tokenizer.json, or a rank file with its pattern and specials",
        choices=TARGETS,
        required=True,
    ),
    argument("--out", "DIR", type=Path, required=True),
    *options.REPORTS,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Converting"):
        (source,) = options.open_handles([arguments.tokenizer], arguments)
        result = convert(source, arguments.to, arguments.out, arguments.force)
    return output.conclude(result, converted, arguments)
