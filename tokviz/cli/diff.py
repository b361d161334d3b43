"""Find where two tokenizers differ, and why."""

import argparse

from tokviz.analysis.diff.diffing import diff
from tokviz.analysis.diff.result import Allowances
from tokviz.cli import options, output
from tokviz.cli.declaring import argument, one_of
from tokviz.cli.progress import progress_bar
from tokviz.corpus.reading import Corpus
from tokviz.render.reports.diff import report

ARGUMENTS = [
    argument("old", "OLD", options.NAME_HELP),
    argument("new", "NEW"),
    one_of(argument("--text", "T", "compare on this text alone"), options.corpus()),
    *options.READING,
    *options.ALLOWANCES,
    *options.REPORTS,
    options.SCHEDULER,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Comparing") as progress:
        old, new = options.open_handles([arguments.old, arguments.new], arguments)
        corpus = options.corpus_of(arguments, progress)
        if arguments.text is not None:
            corpus = Corpus(text=arguments.text)
        result = diff(old, new, corpus, Allowances(arguments.ids_only, arguments.allow_new_tokens))
    return output.conclude(result, report, arguments)
