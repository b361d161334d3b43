"""Train any family on a corpus, into a directory that appears whole or not at all."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tokviz.building.training import flavors, small
from tokviz.building.training.spool import Spool, spool
from tokviz.corpus.reading import Corpus
from tokviz.formats.flavor import META_FILE, MODEL_FILES, SPECIALS
from tokviz.loading.handle import open_spec
from tokviz.loading.rules.preprocessing import preprocessing_steps
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime import limits, workers
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.wording import listing

ALPHABETS = ("char", "codepoint")
FLAVORS = (*MODEL_FILES, *ALPHABETS, "small-bpe")

_OWN_FILES = {META_FILE, *MODEL_FILES.values(), "vocab.json"}
_ENDLESS = 10**12
_POOL = workers.Pool(
    2, workers.WorkerLimits(died="training ran out of memory. Use a part of the corpus.")
)


@dataclass(frozen=True)
class Recipe:
    flavor: str
    vocab_size: int | None
    """For an alphabet, the most that it may have."""
    condition: str = "default"
    specials: Sequence[str] = ()
    """For `char`."""
    preprocess: str | None = None
    """For `small-bpe`."""


def train(
    recipe: Recipe, corpus: Corpus, out: Path, dev: Corpus | None = None, overwrite: bool = False
) -> list[str]:
    """Returns notices. `pa` balances the groups on `dev`, or else on the corpus itself."""
    _check(recipe, dev)
    out = out.expanduser().resolve()
    _check_place(out, overwrite)
    try:
        near = next(parent for parent in out.parents if parent.exists())
        with tempfile.TemporaryDirectory(dir=near, prefix=f".{out.name}-") as name:
            scratch = Path(name)
            groups = spool(corpus, scratch / "corpus")
            parallel = spool(dev, scratch / "dev") if dev else groups
            if recipe.flavor == "pa":
                _check_parallel(groups, parallel)
            job = partial(_train, recipe, groups, parallel, scratch / "new")
            notices = _POOL.run(job, recipe.flavor, _ENDLESS)
            _check_place(out, overwrite)
            if out.exists():
                out.rename(scratch / "old")
            out.parent.mkdir(parents=True, exist_ok=True)
            (scratch / "new").rename(out)
    except OSError as error:
        raise TokvizError(f"{out}: cannot be written: {error.strerror}.") from error
    if recipe.flavor not in MODEL_FILES and recipe.condition != Recipe.condition:
        notices.append(f"Only {listing([*MODEL_FILES])} record a condition.")
    return [*corpus.notices, *notices]


def _check(recipe: Recipe, dev: Corpus | None) -> None:
    flavor, size = recipe.flavor, recipe.vocab_size
    if size is None and flavor not in ALPHABETS:
        raise TokvizError(f"{flavor} needs a vocabulary size.")
    fewest = 257 + len(SPECIALS) if flavor in MODEL_FILES else 2 + len(recipe.specials)
    if size is not None and not fewest <= size < limits.VOCABULARY:
        raise TokvizError(
            f"A vocabulary of {size:,} is out of range: {flavor} takes from {fewest} to "
            f"{limits.VOCABULARY - 1:,} ids."
        )
    options = {"--dev": (dev, "pa"), "--special": (recipe.specials, "char")}
    for option, (value, own) in {
        **options,
        "--preprocess": (recipe.preprocess, "small-bpe"),
    }.items():
        if value and flavor != own:
            raise TokvizError(f"{option} is for {own}, not for {flavor}.")
    if any(len(special) < 2 for special in recipe.specials):
        raise TokvizError("A special token needs at least two characters.")


def _check_place(out: Path, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not out.is_dir() or not {file.name for file in out.iterdir()} <= _OWN_FILES:
        raise TokvizError(
            f"{out}: it exists, and holds more than a tokenizer. Name a new directory."
        )
    if not overwrite:
        raise TokvizError(
            f"{out}: it exists. Name a new directory, or ask to replace it (--force)."
        )


def _check_parallel(groups: dict[str, Spool], parallel: dict[str, Spool]) -> None:
    if len(groups) < 2:
        raise TokvizError(
            "pa balances languages, and the corpus has one group. Give a file for each."
        )
    if missing := [name for name in groups if name not in parallel]:
        raise TokvizError(f"The development set lacks {listing(missing)}. It needs every group.")
    sizes = {parallel[name].documents: name for name in groups}
    if len(sizes) > 1:
        some = listing([f"{name} has {size:,}" for size, name in sizes.items()])
        raise TokvizError(
            f"pa needs parallel text, and the groups differ in their number of lines: {some}. "
            "Give a parallel development set (--dev)."
        )


def _train(
    recipe: Recipe, groups: dict[str, Spool], parallel: dict[str, Spool], out: Path
) -> list[str]:
    if recipe.flavor in ALPHABETS:
        return _train_alphabet(recipe, groups, out)
    size, condition = recipe.vocab_size or 0, recipe.condition
    with native_errors("Training failed"):
        if recipe.flavor == "unigram":
            _train_unigram(groups, size, condition, out)
        elif recipe.flavor == "bpe":
            flavors.train_bpe(groups, size, condition, out)
        elif recipe.flavor == "pa":
            flavors.train_parity_aware(groups, parallel, size, condition, out)
        else:
            texts = flavors.documents(groups)
            for step in preprocessing_steps(recipe.preprocess):
                texts = map(step, texts)
            small.train_small_bpe(texts, size, out)
    if (reached := open_spec(TokenizerSpec(out)).info.vocab_size) != size:
        raise _unfit(size, reached)
    return []


def _train_unigram(groups: dict[str, Spool], size: int, condition: str, out: Path) -> None:
    """Rare characters give way to bytes, if there is no room for them."""
    for coverage in (0.9995, 0.98):
        try:
            flavors.train_unigram(groups, size, condition, out, coverage, os.cpu_count() or 1)
            return
        except (RuntimeError, ValueError) as error:
            if not (
                bound := re.search(r"value <= (\d+)|required_chars\. \d+ vs (\d+)", str(error))
            ):
                raise
            if bound[1] or coverage == 0.98:
                raise _unfit(size, int(bound[1] or bound[2])) from error


def _train_alphabet(recipe: Recipe, groups: dict[str, Spool], out: Path) -> list[str]:
    counts: Counter[str] = Counter()
    for document in flavors.documents(groups):
        counts.update(document)
    specials = [*dict.fromkeys(recipe.specials)]
    reserved = len(specials) if recipe.flavor == "char" else 1
    room = len(counts) if recipe.vocab_size is None else recipe.vocab_size - reserved
    kept = [character for character, _ in counts.most_common(room)]
    if recipe.flavor == "char":
        small.train_characters(kept, specials, out)
    else:
        small.train_code_points(kept, out)
    if room == len(counts):
        return []
    outcome = (
        f"the {len(counts) - room:,} rarest were left out"
        if room < len(counts)
        else "it cannot fill more"
    )
    return [f"The corpus has {len(counts):,} distinct characters, so {outcome}."]


def _unfit(size: int, bound: int) -> TokvizError:
    if bound < size:
        remedy = f"Choose at most {bound:,}, or add text."
        return TokvizError(f"The corpus cannot fill a vocabulary of {size:,}. {remedy}")
    return TokvizError(
        f"The corpus's characters do not fit in {size:,} ids. Choose at least {bound:,}."
    )
