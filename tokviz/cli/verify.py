"""Check that what is served tokenizes, chats and stops like the model that was trained."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from tokviz.analysis.audit.training import Training
from tokviz.analysis.verify.targets import ggufs_beside
from tokviz.analysis.verify.verifying import verify
from tokviz.cli import options, output
from tokviz.cli.declaring import argument, repeatable, several
from tokviz.cli.progress import progress_bar
from tokviz.corpus.data_files import data_files, with_companions
from tokviz.loading.isolation import open_isolated
from tokviz.loading.names import locate
from tokviz.render.reports.verify import report

ARGUMENTS = [
    argument("model", "MODEL", "what was trained: a folder, an adapter or a Hub name"),
    several(
        "--against",
        "TARGET",
        "a GGUF file, a folder or a server's address (default: the GGUF files in MODEL, and "
        "transformers)",
    ),
    repeatable("--python", "EXE", "check the transformers of this interpreter too"),
    several("--data", "PATH", "training data, to audit and to send through each target", type=Path),
    options.MAX_LEN,
    options.LOSS,
    argument("--field", help="the field of the data to read, if not a usual one"),
    options.ENCODING,
    several("--ignore", "CODE", "leave out these checks, or the failures with these codes"),
    *options.REPORTS,
    options.ASSUME,
]


def run(arguments: argparse.Namespace) -> int:
    arguments.vocabulary = None
    with progress_bar("Verifying") as progress:
        (model,) = options.open_handles([arguments.model], arguments)
        against = [*map(locate, arguments.against)]
        data = options.corpus_of(arguments, progress, "data")
        inputs = [*options.files_of(arguments.against, against or ggufs_beside(model))]
        inputs += with_companions(data_files(replace(data))) if data else ()
        output.check_outputs(arguments, inputs)
        result = verify(
            model,
            against,
            arguments.python,
            data,
            Training(arguments.max_len, arguments.loss),
            ignore=arguments.ignore,
            open_with=partial(open_isolated, slow=True),
            progress=progress,
        )
    return output.conclude(result, report, arguments)
