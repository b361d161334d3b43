"""Run a job over each batch of a corpus on a Dask cluster."""

import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeVar

from tokviz.runtime import limits
from tokviz.runtime.errors import SHOWN_ERRORS, TokvizError

B = TypeVar("B")
T = TypeVar("T")

_QUEUED_PER_WORKER = 4
_ONE_AT_A_TIME = threading.Lock()


def map_on_cluster(
    job: Callable[[B], T], batches: Iterable[B], address: str
) -> Generator[tuple[B, T | TokvizError]]:
    """Yield each batch with the job's result or error, in order, from the scheduler at `address`.

    Each batch travels with its task, so the scheduler can repeat it when a worker is lost.
    """
    try:
        import distributed
    except ImportError as error:
        raise TokvizError("--scheduler needs Dask. Run `pip install distributed`.") from error
    dask: Any = distributed  # Much of it has no type annotations.
    try:
        client = dask.Client(address, timeout=limits.seconds(), set_as_default=False)
    except (OSError, ValueError) as error:
        raise TokvizError(
            f"{address}: no Dask scheduler answers there. Check the address."
        ) from error
    with client:
        pending: deque[Any] = deque()
        try:
            client.wait_for_workers(1, timeout=limits.seconds())
            most_pending = _QUEUED_PER_WORKER * len(client.nthreads())
            for batch in batches:
                task = client.submit(_run, job, batch, key=f"tokviz-{uuid.uuid4().hex}")
                pending.append((batch, task))
                if len(pending) > most_pending:
                    yield pending[0][0], pending.popleft()[1].result()
            while pending:
                yield pending[0][0], pending.popleft()[1].result()
        except SHOWN_ERRORS:
            raise
        except Exception as error:
            raise TokvizError(
                f"{address}: the cluster failed: {str(error)[:300] or type(error).__name__}. Each "
                "worker needs this version of tokviz, and the tokenizers at the same paths."
            ) from error


def _run(job: Callable[[B], T], batch: B) -> T | TokvizError:
    """Run the job on a Dask worker, never beside another.

    A native library already uses all of a worker's cores, and jobs share their caches.
    """
    with _ONE_AT_A_TIME:
        try:
            return job(batch)
        except TokvizError as error:
            return error
