"""Find where two tokenizers differ, and why."""

import argparse

from tokviz.analysis.diff.diffing import diff
from tokviz.analysis.diff.result import Allowances
from tokviz.cli import options, output
from tokviz.cli.progress import progress_bar
from tokviz.corpus.reading import Corpus
from tokviz.render.reports.diff import report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help=options.NAME_HELP)
    parser.add_argument("new", metavar="NEW")
    one_of = parser.add_mutually_exclusive_group()
    one_of.add_argument("--text", metavar="T", help="compare on this text alone")
    options.add_corpus(parser, one_of)
    add_allowances(parser)
    options.add_reports(parser)
    options.add_scheduler(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Comparing") as progress:
        old, new = options.open_handles([arguments.old, arguments.new], arguments)
        corpus = options.corpus_of(arguments, progress)
        if arguments.text is not None:
            corpus = Corpus(text=arguments.text)
        result = diff(old, new, corpus, Allowances(arguments.ids_only, arguments.allow_new_tokens))
    return output.conclude(result, report, arguments)


def add_allowances(parser: argparse.ArgumentParser) -> None:
    """Add the options that let some differences pass."""
    parser.add_argument(
        "--ids-only", action="store_true", help="ignore decoded text and the spelling of pieces"
    )
    parser.add_argument(
        "--allow-new-tokens",
        action="store_true",
        help="pass if new pieces and their merges are the only change, and all old ids are kept",
    )
