"""Options that several commands share."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokviz.cli import output
from tokviz.corpus.reading import Corpus, Progress
from tokviz.formats.assumptions import check_used
from tokviz.loading.handle import TokenizerHandle, with_unique_names
from tokviz.loading.isolation import open_isolated
from tokviz.loading.names import locate
from tokviz.runtime.errors import TokvizError

NAME_HELP = "a directory, a file, bytes, demo:NAME, hf:OWNER/NAME, transformers:DIR or exec:COMMAND"
ENCODING_REMEDY = "Name its encoding with --encoding, such as utf-16 or cp1252."


def add_loading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("loading")
    group.add_argument(
        "--assume",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change what is assumed where a tokenizer's files do not record the pipeline",
    )
    group.add_argument(
        "--vocabulary",
        metavar="TOKENIZER",
        help="what spells an exec: engine's ids (default: the first other tokenizer)",
    )


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8)")


def add_corpus(parser: argparse.ArgumentParser, within: Any = None, required: bool = False) -> None:
    (within or parser).add_argument(
        "--corpus",
        nargs="+",
        action="extend",
        type=Path,
        required=required,
        metavar="PATH",
        help="files or folders of text, JSON Lines, CSV, TSV or Parquet, gzipped or not",
    )
    parser.add_argument("--field", default="text", help="the field with the text (default: text)")
    parser.add_argument("--group-by", metavar="FIELD", help="default: the file's name")
    add_encoding(parser)


def corpus_of(arguments: argparse.Namespace, progress: Progress) -> Corpus | None:
    if not arguments.corpus:
        return None
    settings = arguments.field, arguments.group_by, arguments.encoding, ENCODING_REMEDY
    return Corpus(
        arguments.corpus, *settings, progress=progress, scheduler=vars(arguments).get("scheduler")
    )


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_html(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--html", type=Path, metavar="OUT", help="also write a page that works offline"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def open_handles(names: Sequence[str], arguments: argparse.Namespace) -> list[TokenizerHandle]:
    chosen = {}
    for setting in arguments.assume:
        key, equals, value = setting.partition("=")
        if not equals:
            raise TokvizError(f"--assume {setting}: write KEY=VALUE, such as lowercase=no.")
        chosen[key.strip().lower().replace("_", "-")] = value
    specs = [replace(locate(name), assume=tuple(chosen.items())) for name in names]
    if vars(arguments).get("scheduler"):  # Its workers have directories of their own.
        specs = [replace(own, path=own.path and own.path.absolute()) for own in specs]
    vocabulary = next((spec for spec in specs if spec.command is None), None)
    if arguments.vocabulary is not None:
        if all(spec.command is None for spec in specs):
            raise TokvizError("--vocabulary is for an exec: engine, and there is none.")
        vocabulary = replace(locate(arguments.vocabulary), assume=tuple(chosen.items()))
    handles = [open_isolated(spec.with_vocabulary(vocabulary), slow=True) for spec in specs]
    check_used(chosen, (made for handle in handles for made in handle.assumptions))
    output.check_places(arguments, (file for handle in handles for file in handle.spec.files()))
    return with_unique_names(handles)
