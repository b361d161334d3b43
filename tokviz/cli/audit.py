"""Check training data row by row: what the model will see, and what it will learn."""

import argparse
from dataclasses import replace
from pathlib import Path

from tokviz.analysis.audit.auditing import audit
from tokviz.analysis.audit.training import Training
from tokviz.analysis.chat import parsing
from tokviz.cli import options, output
from tokviz.cli.declaring import argument, choice, several
from tokviz.cli.progress import progress_bar
from tokviz.corpus.data_files import data_files, with_companions
from tokviz.corpus.shards import DTYPES
from tokviz.render.reports.audit import report

ARGUMENTS = [
    options.TOKENIZER,
    several(
        "data",
        "DATA",
        "files or folders of conversations, text, rows of input_ids, or shards of ids",
        type=Path,
    ),
    options.MAX_LEN,
    options.LOSS,
    *options.TEMPLATE,
    choice("--dtype", help="the type of the ids in a bare file", choices=DTYPES),
    several("--candidates", "TOKENIZER", "others that may have written the ids"),
    argument("--row", "N", "show this row token by token, from 1", type=int),
    argument("--field", help="the field to read, if not a usual one"),
    options.ENCODING,
    *options.GATE,
    *options.REPORTS,
    options.SCHEDULER,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Auditing") as progress:
        names = [arguments.tokenizer, *arguments.candidates]
        handle, *candidates = options.open_handles(names, arguments)
        corpus = options.corpus_of(arguments, progress, "data")
        assert corpus
        inputs = [
            *with_companions(data_files(replace(corpus))),
            *filter(None, [arguments.template]),
        ]
        output.check_outputs(arguments, inputs)
        variables = parsing.checked_variables(parsing.parse_variables(arguments.set))
        template = options.template_of(arguments)
        training = Training(arguments.max_len, arguments.loss, template, variables)
        given = {key: vars(arguments)[key] for key in ("dtype", "row", "ignore", "fail_on")}
        result = audit(handle, corpus, training, candidates=candidates, **given)
    return output.conclude(result, report, arguments)
