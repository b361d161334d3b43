"""Send a command's results to standard output and to files."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Protocol, TypeVar

from rich.console import Console

from tokviz.render.json_output import to_json
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import replacing

_INPUT_FILES = ("file", "snapshot", "messages", "tools", "template")


class _Result(Protocol):
    @property
    def passed(self) -> bool: ...

    def to_dict(self) -> Mapping[str, object]: ...


_R = TypeVar("_R", bound=_Result)


def present(
    result: _R,
    arguments: argparse.Namespace,
    print_text: Callable[[Console, _R], None],
    html_report: Callable[[_R], str],
) -> int:
    """Print and write a result as --json and --html say, and return the exit status."""
    if arguments.html:
        write(arguments.html, html_report(result))
    if arguments.json:
        print_json(result.to_dict())
    else:
        print_text(Console(), result)
    return int(not result.passed)


def print_json(fields: Mapping[str, object]) -> None:
    print(to_json(fields))


def check_places(arguments: argparse.Namespace, other_inputs: Iterable[Path] = ()) -> None:
    """Refuse an output path that would replace one of the command's inputs or other outputs."""
    given = vars(arguments)
    inputs = [given[option] for option in _INPUT_FILES if given.get(option)]
    inputs += [*(given.get("corpus") or []), *(given.get("data") or [])]
    inputs += given.get("keep") or []
    inputs += other_inputs
    outputs = [given[option] for option in ("html", "csv", "out") if given.get(option)]
    if len({out.resolve() for out in outputs}) < len(outputs):
        raise TokvizError(f"{outputs[0]}: it is named for two outputs. Name another for one.")
    for out in outputs:
        if out.is_file() and any(out.resolve().is_relative_to(path.resolve()) for path in inputs):
            raise TokvizError(f"{out}: the command reads this file. Name another for the output.")


def write(path: Path, text: str) -> None:
    """Write a text file. An older file of that name stays until the new one is complete."""
    with replacing(path) as file:
        file.write(text)
