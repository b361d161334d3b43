"""Print a script with which a shell completes tokviz's commands, flags and paths."""

import argparse

import shtab

from tokviz.cli.declaring import choice
from tokviz.cli.parsing import whole_parser

_WITHOUT_PATHS = (int, float)

ARGUMENTS = [choice("shell", choices=shtab.SUPPORTED_SHELLS)]


def run(arguments: argparse.Namespace) -> int:
    parser = whole_parser()
    _complete_paths(parser)
    print(shtab.complete(parser, arguments.shell))
    return 0


def _complete_paths(parser: argparse.ArgumentParser) -> None:
    """Offer paths for each value that is neither a number nor one of some choices."""
    for action in parser._actions:
        if isinstance(action.choices, dict) and action.nargs == argparse.PARSER:
            for command in action.choices.values():
                _complete_paths(command)
        elif action.nargs != 0 and not action.choices and action.type not in _WITHOUT_PATHS:
            vars(action)["complete"] = shtab.FILE
