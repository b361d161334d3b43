"""Parse the command line, run a command, and turn bad input into a message."""

import argparse
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version

from tokviz.cli import check, diff, lint, options, serve, show, snapshot, stats, train
from tokviz.core.errors import TokvizError
from tokviz.render.labels import visible

_MODULES = [serve, show, diff, snapshot, check, lint, stats, train]
_COMMANDS = {module.__name__.rpartition(".")[2]: module for module in _MODULES}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in (*_COMMANDS, "-h", "--help", "--version"):
        words.insert(0, "serve")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console is UTF-8.
    arguments = _parser().parse_args(words)
    if argv is None:  # Exit in good order, which ends the child processes.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        options.check_outputs(arguments)
        status: int = _COMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
    except TokvizError as error:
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
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"tokviz {version('tokviz-inspector')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tokviz", description="The debugger for tokenizers. With no command, opens the app."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, module in _COMMANDS.items():
        about = module.__doc__
        module.configure(commands.add_parser(name, help=about, description=about))
    return parser
