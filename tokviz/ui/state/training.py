"""Train a tokenizer for a visitor. The run goes on whatever page they are on."""

from dataclasses import replace
from pathlib import Path

from tokviz.building.training.recipes import Recipe, train
from tokviz.corpus.reading import Corpus
from tokviz.formats.flavor import read_meta
from tokviz.runtime.notices import Notice
from tokviz.runtime.scratch import Scratch, folder_name
from tokviz.ui.state.jobs import Job
from tokviz.ui.state.visitor import TrainedTokenizer, TrainingRun, Visitor


def start(
    visitor: Visitor,
    recipe: Recipe,
    corpus: Corpus,
    dev: Corpus | None,
    directory: Path | None,
    overwrite: bool,
    facts: list[tuple[str, str]],
) -> None:
    """Add a run to the visitor's, unless one is running: a second click starts nothing.

    Without a `directory`, the tokenizer is only to be inspected and downloaded.
    """
    size = recipe.vocab_size
    title = recipe.flavor + (f", {size:,} pieces asked for" if size is not None else "")

    def work(job: Job[TrainedTokenizer]) -> TrainedTokenizer:
        with Scratch() as scratch:
            out = directory or scratch / f"{recipe.flavor}-trained"
            notices = train(recipe, replace(corpus, progress=job.progress), out, dev, overwrite)
            # The visitor gets a copy, which a later run into the same directory leaves as it is.
            name = folder_name(meta.name) if (meta := read_meta(out)) else out.name
            files = {
                f"{name}/{file.name}": file.read_bytes() for file in out.iterdir() if file.is_file()
            }
        if directory:
            notices.insert(0, Notice("saved", f"Saved in {directory}."))
        return TrainedTokenizer(visitor.add_upload(files, "trained"), notices)

    with visitor.lock:
        if all(run.job.done() for run in visitor.training_runs):
            visitor.training_runs = [*visitor.training_runs, TrainingRun(title, facts, Job(work))]
            visitor.training_runs[-1].job.add_done_callback(lambda _: visitor.redraw())
    visitor.redraw()
