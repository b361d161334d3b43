"""Run a job over each batch of a corpus, on all cores, with few batches in memory."""

import ctypes
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Protocol, TypeVar

from tokviz.corpus.cluster import map_on_cluster
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import must_run_here, run_isolated
from tokviz.runtime import workers
from tokviz.runtime.pools import CORES

T = TypeVar("T")

_ALONE = 2
_TRIM_EVERY = 32


class _Texts(Protocol):
    @property
    def texts(self) -> list[str]: ...


B = TypeVar("B", bound=_Texts)


def map_batches(
    job: Callable[[B], T],
    batches: Iterable[B],
    handles: Sequence[TokenizerHandle],
    scheduler: str | None = None,
) -> Iterator[T]:
    """The results in order. A native library already spreads a batch over the cores; further
    workers fill the time that each spends in Python, once the corpus is worth their start."""
    batches = _trimming(batches)
    if scheduler is not None:
        yield from map_on_cluster(job, batches, scheduler)
        return

    def run(batch: B, spread: bool) -> T:
        size = sum(map(len, batch.texts)) + workers.LOADING_SIZE
        return run_isolated(partial(job, batch), handles, size, slow=True, spread=spread)

    yield from (run(batch, spread=False) for batch in islice(batches, _ALONE))
    pending: deque[Future[T]] = deque()
    pool = ThreadPoolExecutor(1 if must_run_here(handles) else CORES)
    try:
        for batch in batches:
            pending.append(pool.submit(run, batch, spread=True))
            if len(pending) > 2 * CORES:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _trimming(batches: Iterable[B]) -> Iterator[B]:
    """glibc keeps the holes that batches leave in its heap, about 45 MB for each GB of text."""
    trim = getattr(ctypes.pythonapi, "malloc_trim", None)
    for number, batch in enumerate(batches, 1):
        if trim and number % _TRIM_EVERY == 0:
            trim(0)
        yield batch
