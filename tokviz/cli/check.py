"""Fail if a tokenizer departs from its snapshot."""

import argparse
from pathlib import Path

from tokviz.analysis.diff.result import Allowances
from tokviz.analysis.diff.snapshots.checking import check
from tokviz.cli import options, output
from tokviz.cli.declaring import argument, flag
from tokviz.cli.progress import progress_bar
from tokviz.render.reports.diff import report

ARGUMENTS = [
    options.TOKENIZER,
    argument("snapshot", "FILE", "from `tokviz snapshot`", type=Path),
    flag("--allow-unexercised", "pass a change of the definition that no text exercised"),
    *options.ALLOWANCES,
    *options.REPORTS,
    options.SCHEDULER,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Checking") as progress:
        (handle,) = options.open_handles([arguments.tokenizer], arguments)
        allowances = Allowances(
            arguments.ids_only, arguments.allow_new_tokens, arguments.allow_unexercised
        )
        result = check(handle, arguments.snapshot, progress, arguments.scheduler, allowances)
    return output.conclude(result, report, arguments)
