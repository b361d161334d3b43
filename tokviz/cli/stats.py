"""Measure what a corpus costs in each tokenizer, by language."""

import argparse
from pathlib import Path

from tokviz.analysis.stats.stats import stats
from tokviz.cli import options, output
from tokviz.cli.declaring import argument
from tokviz.cli.progress import progress_bar
from tokviz.render.csv_output import stats_csv
from tokviz.render.reports.stats import report

ARGUMENTS = [
    options.TOKENIZERS,
    options.corpus(required=True),
    *options.READING,
    argument("--reference", "GROUP", "for premiums (default: English)"),
    argument("--csv", "OUT", "also write the rows as CSV", type=Path),
    argument(
        "--via",
        "exec:COMMAND",
        "get the ids from this faster engine, in which {} stands for the tokenizer's file",
    ),
    *options.REPORTS,
    options.SCHEDULER,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Counting") as progress:
        handles = options.open_handles(arguments.tokenizers, arguments, or_cached=True)
        output.check_outputs(arguments, options.files_of([arguments.via or ""], []))
        corpus = options.corpus_of(arguments, progress)
        assert corpus
        via = arguments.via and arguments.via.removeprefix("exec:")
        result = stats(handles, corpus, arguments.reference, via)
    if arguments.csv:
        output.file(arguments, "csv").write(stats_csv(result))
    output.present(report(result), arguments, result.to_dict)
    return 0
