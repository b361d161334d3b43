"""Find where in a run's checkpoints, or a Hub model's commits, the tokenizer changed."""

import argparse
from dataclasses import replace

from tokviz.analysis.diff.diffing import diff
from tokviz.analysis.diff.result import Allowances, Diff
from tokviz.analysis.history.comparing import history
from tokviz.cli import options, output
from tokviz.cli.diff import add_allowances
from tokviz.cli.progress import progress_bar
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import open_isolated
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.versions import find_versions
from tokviz.render.reports.history import report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tokenizers",
        nargs="+",
        metavar="PARENT_DIR | TOKENIZER",
        help="a directory of checkpoints, hf:OWNER/NAME, or several tokenizers, the oldest first",
    )
    options.add_corpus(parser)
    add_allowances(parser)
    options.add_reports(parser)
    options.add_assume(parser)


def run(arguments: argparse.Namespace) -> int:
    allowances = Allowances(arguments.ids_only, arguments.allow_new_tokens)
    assume = options.assumptions_of(arguments)

    def open_in_worker(spec: TokenizerSpec) -> TokenizerHandle:
        return open_isolated(spec, slow=True)

    with progress_bar("Comparing") as progress:
        corpus = options.corpus_of(arguments, progress)

        def compare(old: TokenizerHandle, new: TokenizerHandle) -> Diff:
            return diff(old, new, corpus and replace(corpus), allowances)

        found = find_versions(arguments.tokenizers, assume, progress)
        specs = (version.spec for version in found.versions)
        output.check_outputs(arguments, options.files_of(arguments.tokenizers, specs))
        result = history(found, open_in_worker, compare, progress)
    return output.conclude(result, report, arguments)
