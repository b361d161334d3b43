"""Run jobs in other processes, so that a native library's crash or hang is only an error.

A file or a text can make such a library abort, exhaust the memory or spin while it holds the GIL,
and no check beforehand catches every case. So `Pool.run` pickles a job to a worker's standard
input, and `serve`, in the worker, pickles the result or the error back. A worker ends itself when
it runs out of time, and the pool starts another when it needs one. No worker outlives its parent.

A worker's standard error is discarded, since Rust prints every panic there, even one that becomes
a plain message. With TOKVIZ_DEBUG=1 it reaches the user's: panics, the stack of a worker that hung
or crashed, and the traceback of each job that fails.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from tokviz.runtime import limits, processes
from tokviz.runtime.errors import SHOWN_ERRORS, TokvizError, TransientError, debugging
from tokviz.runtime.quick_numpy import import_numpy

T = TypeVar("T")

LOADING_SIZE = 3 * limits.MB
"""Opening a tokenizer gets as much time as a text of this size."""

GC_THRESHOLD = 100_000
"""Imports and vocabularies make many small objects and no garbage, so collecting is put off."""

_WAIT_FOR_WARM_SECONDS = 1.0
"""How long a job waits for the busy worker that has its tokenizer open, before it takes another."""
_KEYS_PER_WORKER = 16
_LONGEST_TIMEOUT_SECONDS = 30 * 86_400
_STOPPED_FROM_OUTSIDE = {"SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"}
_TIMED_OUT_STATUS = 1 if sys.platform == "win32" else None
"""The status with which faulthandler's watchdog exits. Windows has no other timer."""
_TIMER_SIGNALS = {"SIGALRM", "SIGPROF"}
# With -P and the parent's path, nothing is imported from the directory that the user is in.
_WORKER_PROGRAM = (
    f"import gc, sys; gc.set_threshold({GC_THRESHOLD}); sys.path[:] = sys.argv[1:]; "
    "import tokviz.runtime.workers; tokviz.runtime.workers.serve(*{modules!r})"
)

_time_limits: list[float] = []
"""In a worker, the seconds allowed to the job and then to each open `time_limit`. Else empty."""
_counts_cpu_time = False
"""In a worker, its pool's `WorkerLimits.counts_cpu_time`."""


class WorkerError(TokvizError):
    """A job made its worker crash, or run out of time or memory."""

    cause = ""
    """The message, without the name of the tokenizer or the template before it."""


class WorkerLimits(NamedTuple):
    """What a pool's workers may take, and what to say of one that took more."""

    stalled: str = (
        "the tokenizer did not finish in time. Look for a regex in it that backtracks, or "
        f"{limits.ALLOW_MORE_TIME}"
    )
    died: str = (
        "the tokenizer crashed or ran out of memory. Try a shorter text. If that fails too, the "
        "file is at fault: export it again."
    )
    time_share: float = 1
    """A factor on the time that `limits.seconds` allows."""
    memory: int = 0
    """In bytes. By default half of the machine's, which spares the system a choice of victim."""
    counts_cpu_time: bool = False
    """Whether the time limit is on CPU time, which other work on the machine does not change."""
    niceness: int = 0
    """How readily they leave the processor to other programs, from 0 to 19. Not on Windows."""


