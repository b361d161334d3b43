"""Fail if a tokenizer departs from its snapshot."""

import argparse
from pathlib import Path

from tokviz.analysis.diff.result import Allowances
from tokviz.analysis.diff.snapshots.checking import check
from tokviz.cli import options, output
from tokviz.cli.diff import add_allowances
from tokviz.cli.progress import progress_bar
from tokviz.render.reports.diff import report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help=options.NAME_HELP)
    parser.add_argument("snapshot", metavar="FILE", type=Path, help="from `tokviz snapshot`")
    parser.add_argument(
        "--allow-unexercised",
        action="store_true",
        help="pass a change of the definition that no text exercised",
    )
    add_allowances(parser)
    options.add_reports(parser)
    options.add_scheduler(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Checking") as progress:
        (handle,) = options.open_handles([arguments.tokenizer], arguments)
        allowances = Allowances(
            arguments.ids_only, arguments.allow_new_tokens, arguments.allow_unexercised
        )
        result = check(handle, arguments.snapshot, progress, arguments.scheduler, allowances)
    return output.conclude(result, report, arguments)
