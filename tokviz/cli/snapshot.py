"""Record a tokenizer's ids and definition, for `tokviz check`."""

import argparse
from pathlib import Path

from tokviz.analysis.diff.snapshots.recording import record
from tokviz.cli import options, output
from tokviz.cli.declaring import argument
from tokviz.cli.progress import progress_bar
from tokviz.runtime.wording import counted

ARGUMENTS = [
    options.TOKENIZER,
    argument("--out", "FILE", dest="snapshot_out", type=Path, required=True),
    options.FORCE,
    options.corpus(),
    *options.READING,
    options.SCHEDULER,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Recording") as progress:
        (handle,) = options.open_handles([arguments.tokenizer], arguments)
        corpus = options.corpus_of(arguments, progress)
        count = record(handle, corpus, output.file(arguments, "snapshot_out"))
    notices = [*handle.info.notices, *(corpus.notices if corpus else ())]
    output.tell(notices, f"Recorded {counted(count, 'text')} in {arguments.snapshot_out}.")
    return 0