class Pool:
    """Up to `size` workers, which start when they are needed and end with this process."""

    def __init__(self, size: int, worker_limits: WorkerLimits | None = None) -> None:
        self._size = size
        self._limits = worker_limits or WorkerLimits()
        self._idle: list[_Worker] = []
        self._busy: list[_Worker] = []
        self._changed = threading.Condition()

    def run(self, job: Callable[[], T], origin: str, size: int = 0, key: Hashable = None) -> T:
        """Run a job that can be pickled in a worker, and return its result or raise its error.

        `origin` opens the message if the worker dies. The time allowed grows with `size`, the
        job's bytes of input. Jobs with one `key` go to one worker, which has their tokenizer open.
        """
        seconds = limits.seconds(size) * self._limits.time_share
        with time_limit(0, share=0):  # If this is a worker too, the other one keeps the time.
            worker = self._take(key)
            try:
                outcome = worker.run(job, origin, seconds)
            finally:
                with self._changed:
                    self._busy.remove(worker)
                    if worker.alive:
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
                self._idle.append(_Worker(self._limits, modules))

    def _take(self, key: Hashable) -> "_Worker":
        """Wait for a worker and mark it busy. Prefer a warm one, which has seen `key` before."""
        patient_until = time.monotonic() + _WAIT_FOR_WARM_SECONDS
        with self._changed:
            while True:
                self._idle = [worker for worker in self._idle if worker.alive]
                warm = [worker for worker in self._idle if key in worker.keys]
                warm_but_busy = key is not None and any(key in w.keys for w in self._busy)
                worth_waiting = not warm and warm_but_busy and time.monotonic() < patient_until
                if not worth_waiting:
                    if not self._idle and len(self._busy) < self._size:
                        self._idle.append(_Worker(self._limits))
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
    """The parent's end of one worker process."""

    def __init__(self, worker_limits: WorkerLimits, modules: Sequence[str] = ()) -> None:
        self._limits = worker_limits
        self.keys: deque[Hashable] = deque(maxlen=_KEYS_PER_WORKER)
        program = _WORKER_PROGRAM.format(modules=[*modules])
        words = [sys.executable, "-P", "-c", program, *filter(None, sys.path)]
        try:
            self.process = processes.start(words, None if debugging() else subprocess.DEVNULL)
        except OSError as error:
            raise TransientError(f"tokviz cannot start a worker: {error.strerror}.") from error
        self._stop = weakref.finalize(self, _stop, self.process)
        if worker_limits.niceness:
            processes.make_nice(self.process, worker_limits.niceness)

    @property
    def alive(self) -> bool:
        """Whether the process is still running."""
        return self.process.poll() is None

    def run(self, job: Callable[[], object], origin: str, seconds: float) -> Any:
        """Return the job's result in a tuple of one, or else the exception to raise."""
        assert self.process.stdin
        assert self.process.stdout
        request = pickle.dumps((os.getcwd(), seconds, self._limits, job))  # noqa: PTH109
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
        ending = next((known.name for known in signal.Signals if known == -status), "")
        if ending in _STOPPED_FROM_OUTSIDE:
            return TransientError(
                f"A worker process of tokviz was stopped from outside ({ending}), perhaps because "
                "the machine was short of memory. Try again."
            )
        timed_out = ending in _TIMER_SIGNALS or status == _TIMED_OUT_STATUS
        cause = self._limits.stalled if timed_out else self._limits.died
        error = WorkerError(f"{origin}: {cause}")
        error.cause = cause
        return error


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:  # Closes the pipes, and waits.
        pass


@contextmanager
def time_limit(size: int, share: float = 1) -> Iterator[None]:
    """Give one step of a job `share` of the time for `size` bytes, then restart the job's own.

    A `share` of 0 lifts the limit. Outside a worker this does nothing.
    """
    seconds = limits.seconds(size) * share
    if not _time_limits:
        yield
        return
    _time_limits.append(seconds)
    _set_timer(seconds)
    try:
        yield
    finally:
        _time_limits.pop()
        _set_timer(_time_limits[-1])


def _set_timer(seconds: float) -> None:
    """End this process after so many seconds, or for 0 never. Neither timer needs the GIL."""
    seconds = min(seconds, _LONGEST_TIMEOUT_SECONDS)
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF if _counts_cpu_time else signal.ITIMER_REAL, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def serve(*modules: str) -> None:
    """Import the modules, and answer jobs until standard input closes: a worker's main loop."""
    global _counts_cpu_time
    if modules:
        import_numpy()
    for module in modules:
        import_module(module)
    processes.exit_with_parent()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not mix with the answers.
    if debugging():
        faulthandler.enable()
    if sys.platform != "win32":
        for timer_signal in (signal.SIGALRM, signal.SIGPROF):
            signal.signal(timer_signal, signal.SIG_DFL)  # The parent may have ignored it.
            if debugging():
                faulthandler.register(timer_signal, chain=True)
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        try:
            directory, seconds, worker_limits, job = pickle.load(requests)
            os.chdir(directory)
            _cap_memory(worker_limits.memory)
            _time_limits[:], _counts_cpu_time = [seconds], worker_limits.counts_cpu_time
            _set_timer(seconds)
            answer = pickle.dumps((job(),))
        except MemoryError:
            try:
                _print_traceback_if_debugging()
            finally:
                os.abort()
        except SHOWN_ERRORS as error:
            _print_traceback_if_debugging()  # A pickle keeps neither the stack nor the causes.
            answer = pickle.dumps(error)
        except Exception:
            _print_traceback_if_debugging()
            answer = pickle.dumps(RuntimeError(traceback.format_exc()))
        _set_timer(0)
        answers.write(answer)
        answers.flush()
        job = answer = b""  # Both can be large, and the next job may be long in coming.


def _print_traceback_if_debugging() -> None:
    if debugging():
        print(f"In worker {os.getpid()}:\n{traceback.format_exc()}", file=sys.stderr, flush=True)


def _cap_memory(most: int) -> None:
    """On Linux, let this process allocate `most` bytes, or half of the memory if that is 0."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        most = most or os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > most:
            resource.setrlimit(resource.RLIMIT_DATA, (most, hard))
