"""Where a command's results go: standard output, and files."""

import argparse
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import rich.console

from tokviz.render.json_output import to_json
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import replacing


class Console(rich.console.Console):
    def on_broken_pipe(self) -> None:
        """After `| head` it falls silent, and the command keeps its own exit status."""
        with suppress(SystemExit):
            super().on_broken_pipe()


def print_json(fields: Mapping[str, object]) -> None:
    try:
        print(to_json(fields), flush=True)
    except BrokenPipeError:
        Console().on_broken_pipe()


def check_places(arguments: argparse.Namespace, more: Iterable[Path] = ()) -> None:
    """Nothing that a command reads or writes may be replaced by what it writes."""
    given = vars(arguments)
    inputs = [given.get("file"), given.get("snapshot"), *(given.get("corpus") or ()), *more]
    outputs = [*filter(None, map(given.get, ("html", "csv", "out")))]
    if len({out.resolve() for out in outputs}) < len(outputs):
        raise TokvizError(f"{outputs[0]}: it is named for two outputs. Name another for one.")
    for out in outputs:
        if out.is_file() and any(
            out.resolve().is_relative_to(own.resolve()) for own in inputs if own
        ):
            raise TokvizError(f"{out}: the command reads this file. Name another for the output.")


def write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)
