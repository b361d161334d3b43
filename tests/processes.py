"""Start tokviz as a program, and wait for what it does."""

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
