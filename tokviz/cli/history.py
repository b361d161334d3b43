"""Find where in a run's checkpoints, or a Hub model's commits, the tokenizer changed."""

import argparse
from dataclasses import replace
from functools import partial

from tokviz.analysis.diff.diffing import diff
from tokviz.analysis.diff.result import Allowances, Diff
from tokviz.analysis.history.comparing import history
from tokviz.cli import options, output
from tokviz.cli.declaring import several
from tokviz.cli.progress import progress_bar
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import open_isolated
from tokviz.loading.versions import find_versions
from tokviz.render.reports.history import report

ARGUMENTS = [
    several(
        "tokenizers",
        "PARENT_DIR | TOKENIZER",
        "a directory of checkpoints, hf:OWNER/NAME, or several tokenizers, the oldest first",
    ),
    options.corpus(),
    *options.READING,
    *options.ALLOWANCES,
    *options.REPORTS,
    options.ASSUME,
]


def run(arguments: argparse.Namespace) -> int:
    allowances = Allowances(arguments.ids_only, arguments.allow_new_tokens)
    assume = options.assumptions_of(arguments)
    with progress_bar("Comparing") as progress:
        corpus = options.corpus_of(arguments, progress)

        def compare(old: TokenizerHandle, new: TokenizerHandle) -> Diff:
            return diff(old, new, corpus and replace(corpus), allowances)

        found = find_versions(arguments.tokenizers, assume, progress)
        specs = (version.spec for version in found.versions)
        output.check_outputs(arguments, options.files_of(arguments.tokenizers, specs))
        result = history(found, partial(open_isolated, slow=True), compare, progress)
    return output.conclude(result, report, arguments)
