"""Run slow work in the background, and keep each result under the inputs that it came from.

Whoever wants a result gives its inputs, and gets the job for exactly those, finished or not. So a
late job can never pass for a newer one.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from tokviz.runtime.errors import TokvizError
from tokviz.runtime.workers import WorkerError

T = TypeVar("T")

_RUNNING_PER_SLOT = 2
"""A native call cannot be stopped, so one abandoned job may still run beside the wanted one."""


def is_worth_retrying(error: BaseException | None) -> bool:
    """Tell whether a failure may not happen again: it is not simply bad input."""
    return isinstance(error, WorkerError) or not isinstance(error, TokvizError | None)


class Job(Future[T]):
    """Work on a thread of its own, which does not keep the server from stopping."""

    def __init__(
        self, work: "Callable[[Job[T]], T]", turn: AbstractContextManager[object] | None = None
    ) -> None:
        """Start `work`, which is given this job, as soon as it has entered `turn`."""
        super().__init__()
        self.share: float | None = None
        """How much is done, from 0 to 1, if the work says."""
        self.so_far: list[Any] = []
        """The parts of the result that are ready, if the work says."""
        self.abandoned = threading.Event()
        self.started = time.monotonic()
        self.set_running_or_notify_cancel()
        threading.Thread(target=self._run, args=(work, turn or nullcontext()), daemon=True).start()

    def progress(self, done: int, total: int) -> None:
        self.share = min(done / total, 1.0)
        self.stop_if_abandoned()

    @property
    def reached(self) -> object:
        """Changes whenever the work reports progress."""
        return self.share, len(self.so_far)

    @property
    def was_stopped(self) -> bool:
        """Whether it ended early, because it was abandoned."""
        return self.done() and isinstance(self.exception(), CancelledError)

    @property
    def is_worth_retrying(self) -> bool:
        """Whether it failed for a reason that may not come again, or its result says that."""
        if not self.done() or self.exception():
            return self.done() and is_worth_retrying(self.exception())
        return bool(getattr(self.result(), "is_worth_retrying", False))

    def stop_if_abandoned(self) -> None:
        if self.abandoned.is_set():
            raise CancelledError

    def _run(self, work: "Callable[[Job[T]], T]", turn: AbstractContextManager[object]) -> None:
        try:
            with turn:
                self.stop_if_abandoned()
                result = work(self)
        except BaseException as error:
            self.set_exception(error)
        else:
            self.set_result(result)


class Results:
    """One tab's jobs. A slot is a place on a page that shows one result at a time."""

    def __init__(self, on_done: Callable[[], None]) -> None:
        self._on_done = on_done
        self._lock = threading.Condition()
        self._slots: dict[str, list[tuple[object, Job[Any]]]] = defaultdict(list)
        self._turns: dict[str, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(_RUNNING_PER_SLOT)
        )

    def request(
        self, slot: str, inputs: object, work: Callable[[Job[T]], T], keep: int = 2
    ) -> Job[T]:
        """Return the job for these inputs, and start `work` if there is none.

        The slot's unfinished job for other inputs is abandoned. It keeps its last `keep` results.
        """
        with self._lock:
            known = self.find(slot, inputs)
            job: Job[T] = known or Job(work, self._turns[slot])
            others = []
            for other_inputs, other in self._slots[slot]:
                if other is not job and other.done():
                    others += [] if other.is_worth_retrying else [(other_inputs, other)]
                elif other is not job:
                    other.abandoned.set()
            self._slots[slot] = [*others, (inputs, job)][-keep:]
            self._lock.notify_all()
        if not known:
            job.add_done_callback(lambda _: self._on_done())
        return job

    def find(self, slot: str, inputs: object) -> Job[Any] | None:
        """Return the job for these inputs, if it was requested and is still kept."""
        return next((job for known, job in self._slots.get(slot, []) if known == inputs), None)

    def wait_for(self, slot: str, inputs: object, seconds: float) -> Job[Any] | None:
        """Return the job for these inputs, if another thread requests it in time."""
        with self._lock:
            return self._lock.wait_for(lambda: self.find(slot, inputs), seconds)

    def are_running(self) -> bool:
        with self._lock:
            return any(not job.done() for jobs in self._slots.values() for _, job in jobs)

    def forget_failures(self) -> None:
        """Drop the failures that are worth retrying, so that the next request starts anew."""
        with self._lock:
            for jobs in self._slots.values():
                jobs[:] = [(inputs, job) for inputs, job in jobs if not job.is_worth_retrying]

    def clear(self) -> None:
        """Abandon the unfinished jobs, and forget the results."""
        with self._lock:
            for jobs in self._slots.values():
                for _, job in jobs:
                    job.abandoned.set()
            self._slots.clear()
