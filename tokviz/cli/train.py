"""Train a tokenizer on a corpus."""

import argparse
from dataclasses import replace
from pathlib import Path

from tokviz.building.training.recipes import FLAVORS, Recipe, train
from tokviz.cli import options, output
from tokviz.cli.declaring import argument, choice, repeatable
from tokviz.cli.progress import progress_bar
from tokviz.loading.rules.preprocessing import PREPROCESSINGS

ARGUMENTS = [
    choice("flavor", "FLAVOR", ", ".join(FLAVORS), choices=FLAVORS),
    options.corpus(required=True),
    *options.READING,
    argument("--vocab-size", "N", "optional for char and codepoint", type=int),
    argument("--condition", "NAME", "for meta.json", default="default"),
    argument("--out", "DIR", type=Path, required=True),
    options.FORCE,
    argument("--dev", "PATH", "pa: parallel text to balance on", type=Path, nargs="+"),
    repeatable("--special", help="char: a special token"),
    argument("--preprocess", help="small-bpe: prepare the text", choices=PREPROCESSINGS),
]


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
