"""Options that several commands share."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokviz.cli import output
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import open_isolated
from tokviz.loading.loader import load_tokenizers
from tokviz.loading.spec import EXEC, TokenizerSpec
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, read_file

if TYPE_CHECKING:
    from tokviz.corpus.reading import Corpus, Progress

NAME_HELP = (
    "a directory, a file, a ZIP, a Hub name or address, tiktoken:NAME, demo:NAME, bytes, "
    "transformers:DIR or exec:COMMAND"
)
ENCODING_REMEDY = "Name its encoding with --encoding, such as utf-16 or cp1252."


def add_loading(parser: argparse.ArgumentParser) -> None:
    """Add the options that `open_handles` reads."""
    group = parser.add_argument_group("loading")
    add_assume(group)
    group.add_argument(
        "--vocabulary",
        metavar="TOKENIZER",
        help="what spells an exec: engine's ids (default: the first other tokenizer)",
    )


def add_assume(parser: Any) -> None:
    """Add --assume to a parser, or to a group of its options."""
    parser.add_argument(
        "--assume",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change what is assumed where a tokenizer's files do not record the pipeline",
    )


def assumptions_of(arguments: argparse.Namespace) -> dict[str, str]:
    return dict(map(_parse_assumption, arguments.assume))


def add_encoding(parser: argparse.ArgumentParser) -> None:
    """Add --encoding, for input files."""
    parser.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8)")


def add_corpus(parser: argparse.ArgumentParser, within: Any = None, required: bool = False) -> None:
    """Add --corpus, in the group `within` if one is given, and the options for reading it."""
    (within or parser).add_argument(
        "--corpus",
        nargs="+",
        action="extend",
        type=Path,
        required=required,
        metavar="PATH",
        help="files or folders of text, JSON Lines, CSV, TSV or Parquet, gzipped or not",
    )
    parser.add_argument("--field", help="the field to read (default: text, or a chat's texts)")
    parser.add_argument("--group-by", metavar="FIELD", help="default: the file's name")
    add_encoding(parser)


def corpus_of(
    arguments: argparse.Namespace, progress: "Progress", option: str = "corpus"
) -> "Corpus | None":
    """Return the files that an option names, if any, read as those of `add_corpus` say."""
    if not (paths := vars(arguments)[option]):
        return None
    from tokviz.corpus.reading import Corpus  # `show` starts sooner without it.

    return Corpus(
        paths,
        text_field=arguments.field,
        group_by=arguments.group_by,
        encoding=arguments.encoding,
        encoding_remedy=ENCODING_REMEDY,
        progress=progress,
        scheduler=vars(arguments).get("scheduler"),
    )


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    """Add --scheduler, for a Dask cluster."""
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_gate(parser: argparse.ArgumentParser) -> None:
    """Add --ignore and --fail-on, which decide the exit status from the findings."""
    parser.add_argument(
        "--ignore",
        nargs="+",
        action="extend",
        default=[],
        metavar="CODE",
        help="leave out the findings with these codes",
    )
    parser.add_argument(
        "--fail-on",
        type=str.lower,
        choices=["error", "warning"],
        default="error",
        help="exit with status 1 on a finding that is at least this grave (default: error)",
    )


def add_out(parser: argparse.ArgumentParser, required: bool = True) -> None:
    """Add --out and --force, for a directory to write."""
    parser.add_argument("--out", type=Path, required=required, metavar="DIR")
    add_force(parser)


def add_force(parser: argparse.ArgumentParser) -> None:
    """Add --force, once however many outputs a command has."""
    if parser.get_default("force") is None:
        parser.add_argument(
            "--force", action="store_true", help="replace what an output names, unless it is read"
        )


def add_html(parser: argparse.ArgumentParser) -> None:
    """Add --html, for a report."""
    parser.add_argument(
        "--html", type=Path, metavar="OUT", help="also write a page that works offline"
    )
    add_force(parser)


def add_reports(parser: argparse.ArgumentParser) -> None:
    """Add the options that `output.present` reads."""
    add_json(parser)
    add_html(parser)
    parser.add_argument(
        "--markdown", type=Path, metavar="OUT", help="also write Markdown; - prints it instead"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add --json."""
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def open_handles(names: Sequence[str], arguments: argparse.Namespace) -> list[TokenizerHandle]:
    """Open a command's tokenizers in workers. Refuse an output that would replace their files."""

    def open_in_worker(spec: TokenizerSpec) -> TokenizerHandle:
        # A cluster's workers have current directories of their own.
        on_cluster = vars(arguments).get("scheduler")
        return open_isolated(spec.absolute() if on_cluster else spec, slow=True)

    assume = assumptions_of(arguments)
    handles = load_tokenizers(
        names, assume=assume, vocabulary=arguments.vocabulary, open_with=open_in_worker
    )
    every_name = [*names, arguments.vocabulary or ""]
    output.check_outputs(arguments, files_of(every_name, (handle.spec for handle in handles)))
    return handles


def files_of(names: Iterable[str], specs: Iterable[TokenizerSpec]) -> Iterator[Path]:
    """Yield the files that some tokenizers are read from: ZIP files and an engine's script too."""
    for name in names:
        words = name.removeprefix(EXEC).split() if name.startswith(EXEC) else [name]
        paths = (os.path.expanduser(word.strip("\"'")) for word in words)  # noqa: PTH111
        yield from map(Path, filter(os.path.isfile, paths))
    for spec in specs:
        yield from spec.files()


def read_input(path: Path | None, encoding: str, limit: int) -> tuple[str, str]:
    """Return the text of a file, or for `-` or None of standard input, and what to call it."""
    if path is not None and str(path) != "-":
        origin, data = str(path), read_file(path, limit)
    else:
        if sys.stdin.isatty():
            print("Type the text, then press Ctrl-D.", file=sys.stderr)
        origin, data = "Standard input", sys.stdin.buffer.read(limit + 1)
        limits.check_size(origin, len(data), limit)
    return decode_text(data, origin, encoding, ENCODING_REMEDY), origin


def _parse_assumption(setting: str) -> tuple[str, str]:
    key, equals, value = setting.partition("=")
    if not equals:
        raise TokvizError(f"--assume {setting}: write KEY=VALUE, such as lowercase=no.")
    return key, value
