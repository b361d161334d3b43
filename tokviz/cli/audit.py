"""Check training data row by row: what the model will see, and what it will learn."""

import argparse
from dataclasses import replace
from pathlib import Path

from tokviz.analysis.audit.auditing import audit
from tokviz.cli import options, output
from tokviz.cli.progress import progress_bar
from tokviz.corpus.data_files import data_files, with_companions
from tokviz.corpus.reading import Corpus
from tokviz.corpus.shards import DTYPES
from tokviz.render.reports.audit import report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help=options.NAME_HELP)
    parser.add_argument(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="files or folders of conversations, text, rows of input_ids, or shards of ids",
    )
    parser.add_argument("--max-len", type=int, metavar="N", help="report what this length cuts")
    parser.add_argument(
        "--dtype", type=str.lower, choices=DTYPES, help="the type of the ids in a bare file"
    )
    parser.add_argument(
        "--candidates",
        nargs="+",
        action="extend",
        default=[],
        metavar="TOKENIZER",
        help="others that may have written the ids",
    )
    parser.add_argument("--row", type=int, metavar="N", help="show this row token by token, from 1")
    parser.add_argument("--field", help="the field to read, if not a usual one")
    options.add_encoding(parser)
    options.add_gate(parser)
    options.add_reports(parser)
    options.add_scheduler(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Auditing") as progress:
        names = [arguments.tokenizer, *arguments.candidates]
        handle, *candidates = options.open_handles(names, arguments)
        corpus = Corpus(
            arguments.data,
            arguments.field,
            encoding=arguments.encoding,
            encoding_remedy=options.ENCODING_REMEDY,
            progress=progress,
            scheduler=arguments.scheduler,
        )
        output.check_outputs(arguments, with_companions(data_files(replace(corpus))))
        given = {
            key: vars(arguments)[key] for key in ("max_len", "dtype", "row", "ignore", "fail_on")
        }
        result = audit(handle, corpus, candidates=candidates, **given)
    return output.conclude(result, report, arguments)
