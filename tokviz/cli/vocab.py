"""List or search a tokenizer's vocabulary."""

import argparse

from rich.console import Console

from tokviz.analysis.vocabulary.listing import id_range, list_pieces
from tokviz.cli import options, output
from tokviz.model.piece import PieceKind
from tokviz.render.terminal.pieces import print_pieces
from tokviz.runtime.errors import TokvizError

_KINDS = [kind.value for kind in PieceKind]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help=options.NAME_HELP)
    parser.add_argument(
        "query",
        nargs="?",
        default="",
        metavar="QUERY",
        help="what a piece's text or spelling must hold, in any letter case",
    )
    parser.add_argument(
        "--regex", action="store_true", help="QUERY is a regular expression, and case counts"
    )
    parser.add_argument("--ids", metavar="A-B", help="only these ids, with both ends; or one id")
    parser.add_argument(
        "--kind", type=str.lower, choices=_KINDS, metavar="KIND", help=", ".join(_KINDS)
    )
    parser.add_argument("--all", action="store_true", help="print a long list to its end")
    options.add_json(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.regex and not arguments.query:
        raise TokvizError("--regex needs a QUERY, as in: tokviz vocab TOKENIZER '^the' --regex")
    ids = None if arguments.ids is None else id_range(arguments.ids)
    kind = PieceKind(arguments.kind) if arguments.kind else None
    (handle,) = options.open_handles([arguments.tokenizer], arguments)
    found = list_pieces(handle, arguments.query, arguments.regex, ids, kind)
    if arguments.json:
        output.print_json(found.to_dict())
    else:
        print_pieces(Console(), found, arguments.all)
    return 0
