"""Count each tokenizer's lint errors and warnings for its card, one job at a time in all tabs."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from tokviz.loading.handle import TokenizerHandle
from tokviz.runtime.errors import SHOWN_ERRORS
from tokviz.runtime.pools import LINT, SLOW
from tokviz.runtime.workers import Pool
from tokviz.ui.state.jobs import Job

if TYPE_CHECKING:
    from tokviz.analysis.lint.finding import Lint

_KEPT = 256


class Counts(NamedTuple):
    errors: int
    warnings: int


_counts: dict[TokenizerHandle, Counts | None] = {}
"""None where lint failed. The Lint page then says why."""
_turn = threading.Lock()


def known(handle: TokenizerHandle) -> Counts | None:
    return _counts.get(_unnamed(handle))


def request(handles: Iterable[TokenizerHandle], on_done: Callable[[], None]) -> Job[None] | None:
    """Start to lint those that have no counts yet, unless others are being linted."""
    missing = [handle for handle in map(_unnamed, handles) if handle not in _counts]
    if not (missing and _turn.acquire(blocking=False)):
        return None
    job = Job(lambda _: _count(missing))
    job.add_done_callback(lambda _: on_done())
    return job


def lint_and_count(handle: TokenizerHandle, pool: Pool = SLOW) -> "Lint":
    """Lint a tokenizer anew, and keep the counts for its card."""
    from tokviz.analysis.lint.linting import lint  # The app starts sooner without it.

    counts = None
    try:
        report = lint(handle, pool=pool)
        counts = Counts(report.count("error"), report.count("warning"))
        return report
    finally:
        _counts[_unnamed(handle)] = counts
        for oldest in list(_counts)[:-_KEPT]:
            _counts.pop(oldest, None)


def _count(handles: list[TokenizerHandle]) -> None:
    try:
        for handle in handles:
            with suppress(*SHOWN_ERRORS):
                if handle not in _counts:  # The Lint page may have been quicker.
                    lint_and_count(handle, LINT)
    finally:
        _turn.release()


def _unnamed(handle: TokenizerHandle) -> TokenizerHandle:
    return replace(handle, name="")
