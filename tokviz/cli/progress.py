"""A progress bar on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from tokviz.corpus.reading import Progress

_LOG_EVERY_SECONDS = 10


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """In a log, a line now and then instead."""
    columns: list[str | progress.ProgressColumn] = [
        title,
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    ]
    columns += [progress.TimeRemainingColumn()]
    console, logged = Console(stderr=True), time.monotonic()
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=None)

        def update(done: int, total: int) -> None:
            nonlocal logged
            bar.update(task, completed=done, total=total)
            if done == total:  # All is read, and how long the rest takes is not known.
                bar.reset(task, start=False)
            if not console.is_terminal and time.monotonic() > logged + _LOG_EVERY_SECONDS:
                logged = time.monotonic()
                print(f"{title}: {done / total:.0%}", file=sys.stderr)

        yield update
