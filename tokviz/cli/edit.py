"""Fix, extend or add tokens to a copy of a tokenizer, and show what that changes."""

import argparse
from pathlib import Path

from tokviz.analysis.lint.rules import CODES
from tokviz.building.editing.editing import edit
from tokviz.building.editing.request import Changes, Request, parse_roles
from tokviz.cli import options, output
from tokviz.cli.progress import progress_bar
from tokviz.render.reports.edit import report
from tokviz.runtime.errors import TokvizError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help=options.NAME_HELP)
    options.add_out(parser, required=False)
    parser.add_argument("--dry-run", action="store_true", help="show the result; write nothing")
    parser.add_argument(
        "--fix", action="store_true", help="mend each lint finding that has one safe remedy"
    )
    for flag, metavar, help in (
        ("--add-token", "TEXT", "make this text one token, wherever it occurs"),
        ("--add-special", "TEXT", "the same, as a special token"),
        ("--role", "bos|eos|pad=TEXT", "give a token a role, and add it if it is new"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=help)
    parser.add_argument(
        "--extend", type=int, default=0, metavar="N", help="learn N pieces from the corpus"
    )
    options.add_corpus(parser)
    parser.add_argument(
        "--keep",
        nargs="+",
        action="extend",
        type=Path,
        metavar="PATH",
        help="text that must keep its ids, read like the corpus",
    )
    parser.add_argument(
        "--join-marks",
        action="store_true",
        help="stop the pre-tokenizer from cutting the corpus's words at combining marks",
    )
    options.add_reports(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.out or arguments.dry_run):
        raise TokvizError("Name a directory to write with --out, or add --dry-run.")
    changes = Changes(
        arguments.add_token,
        arguments.add_special,
        parse_roles(arguments.role),
        arguments.extend,
        arguments.join_marks,
    )
    with progress_bar("Editing") as progress:
        corpus = options.corpus_of(arguments, progress)
        keep = options.corpus_of(arguments, progress, "keep")
        request = Request(changes, CODES if arguments.fix else (), corpus, keep)
        request.check()  # Before a download.
        (source,) = options.open_handles([arguments.tokenizer], arguments)
        result = edit(source, request, arguments.out, arguments.force, arguments.dry_run)
    return output.conclude(result, report, arguments)
