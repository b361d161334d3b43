"""`exec:COMMAND`: a child that reads a JSON string per line, and answers with a list of ids."""

import os
import shlex
import sys
import threading
from dataclasses import replace
from functools import cached_property

import numpy as np

from tokviz.formats.engines.backend import Engine
from tokviz.formats.engines.child import Child
from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.runtime.errors import TokvizError


def open_command(command: str, vocabulary: tuple[str, Backend] | None) -> Backend:
    """Nothing is started before the first text."""
    if vocabulary is None:
        notice = "An engine gives only ids. To see its pieces, name a tokenizer with --vocabulary."
        return Engine(
            TokenizerInfo("exec", "Unknown", 0, notices=[notice]), Command(command).encode, None
        )
    name, backend = vocabulary
    notice = f"The ids are the engine's. Pieces, spans and decoded text come from {name}."
    info = replace(backend.info, format="exec", notices=[notice])
    return Engine(info, Command(command).encode, backend)


class Command:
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
        self._child: Child | None = None
        self._lock = threading.Lock()

    def encode(self, texts: list[str], specials: bool) -> EncodedBatch:
        """The protocol has no switch for a template, so that is what the empty text gives."""
        batch = self._ask(texts)
        before, after = ([], []) if specials else self._template
        if not before and not after:
            return batch
        ends = np.cumsum(batch.lengths)
        starts, template = ends - batch.lengths, before + after
        roomy = np.flatnonzero(batch.lengths >= len(template))
        places = np.hstack(
            [
                starts[roomy, None] + np.arange(len(before)),
                ends[roomy, None] + np.arange(-len(after), 0),
            ]
        )
        framed = (batch.ids[places] == template).all(axis=1)
        lengths = batch.lengths.copy()
        lengths[roomy[framed]] -= len(template)
        return EncodedBatch(np.delete(batch.ids, places[framed].ravel()), lengths)

    @cached_property
    def _template(self) -> tuple[list[int], list[int]]:
        empty, word = (ids.tolist() for ids in self._ask(["", "a"]).split())
        cut = next((n for n, id in enumerate(empty) if word[n : n + 1] != [id]), len(empty))
        return empty[:cut], empty[cut:]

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
