"""Options that several commands share."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from tokviz.cli import output
from tokviz.cli.declaring import argument, choice, flag, group, repeatable, several
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import open_isolated
from tokviz.loading.loader import load_tokenizers
from tokviz.loading.spec import EXEC, TokenizerSpec
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, open_binary

if TYPE_CHECKING:
    from tokviz.corpus.reading import Corpus, Progress

NAME_HELP = (
    "a directory, a file, a ZIP, a Hub name or address, tiktoken:NAME, demo:NAME, bytes, "
    "transformers:DIR or exec:COMMAND"
)
ENCODING_REMEDY = "Name its encoding with --encoding, such as utf-16 or cp1252."

TOKENIZER = argument("tokenizer", "TOKENIZER", NAME_HELP)
TOKENIZERS = argument("tokenizers", "TOKENIZER", NAME_HELP, nargs="+")
ASSUME = repeatable(
    "--assume",
    "KEY=VALUE",
    "change what is assumed where a tokenizer's files do not record the pipeline",
)
_VOCABULARY_HELP = "what spells an exec: engine's ids (default: the first other tokenizer)"
LOADING = group("loading", ASSUME, argument("--vocabulary", "TOKENIZER", _VOCABULARY_HELP))
"""What `open_handles` reads."""

_CORPUS_HELP = "files or folders of text, JSON Lines, CSV, TSV or Parquet, gzipped or not"
corpus = partial(several, "--corpus", "PATH", _CORPUS_HELP, type=Path)
ENCODING = argument("--encoding", help="of the input (default: utf-8)", default="utf-8")
READING = [
    argument("--field", help="the field to read (default: text, or a chat's texts)"),
    argument("--group-by", "FIELD", "default: the file's name"),
    ENCODING,
]
SCHEDULER = argument("--scheduler", "ADDRESS", "run on this Dask cluster")

MAX_LEN = argument("--max-len", "N", "report what truncation to this length cuts", type=int)
LOSS = choice(
    "--loss",
    help="what is trained on (default: assume the assistant's turns, or the completion)",
    choices=["all", "assistant", "completion"],
)
TEMPLATE = [
    argument("--template", "FILE", "use this chat template instead", type=Path),
    repeatable(
        "--set",
        "KEY=JSON",
        "a variable, such as enable_thinking=false; chat_template=NAME picks a named template",
    ),
]

_FAIL_ON_HELP = "exit with status 1 on a finding that is at least this grave (default: error)"
GATE = [
    several("--ignore", "CODE", "leave out the findings with these codes"),
    choice("--fail-on", help=_FAIL_ON_HELP, choices=["error", "warning"], default="error"),
]
ALLOWANCES = [
    flag("--ids-only", "ignore decoded text and the spelling of pieces"),
    flag(
        "--allow-new-tokens",
        "pass if new pieces and their merges are the only change, and all old ids are kept",
    ),
]

JSON = flag("--json", "print one JSON object")
HTML = argument("--html", "OUT", "also write a page that works offline", type=Path)
FORCE = flag("--force", "replace what an output names, unless it is read")
_MARKDOWN = argument("--markdown", "OUT", "also write Markdown; - prints it instead", type=Path)
REPORTS = [JSON, HTML, FORCE, _MARKDOWN]
"""What `output.present` reads."""


def assumptions_of(arguments: argparse.Namespace) -> dict[str, str]:
    return dict(map(_parse_assumption, arguments.assume))


def corpus_of(
    arguments: argparse.Namespace, progress: "Progress", option: str = "corpus"
) -> "Corpus | None":
    """Return the files that an option names, if any, read as the options of `READING` say."""
    if not (paths := vars(arguments)[option]):
        return None
    from tokviz.corpus.reading import Corpus  # `show` starts sooner without it.

    return Corpus(
        paths,
        text_field=arguments.field,
        group_by=vars(arguments).get("group_by"),
        encoding=arguments.encoding,
        encoding_remedy=ENCODING_REMEDY,
        progress=progress,
        scheduler=vars(arguments).get("scheduler"),
    )


def open_handles(
    names: Sequence[str], arguments: argparse.Namespace, or_cached: bool = False
) -> list[TokenizerHandle]:
    """Open a command's tokenizers in workers. Refuse an output that would replace their files.

    `or_cached` is as for `load_tokenizers`.
    """

    def open_in_worker(spec: TokenizerSpec) -> TokenizerHandle:
        # A cluster's workers have current directories of their own.
        on_cluster = vars(arguments).get("scheduler")
        return open_isolated(spec.absolute() if on_cluster else spec, slow=True)

    assume = assumptions_of(arguments)
    handles = load_tokenizers(
        names,
        assume=assume,
        vocabulary=arguments.vocabulary,
        open_with=open_in_worker,
        or_cached=or_cached,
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


@contextmanager
def opened_input(path: Path | None) -> Iterator[tuple[IO[bytes], str]]:
    """Open a file, or for `-` or None standard input. Yield it with what to call it."""
    if path is not None and str(path) != "-":
        with open_binary(path) as file:
            yield file, str(path)
    else:
        if sys.stdin.isatty():
            print("Type the text, then press Ctrl-D.", file=sys.stderr)
        yield sys.stdin.buffer, "Standard input"


def read_input(path: Path | None, encoding: str, limit: int) -> tuple[str, str]:
    """Return the text of an `opened_input`, and what to call it."""
    with opened_input(path) as (file, origin):
        limits.check_size(origin, len(data := file.read(limit + 1)), limit)
    return decode_text(data, origin, encoding, ENCODING_REMEDY), origin


def template_of(arguments: argparse.Namespace, encoding: str = "utf-8") -> str | None:
    """Return the source in the file that `--template` names, if it names one."""
    if not arguments.template:
        return None
    source, origin = read_input(arguments.template, encoding, limits.CHAT_BYTES)
    if not source.strip():
        raise TokvizError(f"{origin}: the template is empty.")
    return source.replace("\r\n", "\n")


def _parse_assumption(setting: str) -> tuple[str, str]:
    key, equals, value = setting.partition("=")
    if not equals:
        raise TokvizError(f"--assume {setting}: write KEY=VALUE, such as lowercase=no.")
    return key, value
