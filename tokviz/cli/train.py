"""Train a tokenizer on a corpus."""

import argparse
from dataclasses import replace
from pathlib import Path

from tokviz.building.training.recipes import FLAVORS, Recipe, train
from tokviz.cli import options, output
from tokviz.cli.progress import progress_bar
from tokviz.loading.rules.preprocessing import PREPROCESSINGS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "flavor", metavar="FLAVOR", type=str.lower, choices=FLAVORS, help=", ".join(FLAVORS)
    )
    options.add_corpus(parser, required=True)
    parser.add_argument(
        "--vocab-size", type=int, metavar="N", help="optional for char and codepoint"
    )
    parser.add_argument("--condition", default="default", metavar="NAME", help="for meta.json")
    options.add_out(parser)
    parser.add_argument(
        "--dev", nargs="+", type=Path, metavar="PATH", help="pa: parallel text to balance on"
    )
    parser.add_argument("--special", action="append", default=[], help="char: a special token")
    parser.add_argument("--preprocess", choices=PREPROCESSINGS, help="small-bpe: prepare the text")


def run(arguments: argparse.Namespace) -> int:
    output.check_outputs(arguments)
    settings = arguments.condition, arguments.special, arguments.preprocess
    recipe = Recipe(arguments.flavor, arguments.vocab_size, *settings)
    with progress_bar("Training") as progress:
        corpus = options.corpus_of(arguments, progress)
        assert corpus
        dev = replace(corpus, paths=arguments.dev, progress=None) if arguments.dev else None
        notices = train(recipe, corpus, arguments.out, dev, arguments.force)
    output.tell(notices, f"Trained {arguments.flavor} into {arguments.out}.")
    return 0
