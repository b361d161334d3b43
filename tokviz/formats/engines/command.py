"""`exec:COMMAND`: a child that reads a JSON string per line, and answers with a list of ids."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from queue import Empty, SimpleQueue
from typing import IO

from tokviz.core import limits
from tokviz.core.backend import Backend, Card
from tokviz.core.errors import TokvizError
from tokviz.formats.engines.backend import Engine

_PROTOCOL = "It must answer each line with one JSON list of ids, and flush."
_ANSWER_BYTES = 12 * (limits.TEXT_BYTES + limits.PADDED_LENGTH)


def open_command(command: str, vocabulary: tuple[str, Backend] | None) -> Backend:
    """Nothing is started before the first text."""
    if vocabulary is None:
        notice = "An engine gives only ids. To see its pieces, name a tokenizer with --vocabulary."
        return Engine(Card("exec", "Unknown", 0, notices=[notice]), _Command(command).encode, None)
    name, backend = vocabulary
    notice = f"The ids are the engine's. Pieces, spans and decoded text come from {name}."
    card = replace(backend.card, format="exec", notices=[notice])
    return Engine(card, _Command(command).encode, backend)


class _Command:
    """After a failure the child is ended, and the next text starts another."""

    def __init__(self, command: str) -> None:
        self._name = f"exec:{command}"
        try:
            words = shlex.split(command, posix=sys.platform != "win32")
        except ValueError as error:
            raise TokvizError(f"{self._name}: {error}. Quote it as in a shell.") from error
        if not words:
            raise TokvizError("exec: has no command after it.")
        self._words = [os.path.expanduser(word) for word in words]  # noqa: PTH111
        self._child: _Child | None = None
        self._lock = threading.Lock()

    def encode(self, texts: list[str], specials: bool) -> list[list[int]]:
        """The protocol has no switch for a template, so that is what the empty text gives."""
        batch = self._ask(texts)
        if specials:
            return batch
        before, after = self._template
        return [
            ids[len(before) : len(ids) - len(after)]
            if ids[: len(before)] + ids[max(len(before), len(ids) - len(after)) :] == before + after
            else ids
            for ids in batch
        ]

    @cached_property
    def _template(self) -> tuple[list[int], list[int]]:
        empty, word = self._ask(["", "a"])
        cut = next((n for n, id in enumerate(empty) if word[n : n + 1] != [id]), len(empty))
        return empty[:cut], empty[cut:]

    def _ask(self, texts: list[str]) -> list[list[int]]:
        with self._lock:
            try:
                self._child = self._child or _Child(self._words)
                return self._child.ask(texts)
            except BaseException as error:
                if self._child:
                    self._child.stop()
                self._child = None
                if isinstance(error, OSError):
                    cause = f"cannot be started: {error.strerror}. Check the command."
                    raise TokvizError(f"{self._name}: {cause}") from error
                if isinstance(error, TokvizError):
                    raise TokvizError(f"{self._name}: {error}") from error
                raise


class _Child:
    """Each pipe has a thread, so that a full one never blocks the wait for an answer."""

    def __init__(self, words: list[str]) -> None:
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(
            words, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self._questions: SimpleQueue[bytes | None] = SimpleQueue()
        self._answers: SimpleQueue[bytes] = SimpleQueue()
        self._awaited = threading.Semaphore(1)  # One more than asked for, to notice a surplus.
        self._complaints: deque[bytes] = deque(maxlen=2)
        self.stop = weakref.finalize(self, _stop, process, self._questions, self._awaited)
        self._listener = _start(_listen, process.stderr, self._complaints)
        _start(_write, process.stdin, self._questions)
        _start(_read, process.stdout, self._answers, self._awaited)

    def ask(self, texts: list[str]) -> list[list[int]]:
        if texts:
            self._questions.put("".join(f"{json.dumps(text)}\n" for text in texts).encode())
            self._awaited.release(len(texts))
        answers = [self._answer(limits.seconds(len(text))) for text in texts]
        with suppress(Empty):
            if surplus := self._answers.get_nowait():
                raise TokvizError(f"it gave one answer too many, {_quote(surplus)}. {_PROTOCOL}")
            self._answers.put(surplus)
        return answers

    def _answer(self, seconds: float) -> list[int]:
        try:
            line = self._answers.get(timeout=seconds)
        except Empty:
            raise TokvizError(
                f"no answer in {seconds:.0f} seconds. {_PROTOCOL} "
                f"If it is only slow, allow more seconds with {limits.TIMEOUT_VARIABLE}."
            ) from None
        if not line:
            raise TokvizError(f"{self._last_words()} {_PROTOCOL}")
        with suppress(ValueError, RecursionError):
            ids = json.loads(line)
            if isinstance(ids, list) and all(type(id) is int and 0 <= id < 2**32 for id in ids):
                return ids
        raise TokvizError(f"it answered {_quote(line)}. {_PROTOCOL}")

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


def _start(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def _write(pipe: IO[bytes], questions: "SimpleQueue[bytes | None]") -> None:
    with suppress(OSError), pipe:
        for question in iter(questions.get, None):
            pipe.write(question)
            pipe.flush()


def _read(pipe: IO[bytes], answers: "SimpleQueue[bytes]", awaited: threading.Semaphore) -> None:
    with pipe:
        while awaited.acquire() and (line := pipe.readline(_ANSWER_BYTES)):
            answers.put(line)
    answers.put(b"")


def _listen(pipe: IO[bytes], complaints: deque[bytes]) -> None:
    with pipe:
        for chunk in iter(partial(os.read, pipe.fileno(), 4096), b""):
            complaints.append(chunk)


def _stop(
    process: "subprocess.Popen[bytes]",
    questions: "SimpleQueue[bytes | None]",
    awaited: threading.Semaphore,
) -> None:
    """With all that the child started."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    questions.put(None)
    awaited.release(100_000)  # Lets the reader drain the pipe and end.


def _quote(line: bytes) -> str:
    return repr(line[:200].decode(errors="replace").strip())
