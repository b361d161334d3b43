"""Fix, extend or add tokens to a copy of a tokenizer, and show what that changes."""

import argparse
from pathlib import Path

from tokviz.analysis.lint.rules import CODES
from tokviz.building.editing.editing import edit
from tokviz.building.editing.request import Changes, Request, parse_roles
from tokviz.cli import options, output
from tokviz.cli.declaring import argument, flag, repeatable, several
from tokviz.cli.progress import progress_bar
from tokviz.render.reports.edit import report
from tokviz.runtime.errors import TokvizError

ARGUMENTS = [
    options.TOKENIZER,
    argument("--out", "DIR", type=Path),
    flag("--dry-run", "show the result; write nothing"),
    flag("--fix", "mend each lint finding that has one safe remedy"),
    repeatable("--add-token", "TEXT", "make this text one token, wherever it occurs"),
    repeatable("--add-special", "TEXT", "the same, as a special token"),
    repeatable("--role", "bos|eos|pad=TEXT", "give a token a role, and add it if it is new"),
    argument("--extend", "N", "learn N pieces from the corpus", type=int, default=0),
    options.corpus(),
    *options.READING,
    several("--keep", "PATH", "text that must keep its ids, read like the corpus", type=Path),
    flag(
        "--join-marks", "stop the pre-tokenizer from cutting the corpus's words at combining marks"
    ),
    *options.REPORTS,
    options.LOADING,
]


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
