"""List or search a tokenizer's vocabulary."""

import argparse

from rich.console import Console

from tokviz.analysis.vocabulary.listing import id_range, list_pieces
from tokviz.cli import options, output
from tokviz.cli.declaring import argument, choice, flag
from tokviz.model.piece import PieceKind
from tokviz.render.terminal.pieces import print_pieces
from tokviz.runtime.errors import TokvizError

_KINDS = [kind.value for kind in PieceKind]

ARGUMENTS = [
    options.TOKENIZER,
    argument(
        "query",
        "QUERY",
        "what a piece's text or spelling must hold, in any letter case",
        nargs="?",
        default="",
    ),
    flag("--regex", "QUERY is a regular expression, and case counts"),
    argument("--ids", "A-B", "only these ids, with both ends; or one id"),
    choice("--kind", "KIND", ", ".join(_KINDS), choices=_KINDS),
    flag("--all", "print a long list to its end"),
    options.JSON,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    if arguments.regex and not arguments.query:
        raise TokvizError("--regex needs a QUERY, as in: tokviz vocab TOKENIZER '^the' --regex")
    ids = None if arguments.ids is None else id_range(arguments.ids)
    kind = PieceKind(arguments.kind) if arguments.kind else None
    (handle,) = options.open_handles([arguments.tokenizer], arguments, or_cached=True)
    found = list_pieces(handle, arguments.query, arguments.regex, ids, kind)
    if arguments.json:
        output.print_json(found.to_dict())
    else:
        print_pieces(Console(), found, arguments.all)
    return 0
