"""Run jobs in other processes, so that a native library's crash or hang is only an error.

A file or a text can make such a library abort, exhaust the memory or spin while it holds the GIL,
and no check beforehand catches every case. A worker ends itself when it runs out of time.
"""

import faulthandler
import gc
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

T = TypeVar("T")

LOADING_SIZE = 3 * limits.MB
"""Opening a tokenizer gets as much time as a text of this size."""

_WAIT_FOR_WARM_SECONDS = 1.0
_MONTH = 30 * 86_400
_TIMED_OUT = 1  # The status with which faulthandler's watchdog exits.
# With -P and the parent's path, nothing is imported from the directory that the user is in.
_START = "import sys; sys.path[:] = sys.argv[1:]; import {}; tokviz.runtime.workers.serve()"

_allowed: list[float] = []
"""In a worker, the seconds that each open `time_limit` allows. Elsewhere, empty."""


class WorkerLimits(NamedTuple):
    """What a pool's workers may take, and what to say of one that took more."""

    stalled: str = (
        "the tokenizer did not finish in time. Look for a regex in it that backtracks, or allow "
        f"more seconds with {limits.TIMEOUT_VARIABLE}."
    )
    died: str = (
        "the tokenizer crashed or ran out of memory. Try a shorter text. If that fails too, the "
        "file is at fault: export it again."
    )
    time_share: float = 1
    memory: int = 0
    """In bytes. By default half of the machine's, which spares the system a choice of victim."""


class Pool:
    """Workers start when they are needed, and end with this process."""

    def __init__(self, size: int, caps: WorkerLimits | None = None) -> None:
        self._size, self._caps = size, caps or WorkerLimits()
        self._idle: list[_Worker] = []
        self._busy: list[_Worker] = []
        self._changed = threading.Condition()

    def run(self, job: Callable[[], T], origin: str, size: int = 0, key: Hashable = None) -> T:
        """`origin` opens the message if the worker dies. A job's time grows with `size`, its
        bytes of input. Jobs with one `key` go to one worker, which has their tokenizer open."""
        seconds = limits.seconds(size) * self._caps.time_share
        worker = self._take(key)
        try:
            outcome = worker.run(job, origin, seconds)
        finally:
            with self._changed:
                self._busy.remove(worker)
                if worker.process.poll() is None:
                    self._idle.append(worker)
                self._changed.notify_all()
        if isinstance(outcome, Exception):
            raise outcome
        result: T = outcome[0]
        return result

    def warm_up(self, *modules: str) -> None:
        """Start a worker ahead of its first job, and let it import what that will need."""
        with self._changed:
            if not self._idle and not self._busy:
                self._idle.append(_Worker(self._caps, modules))

    def _take(self, key: Hashable) -> "_Worker":
        patient_until = time.monotonic() + _WAIT_FOR_WARM_SECONDS
        with self._changed:
            while True:
                self._idle = [worker for worker in self._idle if worker.process.poll() is None]
                warm = [worker for worker in self._idle if key in worker.keys]
                worth_waiting = key is not None and any(key in w.keys for w in self._busy)
                if warm or not (worth_waiting and time.monotonic() < patient_until):
                    if not self._idle and len(self._busy) < self._size:
                        self._idle.append(_Worker(self._caps))
                    if self._idle:
                        break
                self._changed.wait(_WAIT_FOR_WARM_SECONDS / 4)
            worker = (warm or self._idle)[0]
            self._idle.remove(worker)
            self._busy.append(worker)
            if key not in worker.keys:
                worker.keys.append(key)
            return worker


class _Worker:
    def __init__(self, caps: WorkerLimits, modules: Sequence[str] = ()) -> None:
        self._caps = caps
        start = _START.format(", ".join([__name__, *modules]))
        self.keys: deque[Hashable] = deque(maxlen=16)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", start, *filter(None, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Where Rust prints each panic, before it is raised.
            start_new_session=True,  # Ctrl-C is for the parent to handle.
        )
        self._stop = weakref.finalize(self, _stop, self.process)

    def run(self, job: Callable[[], object], origin: str, seconds: float) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        request = pickle.dumps((os.getcwd(), seconds, self._caps.memory, job))  # noqa: PTH109
        try:
            self.process.stdin.write(request)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.process.wait()
            self._stop()
        except BaseException:
            self._stop()
            raise
        cause = self._caps.stalled if status == _TIMED_OUT else self._caps.died
        return TokvizError(f"{origin}: {cause}")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:  # Closes the pipes, and waits.
        pass


@contextmanager
def time_limit(size: int) -> Iterator[None]:
    """In a worker, give this step the time for so many bytes, and then start the job's anew."""
    if not _allowed:
        yield
        return
    _allowed.append(limits.seconds(size))
    _arm()
    try:
        yield
    finally:
        _allowed.pop()
        _arm()


def _arm() -> None:
    faulthandler.dump_traceback_later(
        min(_allowed[-1], _MONTH), exit=True
    )  # A thread that needs no GIL.


def serve() -> None:
    """A worker's main loop."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not mix with the answers.
    gc.set_threshold(100_000)  # Vocabularies are many small objects, and none is in a cycle.
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        try:
            directory, seconds, memory, job = pickle.load(requests)
            os.chdir(directory)
            _cap_memory(memory)
            _allowed[:] = [seconds]
            _arm()
            answer = pickle.dumps((job(),))
        except MemoryError:
            os.abort()
        except Exception as error:
            fault = (
                error if isinstance(error, TokvizError) else RuntimeError(traceback.format_exc())
            )
            answer = pickle.dumps(fault)
        faulthandler.cancel_dump_traceback_later()
        answers.write(answer)
        answers.flush()
        job = answer = b""


def _cap_memory(most: int) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        most = most or os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > most:
            resource.setrlimit(resource.RLIMIT_DATA, (most, hard))
