"""Declare a command's arguments as a list, which `add` gives to argparse."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import methodcaller
from typing import Any

Argument = Callable[[Any], object]
"""Adds itself to a parser, or to a group of a parser's options."""


def argument(
    name: str, metavar: str | None = None, help: str | None = None, **more: Any
) -> Argument:
    """Declare an argument. The keywords are those of argparse's `add_argument`."""
    return methodcaller("add_argument", name, metavar=metavar, help=help, **more)


def flag(name: str, help: str) -> Argument:
    return methodcaller("add_argument", name, action="store_true", help=help)


def group(title: str, *members: Argument) -> Argument:
    return lambda parser: add(parser.add_argument_group(title), members)


def one_of(*members: Argument) -> Argument:
    return lambda parser: add(parser.add_mutually_exclusive_group(), members)


def add(parser: Any, arguments: Iterable[Argument]) -> None:
    for add_to in arguments:
        add_to(parser)


choice = partial(argument, type=str.lower)
repeatable = partial(argument, action="append", default=[])
several = partial(argument, nargs="+", action="extend", default=[])
