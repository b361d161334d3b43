"""Show on standard error how much of a corpus has been read."""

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
    """Show a progress bar, and yield the function that moves it.

    When standard error is not a terminal, as in a CI log, print a line now and then instead.
    """
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _log_lines(title)
        return

    columns: list[str | progress.ProgressColumn] = [
        title,
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(title, total=None)

        def update(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if done == total:  # All is read, and how long the rest takes is not known.
                bar.reset(task, start=False)

        yield update


def _log_lines(title: str) -> Progress:
    """Return a function that prints the share done, unless it printed a short while ago."""
    last_logged = time.monotonic()

    def update(done: int, total: int) -> None:
        nonlocal last_logged
        if time.monotonic() > last_logged + _LOG_EVERY_SECONDS:
            last_logged = time.monotonic()
            print(f"{title}: {done / total:.0%}", file=sys.stderr)

    return update
