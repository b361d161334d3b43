"""Check a tokenizer for faults that bite its users."""

import argparse

from tokviz.analysis.lint.linting import lint
from tokviz.cli import options, output
from tokviz.cli.declaring import argument
from tokviz.cli.progress import progress_bar
from tokviz.loading.weights import locate_weights, model_files
from tokviz.render.reports.lint import report

ARGUMENTS = [
    options.TOKENIZER,
    argument("--weights", "MODEL", "also audit this model's embeddings; needs torch"),
    *options.GATE,
    *options.REPORTS,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Checking"):
        weights = locate_weights(arguments.weights) if arguments.weights else None
        output.check_outputs(arguments, model_files(weights) if weights else [])
        (handle,) = options.open_handles([arguments.tokenizer], arguments)
        result = lint(handle, weights, arguments.ignore, arguments.fail_on)
    return output.conclude(result, report, arguments)
