"""The process behind an `exec:` engine."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, Full, Queue, SimpleQueue
from typing import IO

import numpy as np

from tokviz.model.backend import EncodedBatch
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

_PROTOCOL = "It must answer each line with one JSON list of ids, and flush."
_COMMA = re.compile(rb"(?<!\s)\s*+,\s*+")
_CHUNK = 1 << 16


class Child:
    """Each pipe has a thread, so that a full one never blocks the wait for an answer."""

    def __init__(self, words: list[str]) -> None:
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(
            words, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self._questions: SimpleQueue[bytes | None] = SimpleQueue()
        self._answers: Queue[bytes] = Queue(64)
        self._complaints: deque[bytes] = deque(maxlen=2)
        stopped = threading.Event()
        self.stop = weakref.finalize(self, _stop, process, self._questions, stopped)
        self._listener = _start(_listen, process.stderr, self._complaints)
        _start(_write, process.stdin, self._questions)
        _start(_read, process.stdout, self._answers, stopped)

    def ask(self, texts: list[str]) -> EncodedBatch:
        if not texts:
            return EncodedBatch.of([])
        question = ("\n".join(map(json.encoder.encode_basestring_ascii, texts)) + "\n").encode()
        self._questions.put(question)
        room = 12 * (len(question) + limits.PADDED_LENGTH)
        *lines, rest = self._receive(len(texts), max(map(len, texts)), room).split(b"\n")
        encoded = _parse(lines)
        if len(lines) > len(texts) or rest.strip():
            surplus = _quote([*lines, rest][len(texts)])
            raise TokvizError(f"it gave one answer too many, {surplus}. {_PROTOCOL}")
        return encoded

    def _receive(self, count: int, longest: int, room: int) -> bytes:
        seconds, chunks = limits.seconds(longest), []
        deadline = time.monotonic() + seconds
        while count > 0:
            try:
                chunk = self._answers.get(timeout=max(deadline - time.monotonic(), 0))
            except Empty:
                raise TokvizError(
                    f"no answer in {seconds:.0f} seconds. {_PROTOCOL} "
                    f"If it is only slow, allow more seconds with {limits.TIMEOUT_VARIABLE}."
                ) from None
            chunks.append(chunk)
            room -= len(chunk)
            if not chunk or room < 0 or not chunks[0].lstrip().startswith(b"["):
                if not (answer := b"".join(chunks)).strip() or (
                    not chunk and answer.endswith(b"\n")
                ):
                    _parse(answer.splitlines())
                    raise TokvizError(f"{self._last_words()} {_PROTOCOL}")
                raise TokvizError(f"it answered {_quote(answer)}. {_PROTOCOL}")
            if ends := chunk.count(b"\n"):
                count, deadline = count - ends, time.monotonic() + seconds
        return b"".join(chunks)

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode
        self.stop()
        self._listener.join(1)
        lines = b"".join(self._complaints).strip().splitlines()
        ending = "closed its output" if status is None else f"exited with status {status}"
        return f"it {ending} before it answered" + (
            f", saying {_quote(lines[-1])}." if lines else "."
        )


def _parse(lines: list[bytes]) -> EncodedBatch:
    """All lines at once and with no object per id: a corpus job spends much of its time here."""
    lists = [line.strip() for line in lines]
    insides = [own[1:-1].strip() for own in lists]
    data = b",".join(filter(None, insides)).replace(b", ", b",")
    if data.translate(None, b"0123456789,"):
        data = _COMMA.sub(b",", data)
    numbers = not data.translate(None, b"0123456789,") and b",," not in b",%b," % (data or b"0")
    if numbers and all(own[:1] + own[-1:] == b"[]" for own in lists):
        ids = np.fromstring(data, np.int64, sep=",")
        if ids.max(initial=0) < 2**32:
            lengths = [inside.count(b",") + bool(inside) for inside in insides]
            return EncodedBatch(ids, np.array(lengths, np.int64))
    for line in lines if len(lines) > 1 else ():
        _parse([line])
    raise TokvizError(f"it answered {_quote(lines[0])}. {_PROTOCOL}")


def _start(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def _write(pipe: IO[bytes], questions: "SimpleQueue[bytes | None]") -> None:
    with suppress(OSError), pipe:
        for question in iter(questions.get, None):
            pipe.write(question)
            pipe.flush()


def _read(pipe: IO[bytes], answers: "Queue[bytes]", stopped: threading.Event) -> None:
    with pipe:
        chunk: bytes | None = None
        while not stopped.is_set():
            chunk = os.read(pipe.fileno(), _CHUNK) if chunk is None else chunk
            with suppress(Full):
                answers.put(chunk, timeout=1)
                if not chunk:
                    return
                chunk = None


def _listen(pipe: IO[bytes], complaints: deque[bytes]) -> None:
    with pipe:
        for chunk in iter(partial(os.read, pipe.fileno(), 4096), b""):
            complaints.append(chunk)


def _stop(
    process: "subprocess.Popen[bytes]",
    questions: "SimpleQueue[bytes | None]",
    stopped: threading.Event,
) -> None:
    """With all that the child started."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    questions.put(None)
    stopped.set()


def _quote(answer: bytes) -> str:
    return repr(answer[:200].decode(errors="replace").strip().partition("\n")[0])
