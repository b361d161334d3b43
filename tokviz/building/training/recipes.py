"""Train any kind of tokenizer on a corpus: check the recipe, and run its trainer in a worker."""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tokviz.building.auto_config import first_config
from tokviz.building.destination import SENTENCEPIECE_MODEL, Destination
from tokviz.building.training import flavors, small
from tokviz.building.training.flavors import Groups
from tokviz.building.training.long_words import WordCutter
from tokviz.building.training.spool import Spool, spool_corpus
from tokviz.corpus.reading import Corpus
from tokviz.formats import exporting
from tokviz.formats.detect import FOR_TRANSFORMERS
from tokviz.formats.flavor import MODEL_FILES, SPECIALS
from tokviz.loading.handle import open_spec
from tokviz.loading.rules.preprocessing import preprocessing_steps
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.config_files import CONFIG, VERSIONED_FILES
from tokviz.runtime import limits, workers
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice, Option
from tokviz.runtime.wording import listing

ALPHABETS = ("char", "codepoint")
"""The kinds of tokenizer whose pieces are single characters."""
FLAVORS = (*MODEL_FILES, *ALPHABETS, "small-bpe")
"""Every kind that can be trained."""

_UNLIMITED_JOB_SIZE = 10**12
"""A worker's time limit grows with its job's size, and training must have none."""
_POOL = workers.Pool(
    2, workers.WorkerLimits(died="training ran out of memory. Use a part of the corpus.")
)

_COVERAGES = (0.9995, 0.98)
"""The shares of the corpus's characters that Unigram tries to give pieces, in this order."""
# SentencePiece states the sizes that a corpus allows only in its error messages.
_LARGEST_SIZE = re.compile(r"value <= (\d+)")
_SMALLEST_SIZE = re.compile(r"required_chars\. \d+ vs (\d+)")


@dataclass(frozen=True)
class Recipe:
    """What to train."""

    flavor: str
    """One of `FLAVORS`."""
    vocab_size: int | None
    """The exact size; for an alphabet, the most that it may have, or None for no limit."""
    condition: str = "default"
    """A label for the experiment, which a flavor directory records."""
    specials: Sequence[str] = ()
    """For `char`."""
    preprocess: str | None = None
    """For `small-bpe`."""


def train(
    recipe: Recipe, corpus: Corpus, out: Path, dev: Corpus | None = None, overwrite: bool = False
) -> list[Notice]:
    """Train a tokenizer into the directory `out`, and return notices for the user.

    The directory appears whole or not at all. Parity-aware BPE, `pa`, balances the groups on the
    parallel text `dev`, or else on the corpus itself.
    """
    _check_vocab_size(recipe)
    _check_options(recipe, dev)
    destination = Destination(out, overwrite)
    cutter = None if recipe.flavor in ALPHABETS else WordCutter()  # An alphabet has no words.
    with destination.scratch() as scratch:
        groups = spool_corpus(corpus, scratch / "corpus", cutter)
        parallel = spool_corpus(dev, scratch / "dev", cutter) if dev else groups
        if recipe.flavor == "pa":
            _check_parallel(groups, parallel)
        trained = scratch / "new"
        job = partial(_run_trainer, recipe, groups, parallel, trained)
        notices = _POOL.run(job, recipe.flavor, _UNLIMITED_JOB_SIZE)
        destination.receive(trained)
    if recipe.flavor not in MODEL_FILES and recipe.condition != Recipe.condition:
        sentence = f"Only {listing(list(MODEL_FILES))} record a condition."
        notices.append(Notice("condition-ignored", sentence))
    return [*corpus.notices, *(cutter.notices() if cutter else []), *notices]


def _check_vocab_size(recipe: Recipe) -> None:
    flavor, size = recipe.flavor, recipe.vocab_size
    if size is None:
        if flavor not in ALPHABETS:
            raise TokvizError(f"{flavor} needs a vocabulary size.")
        return
    with_every_byte = len(SPECIALS) + 256 + 1  # At least one piece must be learned.
    fewest = with_every_byte if flavor in MODEL_FILES else len(recipe.specials) + 2
    if not fewest <= size < limits.VOCABULARY:
        raise TokvizError(
            f"A vocabulary of {size:,} is out of range: {flavor} takes from {fewest} to "
            f"{limits.VOCABULARY - 1:,} ids."
        )


def _check_options(recipe: Recipe, dev: Corpus | None) -> None:
    """Refuse an option that the flavor would ignore, and a special token of one character."""
    options = [
        ("--dev", dev, "pa"),
        ("--special", recipe.specials, "char"),
        ("--preprocess", recipe.preprocess, "small-bpe"),
    ]
    for option, value, its_flavor in options:
        if value and recipe.flavor != its_flavor:
            raise TokvizError(f"{option} is for {its_flavor}, not for {recipe.flavor}.")
    if any(len(special) < 2 for special in recipe.specials):
        raise TokvizError("A special token needs at least two characters.")


