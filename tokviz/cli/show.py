"""Show the tokens of a text, or the text of some ids."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from tokviz.cli import options, output
from tokviz.cli.declaring import argument, flag, group, one_of
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.ids import parse_ids
from tokviz.loading.isolation import run_isolated
from tokviz.loading.rules.long_values import ROLES
from tokviz.loading.rules.preprocessing import PREPROCESSINGS, preprocessing_steps
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.tokenization import Tokenization
from tokviz.offsets.tracing import trace
from tokviz.runtime import limits, workers
from tokviz.runtime.errors import TokvizError

# What only an option needs is imported with that option, to keep the start short.
if TYPE_CHECKING:
    from tokviz.analysis.explain.explanation import Explanation
    from tokviz.analysis.explain.surprisal import Surprisal

_BYTES_PER_ID = 4
_OPTIONS = ("bos", "eos", "role", "max_len", "preprocess")

_INPUT = one_of(
    argument("--text", "T", "the text itself"),
    argument("--file", "F", "a text file; CR LF is kept", type=Path),
    argument(
        "--ids",
        '"1 2 3"',
        "ids to decode, a file of them, or - for standard input",
        nargs="?",
        const="-",
    ),
)
ARGUMENTS = [
    options.TOKENIZERS,
    group("input (default: standard input)", _INPUT),
    flag("--no-specials", "leave out the template's tokens"),
    flag("--bos", "begin with the BOS token"),
    flag("--eos", "end with the EOS token"),
    argument("--role", help="apply the long-value rule of YAML models", choices=ROLES),
    argument("--max-len", "N", "keep the first N tokens", type=int),
    argument("--preprocess", help="prepare the text first", choices=PREPROCESSINGS),
    flag("--all", "print a long text's tokens too"),
    flag("--explain", "say why each token came to be"),
    argument("--surprisal", "MODEL", "score the tokens with this causal language model"),
    options.ENCODING,
    options.JSON,
    options.HTML,
    options.FORCE,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    output.check_outputs(arguments, options.files_of([arguments.ids or ""], []))
    with ThreadPoolExecutor(1) as meanwhile:  # This process only waits while the worker opens them.
        meanwhile.submit(import_module, "tokviz.render.terminal.tokens")
        handles = options.open_handles(arguments.tokenizers, arguments, or_cached=True)
    results = _inspect(handles, arguments)
    pairs = zip(handles, results, strict=True)
    explanations = [_explain(*pair, arguments) for pair in pairs if arguments.explain]
    surprisal = _surprisal(handles[0], results[0], arguments) if arguments.surprisal else None
    if arguments.html:
        from tokviz.render.html import page

        output.file(arguments, "html").write(page.tokens_report(results, surprisal))
    if arguments.json:
        entries = [result.to_dict() for result in results]
        for entry, explanation in zip(entries, explanations, strict=False):
            entry["explanation"] = explanation.to_dict()
        if surprisal:
            entries[0]["surprisal"] = surprisal.to_dict()
        output.print_json({"results": entries})
        return 0
    from rich.console import Console

    from tokviz.render.terminal import tokens as terminal

    console = Console()

    def print_extras(number: int) -> None:
        if surprisal:
            terminal.print_surprisal(console, results[number], surprisal)
        if explanations:
            from tokviz.render.terminal.explain import print_explanation

            print_explanation(console, explanations[number], _given_options(arguments))

    terminal.print_results(console, results, arguments.ids is not None, arguments.all, print_extras)
    return 0


def _given_options(arguments: argparse.Namespace) -> list[str]:
    """Return the flags that were given to change the text or its tokens."""
    given = [key for key in _OPTIONS if vars(arguments)[key]]
    return [f"--{key.replace('_', '-')}" for key in given]


def _explain(
    handle: TokenizerHandle, result: Tokenization, arguments: argparse.Namespace
) -> "Explanation":
    from tokviz.analysis.explain.explanation import explain

    text = trace(result.text, preprocessing_steps(arguments.preprocess)).text
    job = partial(explain, handle, text, not arguments.no_specials)
    return run_isolated(job, [handle], workers.LOADING_SIZE, slow=True)


def _surprisal(
    handle: TokenizerHandle, result: Tokenization, arguments: argparse.Namespace
) -> "Surprisal":
    from tokviz.analysis.explain.surprisal import surprisal
    from tokviz.loading.weights import locate_weights, model_files

    if len(arguments.tokenizers) > 1:
        raise TokvizError("--surprisal takes one tokenizer: the model's own.")
    model = locate_weights(arguments.surprisal, whole=True)
    output.check_outputs(arguments, model_files(model))
    return surprisal(handle, model, result)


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
