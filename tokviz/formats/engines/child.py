"""The process behind an `exec:` engine."""

import binascii
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, Full, Queue, SimpleQueue
from typing import IO

import numpy as np

from tokviz.model.backend import EncodedBatch
from tokviz.runtime import limits, processes
from tokviz.runtime.errors import TokvizError, debugging

_STDERR_TAIL_BYTES = 8192
_PROTOCOL = "It must answer each line with one JSON list of ids, and flush."
_COMMA = re.compile(rb"(?<!\s)\s*+,\s*+")
_PACKED = b"[:"
_CHUNK = 1 << 16


class Child:
    """A running engine. Each pipe has a thread, so a full one never blocks the wait for answers."""

    def __init__(self, words: list[str]) -> None:
        self._process = process = processes.start(words, stderr=subprocess.PIPE)
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._answers: Queue[bytes] = Queue(64)
        self._stderr_tail = bytearray()
        stopped = threading.Event()
        self.stop = weakref.finalize(self, _stop, process, self._requests, stopped)
        self._stderr_reader = _start(_keep_tail, process.stderr, self._stderr_tail)
        _start(_write, process.stdin, self._requests)
        _start(_read, process.stdout, self._answers, stopped)

    def ask(self, texts: list[str]) -> EncodedBatch:
        """Send the texts, a JSON string on each line, and return the ids that come back."""
        if not texts:
            return EncodedBatch.of([])
        request = ("\n".join(map(json.encoder.encode_basestring_ascii, texts)) + "\n").encode()
        self._requests.put(request)
        bytes_allowed = 12 * (len(request) + limits.PADDED_LENGTH)
        *lines, rest = self._receive(len(texts), max(map(len, texts)), bytes_allowed).split(b"\n")
        encoded = _parse(lines)
        if len(lines) > len(texts) or rest.strip():
            surplus = _quote([*lines, rest][len(texts)])
            raise TokvizError(f"it gave one answer too many, {surplus}. {_PROTOCOL}")
        return encoded

    def ask_line(self, request: str, size: int) -> bytes:
        """Send one line, and return the list that comes back within the time for `size` bytes."""
        self._requests.put(f"{request}\n".encode())
        return self._receive(1, size, limits.TOKENIZER_FILE_BYTES)

    def _receive(self, count: int, longest: int, bytes_allowed: int) -> bytes:
        """Wait for `count` lines, each as long as a text of `longest` characters may take."""
        seconds, chunks = limits.seconds(longest), []
        deadline = time.monotonic() + seconds
        while count > 0:
            try:
                chunk = self._answers.get(timeout=max(deadline - time.monotonic(), 0))
            except Empty:
                raise TokvizError(
                    f"no answer in {seconds:.0f} seconds. {_PROTOCOL} "
                    f"If it is only slow, {limits.ALLOW_MORE_TIME}"
                ) from None
            chunks.append(chunk)
            bytes_allowed -= len(chunk)
            if not chunk or bytes_allowed < 0 or not chunks[0].lstrip().startswith(b"["):
                answer = b"".join(chunks)
                closed_between_lines = not chunk and answer.endswith(b"\n")
                if not answer.strip() or closed_between_lines:
                    _parse(answer.splitlines())
                    raise TokvizError(f"{self._describe_exit()} {_PROTOCOL}")
                raise TokvizError(f"it answered {_quote(answer)}. {_PROTOCOL}")
            if ends := chunk.count(b"\n"):
                count, deadline = count - ends, time.monotonic() + seconds
        return b"".join(chunks)

    def _describe_exit(self) -> str:
        """Say how the child ended, with the last line of its standard error."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode
        self.stop()
        self._stderr_reader.join(1)
        lines = bytes(self._stderr_tail).strip().splitlines()
        ending = "closed its output" if status is None else f"exited with status {status}"
        saying = f", saying {_quote(lines[-1])}" if lines else ""
        return f"it {ending} before it answered{saying}."


def _parse(lines: list[bytes]) -> EncodedBatch:
    """Parse lines that each hold a JSON list of ids.

    All are parsed at once, with no object per id: a corpus job spends much of its time here.
    """
    lists = [line.strip() for line in lines]
    if lines and lines[0].startswith(_PACKED):
        return _unpack(lists)
    insides = [line[1:-1].strip() for line in lists]
    data = b",".join(filter(None, insides)).replace(b", ", b",")
    if data.translate(None, b"0123456789,"):
        data = _COMMA.sub(b",", data)
    numbers = not data.translate(None, b"0123456789,") and b",," not in b",%b," % (data or b"0")
    if numbers and all(line[:1] + line[-1:] == b"[]" for line in lists):
        ids = np.fromstring(data, np.int64, sep=",")
        if ids.max(initial=0) < 2**32:
            lengths = [inside.count(b",") + bool(inside) for inside in insides]
            return EncodedBatch(ids, np.array(lengths, np.int64))
    if len(lines) > 1:  # Find the line that is wrong, for the message.
        for line in lines:
            _parse([line])
    raise TokvizError(f"it answered {_quote(lines[0])}. {_PROTOCOL}")


def _unpack(lines: list[bytes]) -> EncodedBatch:
    """Parse lines that each hold `[:`, the ids as little-endian uint32 in base64, and `]`."""
    rows = []
    for line in lines:
        try:
            row = binascii.a2b_base64(line[2:-1], strict_mode=True)
        except binascii.Error:
            row = None
        if row is None or len(row) % 4 or line[:2] + line[-1:] != _PACKED + b"]":
            raise TokvizError(f"it answered {_quote(line)}, which is not ids in base64.")
        rows.append(row)
    lengths = np.fromiter(map(len, rows), np.int64, len(rows)) // 4
    return EncodedBatch(np.frombuffer(b"".join(rows), "<u4").astype(np.int64), lengths)


def _start(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def _write(pipe: IO[bytes], requests: "SimpleQueue[bytes | None]") -> None:
    with suppress(OSError), pipe:
        for request in iter(requests.get, None):
            pipe.write(request)
            pipe.flush()


def _read(pipe: IO[bytes], answers: "Queue[bytes]", stopped: threading.Event) -> None:
    """Queue the child's output in chunks, and an empty one at its end."""
    with pipe:
        chunk: bytes | None = None
        while not stopped.is_set():
            chunk = os.read(pipe.fileno(), _CHUNK) if chunk is None else chunk
            with suppress(Full):
                answers.put(chunk, timeout=1)
                if not chunk:
                    return
                chunk = None


def _keep_tail(pipe: IO[bytes], stderr_tail: bytearray) -> None:
    """Keep the end of the child's standard error for messages. TOKVIZ_DEBUG shows all of it."""
    with pipe:
        for chunk in iter(partial(os.read, pipe.fileno(), 4096), b""):
            stderr_tail += chunk
            del stderr_tail[:-_STDERR_TAIL_BYTES]
            if debugging():
                print(chunk.decode(errors="replace"), end="", file=sys.stderr, flush=True)


def _stop(
    process: "subprocess.Popen[bytes]",
    requests: "SimpleQueue[bytes | None]",
    stopped: threading.Event,
) -> None:
    """Kill the child with all that it started, and end the threads."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    requests.put(None)
    stopped.set()


def _quote(answer: bytes) -> str:
    return repr(answer[:200].decode(errors="replace").strip().partition("\n")[0])
