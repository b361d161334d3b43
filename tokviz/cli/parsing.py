"""Parse the command line, and suggest what a mistyped command or flag may have meant."""

import argparse
import os
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib import import_module

from tokviz.cli.commands import COMMANDS
from tokviz.cli.declaring import add
from tokviz.runtime.errors import TokvizError

_OTHER_WORDS = {
    **dict.fromkeys(["encode", "decode", "tokenize", "inspect"], "show"),
    **dict.fromkeys(["fix", "extend"], "edit"),
    "compare": "diff",
    "version": "--version",
}
_LIKENESS = 0.7


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Return the arguments, with the command's function as `run`. No command means `serve`."""
    if not words or words[0] not in COMMANDS:
        if words:
            refuse_mistyped_command(words[0])
        words = ["serve", *words]
    parser = argparse.ArgumentParser(prog=f"tokviz {words[0]}")
    flags = _configure(parser, words[0])
    _refuse_mistyped_flags(words[1:], flags, words[0])
    arguments, left_over = parser.parse_known_args(words[1:])
    # Such as the file in `count gpt2 --json FILE`.
    return parser.parse_intermixed_args(words[1:]) if left_over else arguments


def whole_parser() -> argparse.ArgumentParser:
    """Build the parser of all commands, which takes a second to import them."""
    parser = argparse.ArgumentParser(prog="tokviz")
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers()
    for name, command in COMMANDS.items():
        _configure(commands.add_parser(name, help=command.summary.replace("`", "")), name)
    return parser


def refuse_mistyped_command(word: str) -> None:
    """Raise an error if the word is no path, and is close to a command."""
    if not word.isalpha() or os.path.exists(word):  # noqa: PTH110  (`Path` raises on an odd name)
        return
    if meant := _OTHER_WORDS.get(word.lower()) or _closest(word, [*COMMANDS, "help"]):
        raise TokvizError(f"{word}: no such command. Did you mean `tokviz {meant}`?")


def _configure(parser: argparse.ArgumentParser, name: str) -> list[str]:
    """Give the parser a command's options, and return their flags."""
    module = import_module(f"tokviz.cli.{name}")
    parser.description = module.__doc__
    parser.epilog = f"example: tokviz {name} {COMMANDS[name].example}"
    parser.set_defaults(run=module.run, command=name)
    add(parser, module.ARGUMENTS)
    return [*parser._option_string_actions]


def _refuse_mistyped_flags(words: Sequence[str], flags: Sequence[str], command: str) -> None:
    """argparse would name a flag that is missing, or take the flag's value for a tokenizer."""
    for word in words[: [*words, "--"].index("--")]:
        flag = word.partition("=")[0]
        looks_like_one = flag.startswith("-") and flag.lstrip("-")[:1].isalpha() and " " not in word
        if looks_like_one and not any(known.startswith(flag) for known in flags):
            offered = [*flags, "--version"] if command == "serve" else flags
            meant = _closest("--" + flag.lstrip("-").replace("_", "-"), offered)
            step = f"Did you mean {meant}?" if meant else f"`tokviz help {command}` lists them."
            raise TokvizError(f"{flag}: no such option. {step}")


def _closest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word.lower(), [*known], 1, _LIKENESS)), None)
