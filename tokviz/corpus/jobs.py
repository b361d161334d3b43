"""Run a job over each batch of a corpus, on all cores, with few batches in memory."""

import ctypes
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Protocol, TypeVar

from tokviz.corpus.cluster import map_on_cluster
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import must_run_here, run_isolated
from tokviz.runtime import workers
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.pools import CORES

T = TypeVar("T")

_BATCHES_IN_ONE_WORKER = 2
"""A corpus of no more batches is not worth starting further workers."""
_QUEUED_PER_CORE = 4
"""Enough to keep one worker busy while another opens the tokenizers."""
_BATCHES_BETWEEN_TRIMS = 32


class _Sized(Protocol):
    @property
    def size(self) -> int:
        """About how many bytes of text the job has to handle, which decides its time limit."""


B = TypeVar("B", bound=_Sized)


def map_batches(
    job: Callable[[B], T],
    batches: Iterable[B],
    handles: Sequence[TokenizerHandle],
    scheduler: str | None = None,
    recover: Callable[[B, TokvizError], T] | None = None,
) -> Iterator[T]:
    """Yield `job(batch)` for each batch, in order.

    The job must be picklable, and `handles` are the tokenizers that it uses. With a `scheduler`, it
    runs on that Dask cluster, and otherwise in worker processes. A native library already spreads a
    batch over the cores; further workers fill the time that each spends in Python.

    If a batch fails, `recover` is given it with the error, and its answer is yielded instead.
    """
    batches = _releasing_memory(batches)
    on_cluster = scheduler is not None and map_on_cluster(job, batches, scheduler)
    with closing(on_cluster or _map_on_workers(job, batches, handles)) as outcomes:
        for batch, outcome in outcomes:
            if not isinstance(outcome, TokvizError):
                yield outcome
            elif recover:
                yield recover(batch, outcome)
            else:
                raise outcome


def _map_on_workers(
    job: Callable[[B], T], batches: Iterator[B], handles: Sequence[TokenizerHandle]
) -> Generator[tuple[B, T | TokvizError]]:
    def run(batch: B, spread: bool) -> tuple[B, T | TokvizError]:
        size = batch.size + workers.LOADING_SIZE
        try:
            return batch, run_isolated(partial(job, batch), handles, size, slow=True, spread=spread)
        except TokvizError as error:
            return batch, error

    first = [*islice(batches, _BATCHES_IN_ONE_WORKER + 1)]
    if len(first) <= _BATCHES_IN_ONE_WORKER:
        yield from (run(batch, spread=False) for batch in first)
        return
    batches = chain(iter(first), batches)
    del first

    # Each thread only waits for a worker process, unless the jobs must run in this one.
    pending: deque[Future[tuple[B, T | TokvizError]]] = deque()
    pool = ThreadPoolExecutor(1 if must_run_here(handles) else CORES)
    try:
        for batch in batches:
            pending.append(pool.submit(run, batch, spread=True))
            if len(pending) > _QUEUED_PER_CORE * CORES:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _releasing_memory(batches: Iterable[B]) -> Iterator[B]:
    """Yield the batches, and now and then return free memory to the system.

    glibc keeps the holes that batches leave in its heap, about 45 MB for each GB of text.
    """
    trim = getattr(ctypes.pythonapi, "malloc_trim", None)
    for number, batch in enumerate(batches, 1):
        if trim and number % _BATCHES_BETWEEN_TRIMS == 0:
            trim(0)
        yield batch
