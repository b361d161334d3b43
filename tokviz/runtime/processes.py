"""Start child processes that end with this one, however it ends."""

import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

_PIPE_BYTES = 2**20
"""Holds a whole batch, which would otherwise take turns with its reader many times."""


def start(words: Sequence[str], stderr: int | None) -> "subprocess.Popen[bytes]":
    """Start a program with piped input and output, in a session that Ctrl-C does not reach.

    On Linux it also inherits the read end of an idle pipe, set to send SIGKILL to its process group
    on any event. The only event is the write end closing, which the kernel does when this process
    ends. That needs no help from a child that is stuck in native code.
    """
    options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    options |= {"stderr": stderr, "start_new_session": True}
    if sys.platform != "linux":
        return subprocess.Popen(words, **options)
    import fcntl

    read_end, write_end = os.pipe()
    try:
        process = subprocess.Popen(words, pass_fds=[read_end], **options)
        fcntl.fcntl(read_end, fcntl.F_SETOWN, -process.pid)
        fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(OSError):  # The user's pipes have reached the system's limit.
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    except BaseException:
        os.close(write_end)
        raise
    finally:
        os.close(read_end)
    weakref.finalize(process, os.close, write_end)
    return process


def make_nice(process: "subprocess.Popen[bytes]", niceness: int) -> None:
    """Lower the priority of a child of `start`, where the system allows that."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, niceness)
            # Linux can share out the processor by session first, and the child has its own.
            Path(f"/proc/{process.pid}/autogroup").write_text(str(niceness))


def exit_with_parent() -> None:
    """In a child on a system other than Linux, start a thread that exits when the parent ends."""
    if sys.platform != "linux":
        import threading

        import psutil

        parent = psutil.Process(os.getppid())

        def wait_and_exit() -> None:
            parent.wait()
            os._exit(0)

        threading.Thread(target=wait_and_exit, daemon=True).start()


def treat_hangup_as_termination() -> None:
    """Turn SIGHUP, which a closing terminal sends, into SIGTERM. Under nohup it stays ignored."""
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
