"""The transformers of another Python environment, as a program in a child process."""

import json
import os
from pathlib import Path
from typing import Any

from tokviz.formats.engines.child import Child
from tokviz.formats.engines.program import ChatRequest, Program, Prompt, RefusalError
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.model.backend import EncodedBatch
from tokviz.model.piece import Piece
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, TransientError, in_one_line

_SCRIPT = Path(__file__).with_name("interpreter_script.py")
_SLOWEST = 5 * limits.MB
"""Each request gets the time of so much text, since importing transformers can take a minute."""


class Interpreter(Program):
    title = "transformers"

    def __init__(self, python: str) -> None:
        """Start an interpreter, named by its file or its environment's directory."""
        self.name, path = python, os.path.expanduser(python)  # noqa: PTH111
        inside = (Path(path, name) for name in ("bin/python", "Scripts/python.exe", "python.exe"))
        path = str(next(filter(os.path.isfile, inside), path))
        try:
            self._child = Child([path, "-c", _SCRIPT.read_text(encoding="utf-8")])
        except OSError as error:
            cause = f"it cannot be started ({error.strerror})"
            raise TokvizError(f"{python}: {cause}. Name an environment's python.") from error
        try:
            self.about = f"{self.title} {self._ask('version')}"
        except RefusalError as error:
            self.close()
            cause = f"it cannot import transformers ({error.reason})"
            raise TokvizError(f"{python}: {cause}. Install that there.") from error

    def load(self, folder: Path) -> str:
        """Load a folder with `AutoTokenizer`, and return the class. It never runs remote code."""
        return str(self._ask("load", str(folder.absolute())))

    def close(self) -> None:
        self._child.stop()

    def spellings(self) -> dict[int, str]:
        return {id: spelling for spelling, id in self._ask("vocabulary").items()}

    def encode(self, texts: list[str], specials: bool) -> EncodedBatch:
        return EncodedBatch.of(self._ask("encode", texts, specials) if texts else [])

    def tokens(self, text: str, specials: bool) -> list[Piece]:
        ids, space = (self.encode([t], specials).ids.tolist() for t in (text, "a a"))
        spelling = Spelling.guessed(self._ask("spellings", space))
        spelled = zip(ids, self._ask("spellings", ids), strict=True)
        return [spelling.piece(id, token or f"<id {id}>") for id, token in spelled]

    def decode(self, ids: list[int]) -> str:
        return str(self._ask("decode", ids))

    def prompt(self, chat: ChatRequest) -> Prompt:
        options = {"tools": chat.tools, "add_generation_prompt": chat.add_generation_prompt}
        text, ids = self._ask("prompt", chat.messages, {**options, **chat.variables})
        return Prompt(text, ids)

    def _ask(self, *request: object) -> Any:
        try:
            result, error = json.loads(
                self._child.ask_line(json.dumps(request, default=str), _SLOWEST)
            )
        except ValueError as failure:
            self.close()
            cause = str(failure).partition(" It must ")[0].rstrip(".")
            raise TransientError(f"{self.name}: {cause}. Check that it is a Python.") from failure
        if error:
            raise RefusalError(self.name, in_one_line(error))
        return result
