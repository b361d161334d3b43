"""Record a tokenizer's ids and definition, for `tokviz check`."""

import argparse
from pathlib import Path

from tokviz.analysis.diff.snapshots.recording import record
from tokviz.cli import options, output
from tokviz.cli.progress import progress_bar
from tokviz.runtime.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help=options.NAME_HELP)
    parser.add_argument("--out", dest="snapshot_out", type=Path, required=True, metavar="FILE")
    options.add_force(parser)
    options.add_corpus(parser)
    options.add_scheduler(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Recording") as progress:
        (handle,) = options.open_handles([arguments.tokenizer], arguments)
        corpus = options.corpus_of(arguments, progress)
        count = record(handle, corpus, output.file(arguments, "snapshot_out"))
    notices = [*handle.info.notices, *(corpus.notices if corpus else ())]
    output.tell(notices, f"Recorded {counted(count, 'text')} in {arguments.snapshot_out}.")
    return 0
