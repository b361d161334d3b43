"""Send a command's results to standard output and to files."""

import argparse
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from tokviz.render import markdown
from tokviz.render.blocks import Block, Paragraph, Report, notes
from tokviz.render.json_output import to_json
from tokviz.runtime import outputs
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import stamp
from tokviz.runtime.json_files import leaves
from tokviz.runtime.outputs import Output

_STANDARD_OUTPUT = Path("-")
_KINDS = {"html": outputs.HTML, "markdown": outputs.MARKDOWN, "csv": outputs.CSV}
_KINDS["snapshot_out"] = outputs.SNAPSHOT
"""The kind of file that each option names. `out` is a directory."""


class _Result(Protocol):
    @property
    def passed(self) -> bool: ...

    def to_dict(self) -> Mapping[str, object]: ...


_R = TypeVar("_R", bound=_Result)


def present(
    report: Report, arguments: argparse.Namespace, fields: Callable[[], Mapping[str, object]]
) -> None:
    """Write and print a report as --html, --markdown and --json say. `fields` gives the JSON's."""
    if arguments.html:
        from tokviz.render.html import page  # Jinja is slow to import.

        file(arguments, "html").write(page.document(report))
    if arguments.markdown and arguments.markdown != _STANDARD_OUTPUT:
        file(arguments, "markdown").write(markdown.document(report))
    if arguments.markdown == _STANDARD_OUTPUT:
        print(markdown.document(report), end="")
    elif arguments.json:
        print_json(fields())
    else:
        _print(report.blocks)


def _print(blocks: Sequence[Block], stderr: bool = False) -> None:
    from rich.console import Console  # Slow to import, and `show` must not wait for it.

    from tokviz.render.terminal.blocks import print_blocks

    print_blocks(Console(stderr=stderr), blocks)


def conclude(result: _R, report: Callable[[_R], Report], arguments: argparse.Namespace) -> int:
    """Present a result that has a verdict, and return the exit status."""
    present(report(result), arguments, result.to_dict)
    return int(not result.passed)


def tell(notices: Iterable[str], done: str) -> None:
    """Say on standard error what a command without a report has done."""
    _print([*notes(notices), Paragraph(done)], stderr=True)


def print_json(fields: Mapping[str, object]) -> None:
    print(to_json(fields))


def file(arguments: argparse.Namespace, option: str) -> Output:
    """Return the output file that an option names."""
    return Output(vars(arguments)[option], _KINDS[option], arguments.force)


def check_outputs(arguments: argparse.Namespace, other_inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, an output that would replace an input or somebody else's file.

    The inputs are standard input, every other option's paths, and `other_inputs`. A directory among
    them stands for all files under it.
    """
    given = vars(arguments)
    places = {option: given[option] for option in (*_KINDS, "out") if given.get(option)}
    if places.get("markdown") == _STANDARD_OUTPUT and places.pop("markdown") and arguments.json:
        raise TokvizError("--json and --markdown - both print. Give --markdown a file.")
    files = [path for path in places.values() if path.is_file() or not path.exists()]
    if len({path.resolve() for path in files}) < len(files):
        raise TokvizError(f"{files[0]}: it is named for two outputs. Name another for one.")
    named = leaves([value for option, value in given.items() if option not in places])
    # `Path.expanduser` raises on an odd name.
    paths = [Path(os.path.expanduser(p)) for p in named if isinstance(p, Path)]  # noqa: PTH111
    inputs = [*paths, *other_inputs, Path("/dev/stdin")] if places else []
    for option, place in places.items():
        if option == "out":
            _check_holds_no_input(place, inputs)
            continue
        if place.is_file() and any(_covers(path, place) for path in inputs):
            raise TokvizError(f"{place}: the command reads this file. Name another for the output.")
        file(arguments, option).check()


def _covers(path: Path, output: Path) -> bool:
    """Tell whether an input is the output file, by any link, or is a directory that holds it."""
    if not os.path.isdir(path):  # noqa: PTH112
        return bool(stamp(path)) and path.samefile(output)
    from tokviz.corpus.reading import files_under

    return any(map(output.samefile, files_under(path)))


def _check_holds_no_input(folder: Path, inputs: Iterable[Path]) -> None:
    for path in filter(stamp, inputs):
        if path.is_file() and path.resolve().is_relative_to(folder.expanduser().resolve()):
            raise TokvizError(f"{folder}: the command reads {path} in it. Name another directory.")
