"""Train a tokenizer for a visitor. The run goes on whatever page they are on."""

import io
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokviz.building.training.recipes import Recipe, train
from tokviz.corpus.reading import Corpus
from tokviz.formats.flavor import read_meta
from tokviz.runtime.notices import Notice
from tokviz.runtime.scratch import Scratch, folder_name
from tokviz.ui.state.jobs import Job
from tokviz.ui.state.uploads import Upload
from tokviz.ui.state.visitor import TrainedTokenizer, TrainingRun, Visitor


class Order(NamedTuple):
    """What to train, on what, and where to write it."""

    recipe: Recipe
    corpus: Corpus
    dev: Corpus | None = None
    directory: Path | None = None
    """None if the tokenizer is only to be inspected and downloaded."""
    overwrite: bool = False


def start(visitor: Visitor, order: Order, title: str) -> None:
    """Add a run to the visitor's, unless one is running: a second click starts nothing."""

    def work(job: Job[TrainedTokenizer]) -> TrainedTokenizer:
        with Scratch() as scratch:
            out = order.directory or scratch / f"{order.recipe.flavor}-trained"
            corpus = replace(order.corpus, progress=job.progress)
            notices = train(order.recipe, corpus, out, order.dev, order.overwrite)
            # The visitor gets a copy, which a later run into the same directory leaves as it is.
            name = folder_name(meta.name) if (meta := read_meta(out)) else out.name
            files = {
                f"{name}/{file.name}": file.read_bytes() for file in out.iterdir() if file.is_file()
            }
        if order.directory:
            notices.insert(0, Notice("saved", f"Saved in {order.directory}."))
        return TrainedTokenizer(visitor.add_upload(files, "trained"), notices)

    with visitor.lock:
        if all(run.job.done() for run in visitor.training_runs):
            visitor.training_runs = [*visitor.training_runs, TrainingRun(title, Job(work))]
            visitor.training_runs[-1].job.add_done_callback(lambda _: visitor.redraw())
    visitor.redraw()


def zipped(upload: Upload) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in upload.read().items():
            archive.writestr(path, content)
    return data.getvalue()
