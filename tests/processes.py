"""Start tokviz as a program, and wait for what it does."""

import signal
import socket
import sys
import time

TOKVIZ = [sys.executable, "-m", "tokviz"]
POLL_SECONDS = 0.05


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds):
    """Poll the condition, and return whether it came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def heed_signals():
    """Undo what a child inherits from a test run in the background, or under nohup."""
    for ignored in (signal.SIGINT, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_DFL)
