"""Show the tokens of a text, or the text of some ids."""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rich.console import Console

from tokviz.cli import options, output
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.ids import parse_ids
from tokviz.loading.isolation import run_isolated
from tokviz.loading.rules.long_values import ROLES
from tokviz.loading.rules.preprocessing import PREPROCESSINGS, preprocessing_steps
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.tokenization import Tokenization
from tokviz.offsets.tracing import trace
from tokviz.render.terminal import tokens as terminal
from tokviz.render.terminal.blocks import print_notices
from tokviz.runtime import limits, workers
from tokviz.runtime.errors import TokvizError

# What only an option needs is imported with that option, to keep the start short.
if TYPE_CHECKING:
    from tokviz.analysis.explain.explanation import Explanation
    from tokviz.analysis.explain.surprisal import Surprisal

_BYTES_PER_ID = 4
_OPTIONS = ("bos", "eos", "role", "max_len", "preprocess")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tokenizers", nargs="+", metavar="TOKENIZER", help=options.NAME_HELP)
    inputs = parser.add_argument_group("input (default: standard input)")
    one_of = inputs.add_mutually_exclusive_group()
    one_of.add_argument("--text", metavar="T", help="the text itself")
    one_of.add_argument("--file", metavar="F", type=Path, help="a text file; CR LF is kept")
    one_of.add_argument(
        "--ids",
        metavar='"1 2 3"',
        nargs="?",
        const="-",
        help="ids to decode, a file of them, or - for standard input",
    )
    parser.add_argument(
        "--no-specials", action="store_true", help="leave out the template's tokens"
    )
    parser.add_argument("--bos", action="store_true", help="begin with the BOS token")
    parser.add_argument("--eos", action="store_true", help="end with the EOS token")
    parser.add_argument("--role", choices=ROLES, help="apply the long-value rule of YAML models")
    parser.add_argument("--max-len", type=int, metavar="N", help="keep the first N tokens")
    parser.add_argument("--preprocess", choices=PREPROCESSINGS, help="prepare the text first")
    parser.add_argument("--all", action="store_true", help="print a long text's tokens too")
    parser.add_argument("--explain", action="store_true", help="say why each token came to be")
    parser.add_argument(
        "--surprisal", metavar="MODEL", help="score the tokens with this causal language model"
    )
    options.add_encoding(parser)
    options.add_json(parser)
    options.add_html(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    output.check_outputs(arguments, options.files_of([arguments.ids or ""], []))
    handles = options.open_handles(arguments.tokenizers, arguments)
    results = _inspect(handles, arguments)
    extras = [_extras(*pair, arguments) for pair in zip(handles, results, strict=True)]
    if arguments.html:
        from tokviz.render.html import page

        output.file(arguments, "html").write(page.tokens_report(results, extras[0].surprisal))
    if arguments.json:
        entries = [
            result.to_dict() | extra.to_dict()
            for result, extra in zip(results, extras, strict=True)
        ]
        output.print_json({"results": entries})
        return 0
    console = Console()

    def print_extras(number: int) -> None:
        explanation, surprisal = extras[number]
        if surprisal:
            terminal.print_surprisal(console, results[number], surprisal)
        if explanation:
            from tokviz.render.terminal.explain import print_explanation
            from tokviz.render.text.explain import options_note

            console.line()
            if explanation.steps and (note := options_note(_given_options(arguments))):
                print_notices(console, [note])
            print_explanation(console, explanation)

    terminal.print_results(console, results, arguments.ids is not None, arguments.all, print_extras)
    return 0


def _given_options(arguments: argparse.Namespace) -> list[str]:
    """Return the flags that were given to change the text or its tokens."""
    given = [key for key in _OPTIONS if vars(arguments)[key]]
    return [f"--{key.replace('_', '-')}" for key in given]


class _Extras(NamedTuple):
    """What --explain and --surprisal add to a result."""

    explanation: "Explanation | None"
    surprisal: "Surprisal | None"

    def to_dict(self) -> dict[str, object]:
        return {key: value.to_dict() for key, value in self._asdict().items() if value}


def _extras(
    handle: TokenizerHandle, result: Tokenization, arguments: argparse.Namespace
) -> _Extras:
    why = bits = None
    if arguments.explain:
        from tokviz.analysis.explain.explanation import explain

        text = trace(result.text, preprocessing_steps(arguments.preprocess)).text
        job = partial(explain, handle, text, not arguments.no_specials)
        why = run_isolated(job, [handle], workers.LOADING_SIZE, slow=True)
    if arguments.surprisal:
        from tokviz.analysis.explain.surprisal import surprisal
        from tokviz.loading.weights import locate_weights, model_files

        if len(arguments.tokenizers) > 1:
            raise TokvizError("--surprisal takes one tokenizer: the model's own.")
        model = locate_weights(arguments.surprisal, whole=True)
        output.check_outputs(arguments, model_files(model))
        bits = surprisal(handle, model, result)
    return _Extras(why, bits)


def _inspect(handles: list[TokenizerHandle], arguments: argparse.Namespace) -> list[Tokenization]:
    """Tokenize the text, or decode the ids, with each tokenizer."""
    flags = {key: vars(arguments)[key] for key in _OPTIONS}
    if arguments.ids is None:
        text, specials = _text(arguments), not arguments.no_specials
        inspect = partial(Tokenizer.inspect, text=text, specials=specials, **flags)
        size = len(text)
    elif given := _given_options(arguments):
        raise TokvizError(f"{given[0]} applies to a text, not to --ids.")
    else:
        ids = _ids(arguments)
        size, inspect = len(ids) * _BYTES_PER_ID, partial(Tokenizer.inspect_ids, ids=ids)
    return [run_isolated(partial(inspect, Tokenizer(s)), [s], size, slow=True) for s in handles]


def _text(arguments: argparse.Namespace) -> str:
    """Return the text from --text, --file or standard input."""
    if arguments.text is not None:
        return str(arguments.text)
    return options.read_input(arguments.file, arguments.encoding, limits.TEXT_BYTES)[0]


def _ids(arguments: argparse.Namespace) -> list[int]:
    """Return the ids that --ids holds, or else those in the file that it names."""
    try:
        return parse_ids(arguments.ids)
    except TokvizError:
        if arguments.ids != "-" and not os.path.exists(arguments.ids):  # noqa: PTH110
            raise
    text, origin = options.read_input(Path(arguments.ids), arguments.encoding, limits.TEXT_BYTES)
    try:
        return parse_ids(text)
    except TokvizError as error:
        raise TokvizError(f"{origin}: {error}") from error
