"""Say which setting gives a text other ids in a folder than in its `tokenizer.json`.

The folder's settings are applied to the file one after another. The first that changes the text's
ids is named.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from tokviz.formats.auto.rebuilding import class_of, rebuilt_outline
from tokviz.formats.corpus_encoding.cuts import PART_LENGTH
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG, ConfigFiles
from tokviz.model.definition import Definition, Stage
from tokviz.model.text import Ints
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice, Option
from tokviz.runtime.wording import listing

# The model comes last, because it is slow to build, and the last difference is never tried.
_STAGES = (
    Stage.POST_PROCESSOR,
    Stage.ADDED_TOKENS,
    Stage.NORMALIZER,
    Stage.PRE_TOKENIZER,
    Stage.MODEL,
)


def differing_stages(view: Backend) -> list[Stage]:
    """List the stages that decide ids, in which a folder differs from its `tokenizer.json`."""
    file = view.in_file
    if not (isinstance(view, HuggingFace) and isinstance(file, HuggingFace)):
        return []
    ours, theirs = view.outline, file.outline
    return [
        stage
        for stage in _STAGES
        if [*ours.steps_of(stage)] != [*theirs.steps_of(stage)]
        or (stage is Stage.ADDED_TOKENS and ours.added != theirs.added)
    ]


def file_differs(view: Backend, text: str, ids: Ints, specials: bool) -> list[Notice]:
    """Return a notice if the folder's `tokenizer.json` gives the text other ids than `ids`."""
    stages, file = differing_stages(view), view.in_file
    if not stages or view.info.format != "huggingface":
        return []
    assert isinstance(view, HuggingFace)
    assert isinstance(file, HuggingFace)
    in_file = _ids(file, text, specials)
    if np.array_equal(ids, in_file):
        return []
    changing = (
        stage
        for count, stage in enumerate(stages[:-1], 1)
        if not np.array_equal(in_file, _ids(_partly(view, file, *stages[:count]), text, specials))
    )
    stage = next(changing, stages[-1])
    reason = _reason(view, file, stage, {*np.setxor1d(ids, in_file).tolist()})
    sentence = f"tokenizer.json alone gives this text other ids: {reason}."
    return [Notice("file-differs", sentence, Option.FILE)]


def _ids(backend: Backend, text: str, specials: bool) -> Ints:
    """Encode a text. A failure gives an id that no tokenizer has."""
    try:
        with native_errors("tokenizer.json"):
            if len(text) > PART_LENGTH:  # This cuts the text, and so needs far less memory.
                return backend.encode_with_spans(text, specials).ids
            return backend.encode(text, specials)
    except TokvizError:
        return np.array([-1])


@lru_cache(maxsize=4)
def _partly(view: HuggingFace, file: HuggingFace, *stages: Stage) -> Backend:
    """Return the file's tokenizer with these stages of the folder's."""
    ours, theirs = view.outline, file.outline
    steps = {**theirs.steps, **{stage: ours.steps_of(stage) for stage in stages}}
    added = ours.added if Stage.ADDED_TOKENS in stages else theirs.added
    return file.with_outline(replace(theirs, steps=steps, added=added))


def _reason(view: HuggingFace, file: HuggingFace, stage: Stage, odd_ids: set[int]) -> str:
    """Name the setting behind a stage. `odd_ids` are those that only one side gave the text."""
    config_files = view.config_files or ConfigFiles()
    name = class_of(file, config_files).choice.name
    if keys := [*_deciding_keys(file, config_files, stage)]:
        return f"{CONFIG} sets {listing(keys)}"
    if stage is Stage.ADDED_TOKENS:
        return _added_tokens(view.outline, file.outline, odd_ids)
    stored = file.outline.steps_of(stage)
    limits = [step["type"].lower() for step in stored if step["type"] in ("Truncation", "Padding")]
    if limits and [s for s in stored if s["type"] == "Template"] == view.outline.steps_of(stage):
        return f"AutoTokenizer switches off the file's {' and '.join(limits)}"
    part = "model's settings" if stage is Stage.MODEL else stage.replace("_", "-")
    return f"the folder's class, {name}, replaces the file's {part}"


def _deciding_keys(file: HuggingFace, config_files: ConfigFiles, stage: Stage) -> Iterator[str]:
    """Yield each yes-or-no key of the config whose opposite would give the file's steps."""
    config, in_file = config_files.file(CONFIG), [*file.outline.steps_of(stage)]

    def gives_the_files_steps(settings: dict[str, bool]) -> bool:
        other = ConfigFiles({**config_files.files, CONFIG: {**config, **settings}})
        return [*rebuilt_outline(file, other).steps_of(stage)] == in_file

    if not gives_the_files_steps({}):
        for key, value in config.items():
            if isinstance(value, bool) and gives_the_files_steps({key: not value}):
                yield f"{key} to {str(value).lower()}"


def _added_tokens(ours: Definition, theirs: Definition, odd_ids: set[int]) -> str:
    tokens = {**theirs.added, **ours.added}
    changed = [token for token in tokens if ours.added.get(token) != theirs.added.get(token)]
    changed = [token for token in changed if tokens[token]["id"] in odd_ids] or changed
    if new := [token for token in changed if token not in theirs.added]:
        return f"the config files add {listing(new)}"
    if gone := [token for token in changed if token not in ours.added]:
        return f"the config files leave out {listing(gone)}"
    return f"the config files give {listing(changed)} another id or other flags"