def _check_parallel(groups: dict[str, Spool], parallel: dict[str, Spool]) -> None:
    """Require several groups, and the same number of parallel lines for each."""
    if len(groups) < 2:
        raise TokvizError(
            "pa balances languages, and the corpus has one group. Give a file for each."
        )
    missing = [name for name in groups if name not in parallel]
    if missing:
        raise TokvizError(f"The development set lacks {listing(missing)}. It needs every group.")
    name_by_size = {parallel[name].documents: name for name in groups}
    if len(name_by_size) > 1:
        sizes = listing([f"{name} has {size:,}" for size, name in name_by_size.items()])
        raise TokvizError(
            f"pa needs parallel text, and the groups differ in their number of lines: {sizes}.",
            Option.DEV_SET,
        )


def _run_trainer(recipe: Recipe, groups: Groups, parallel: Groups, out: Path) -> list[Notice]:
    """Train in the worker, and return notices."""
    notices = []
    if recipe.flavor in ALPHABETS:
        notices = _train_alphabet(recipe, groups, out)
    else:
        _train_subwords(recipe, groups, parallel, out)
    _add_files_for_transformers(out)
    return notices


def _add_files_for_transformers(folder: Path) -> None:
    """Write the config, and the tokenizer again if transformers cannot find or read its file."""
    handle = open_spec(TokenizerSpec(folder))
    assert handle.file
    files = {CONFIG: first_config(handle.backend)}
    if handle.info.format == "sentencepiece":
        shutil.copyfile(handle.file, folder / SENTENCEPIECE_MODEL)
    if handle.info.format != "huggingface":
        files[CONFIG][VERSIONED_FILES] = [FOR_TRANSFORMERS]
        files[FOR_TRANSFORMERS] = exporting.tokenizer_json(handle.backend)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


def _train_subwords(recipe: Recipe, groups: Groups, parallel: Groups, out: Path) -> None:
    size = recipe.vocab_size
    assert size is not None
    with native_errors("Training failed"):
        if recipe.flavor == "unigram":
            _train_unigram(groups, size, recipe.condition, out)
        elif recipe.flavor == "bpe":
            flavors.train_bpe(groups, size, recipe.condition, out)
        elif recipe.flavor == "pa":
            flavors.train_parity_aware(groups, parallel, size, recipe.condition, out)
        else:
            texts = flavors.all_documents(groups)
            for step in preprocessing_steps(recipe.preprocess):
                texts = map(step, texts)
            small.train_small_bpe(texts, size, out)
    # The BPE trainers give another size without a word, if the corpus does not allow this one.
    reached = open_spec(TokenizerSpec(out)).info.vocab_size
    if reached != size:
        raise _size_error(size, reached)


def _train_unigram(groups: Groups, size: int, condition: str, out: Path) -> None:
    """Train Unigram, and leave more rare characters to byte fallback if they do not all fit."""
    threads = os.cpu_count() or 1
    for coverage in _COVERAGES:
        try:
            flavors.train_unigram(groups, size, condition, out, coverage, threads)
            return
        except (RuntimeError, ValueError) as error:
            if largest := _LARGEST_SIZE.search(str(error)):
                raise _size_error(size, int(largest[1])) from error
            smallest = _SMALLEST_SIZE.search(str(error))
            if not smallest:
                raise
            if coverage == _COVERAGES[-1]:
                raise _size_error(size, int(smallest[1])) from error


def _train_alphabet(recipe: Recipe, groups: Groups, out: Path) -> list[Notice]:
    """Keep the commonest characters that fit. Return a notice if they are too many or too few."""
    counts: Counter[str] = Counter()
    for document in flavors.all_documents(groups):
        counts.update(document)
    specials = list(dict.fromkeys(recipe.specials))
    reserved_ids = len(specials) if recipe.flavor == "char" else 1  # Id 0 is for unknowns.
    room = len(counts) if recipe.vocab_size is None else recipe.vocab_size - reserved_ids
    kept = [character for character, _ in counts.most_common(room)]
    if recipe.flavor == "char":
        small.train_characters(kept, specials, out)
    else:
        small.train_code_points(kept, out)
    found = f"The corpus has {len(counts):,} distinct characters"
    if room < len(counts):
        sentence = f"{found}, so the {len(counts) - room:,} rarest were left out."
        return [Notice("characters-left-out", sentence)]
    if room > len(counts):
        return [Notice("few-characters", f"{found}, so it cannot fill more.")]
    return []


def _size_error(wanted: int, possible: int) -> TokvizError:
    """Return the error for a size that the corpus does not allow, given the nearest it does."""
    if possible < wanted:
        remedy = f"Choose at most {possible:,}, or add text."
        return TokvizError(f"The corpus cannot fill a vocabulary of {wanted:,}. {remedy}")
    return TokvizError(
        f"The corpus's characters do not fit in {wanted:,} ids. Choose at least {possible:,}."
    )
