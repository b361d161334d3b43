"""Parse the command line, run a command, and turn bad input into a message."""

import argparse
import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from tokviz.runtime.errors import TokvizError, debugging
from tokviz.runtime.workers import GC_THRESHOLD

_COMMANDS = ["serve", "show", "chat", "diff", "snapshot", "check", "history", "lint", "audit"]
_COMMANDS += ["stats", "train", "edit", "convert"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. With no command, open the app."""
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in (*_COMMANDS, "-h", "--help", "--version"):
        words.insert(0, "serve")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console is UTF-8.
    if argv is None:
        gc.set_threshold(GC_THRESHOLD)
    arguments = _parser(words[:1] if words[0] in _COMMANDS else _COMMANDS).parse_args(words)
    if argv is None:  # Exit in good order, which ends the child processes.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except TokvizError as error:
        from tokviz.render.text.labels import visible

        if debugging():
            traceback.print_exc()
        print(f"tokviz: {visible(str(error))}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # As after `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except Exception:  # A fault of tokviz's own must not pass for a difference.
        traceback.print_exc()
        return 3
    return status


class _Version(argparse.Action):
    """Prints the version, which is looked up only when asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"tokviz {version('tokviz-inspector')}")
        parser.exit()


def _parser(names: Sequence[str]) -> argparse.ArgumentParser:
    """Build the parser for these commands alone: importing them all would slow a short one."""
    parser = argparse.ArgumentParser(
        prog="tokviz", description="The debugger for tokenizers. With no command, opens the app."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name in names:
        module = import_module(f"tokviz.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.configure(command)
    return parser
