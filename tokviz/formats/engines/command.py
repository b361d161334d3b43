"""`exec:COMMAND`: a child that reads a JSON string per line, and answers with a list of ids."""

import os
import re
import shlex
import sys
import threading
from dataclasses import replace
from functools import cached_property

import numpy as np

from tokviz.formats.engines.backend import Engine, engine_info
from tokviz.formats.engines.child import Child
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice, Option

_WINDOWS_WORD = re.compile(r"""\s*(?:'([^']*)'(?!\S)|((?:"[^"]*"|[^\s"])+))""")


def split_command(command: str) -> list[str]:
    """Split a command into words as a shell does. Raise `ValueError` for an unclosed quote.

    On Windows a backslash is an ordinary character, in quotes too, and so is an apostrophe within
    a word.
    """
    if not _is_windows():
        return shlex.split(command)
    words, position = [], 0
    while match := _WINDOWS_WORD.match(command, position):
        words.append(match[1] if match[2] is None else match[2].replace('"', ""))
        position = match.end()
    if command[position:].strip():
        raise ValueError("No closing quotation")
    return words


def with_file(command: str, file: str) -> str:
    """Put a path in place of each `{}`, quoted so that `split_command` gives it back whole."""
    if not _is_windows():
        return command.replace("{}", shlex.quote(file))
    # Word by word, since the user may have put quotes around the `{}` already.
    words = (word.replace("{}", file) for word in _words_of(command))
    return " ".join(f"'{word}'" if '"' in word else f'"{word}"' for word in words)


def _is_windows() -> bool:
    return sys.platform == "win32"


def _words_of(command: str) -> list[str]:
    try:
        return split_command(command)
    except ValueError as error:
        raise TokvizError(f"exec:{command}: {error}. Quote it as in a shell.") from error


def open_command(command: str, vocabulary: tuple[str, Backend] | None) -> Backend:
    """Make the backend for a command, with the name and backend of its vocabulary if it has one.

    Nothing is started before the first text.
    """
    if vocabulary is None:
        notice = Notice("only-ids", "An engine gives only ids.", Option.VOCABULARY)
        info = replace(engine_info("exec", None), notices=[notice])
        return Engine(info, Command(command).encode, None)
    name, backend = vocabulary
    sentence = f"The ids are the engine's. Pieces, spans and decoded text come from {name}."
    notice = Notice("borrowed-pieces", sentence)
    info = replace(engine_info("exec", backend), notices=[notice])
    return Engine(info, Command(command).encode, backend)


class Command:
    """Encodes through a child process. After a failure it is ended, and the next text starts
    another.
    """

    def __init__(self, command: str) -> None:
        self._name = f"exec:{command}"
        words = _words_of(command)
        if not words:
            raise TokvizError("exec: has no command after it.")
        self._words = [os.path.expanduser(word) for word in words]  # noqa: PTH111
        self._child: Child | None = None
        self._lock = threading.Lock()

    def encode(self, texts: list[str], specials: bool) -> EncodedBatch:
        """Return the child's ids, less its template's tokens unless `specials`.

        The protocol has no switch for the template, so its tokens are cut off here.
        """
        batch = self._ask(texts)
        before, after = ([], []) if specials else self._template
        if not before and not after:
            return batch
        ends = np.cumsum(batch.lengths)
        starts, template = ends - batch.lengths, before + after
        long_enough = np.flatnonzero(batch.lengths >= len(template))
        places = np.hstack(
            [
                starts[long_enough, None] + np.arange(len(before)),
                ends[long_enough, None] + np.arange(-len(after), 0),
            ]
        )
        has_template = (batch.ids[places] == template).all(axis=1)
        lengths = batch.lengths.copy()
        lengths[long_enough[has_template]] -= len(template)
        return EncodedBatch(np.delete(batch.ids, places[has_template].ravel()), lengths)

    @cached_property
    def _template(self) -> tuple[list[int], list[int]]:
        """Return the ids that come before and after each text: those that the empty text gives."""
        empty, word = (ids.tolist() for ids in self._ask(["", "a"]).split())
        slot = next((n for n, id in enumerate(empty) if word[n : n + 1] != [id]), len(empty))
        return empty[:slot], empty[slot:]

    def _ask(self, texts: list[str]) -> EncodedBatch:
        with self._lock:
            try:
                self._child = self._child or Child(self._words)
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
