"""Check whether `AutoTokenizer` runs a folder's `tokenizer.json` as it is. This needs transformers.

tokviz has its own account of the common classes, but the user's version of transformers decides.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec

from tokviz.analysis.diff.folder.loading import byte_order_marks
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.search import search_causes
from tokviz.analysis.lint.finding import Finding
from tokviz.formats.auto.choosing import GENERIC, has_own_code
from tokviz.formats.auto.rebuilding import class_of
from tokviz.formats.engines.auto_tokenizer import auto_pipeline
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing, quoted

CODE = "class-rebuilds-pipeline"

_MOST_IDS = 12
_STAGES = (Stage.NORMALIZER, Stage.PRE_TOKENIZER, Stage.MODEL, Stage.POST_PROCESSOR, Stage.DECODER)
_STAGE_OF_KEY = {
    **dict.fromkeys(["do_lower_case", "strip_accents", "tokenize_chinese_chars"], Stage.NORMALIZER),
    "add_prefix_space": Stage.PRE_TOKENIZER,
}
"""Where the config contradicts the file in such a key, `files-disagree` reports that stage."""


def rebuilt_pipeline(handle: TokenizerHandle) -> tuple[list[Finding], list[str]]:
    """Return the finding, if any, and a notice if the check had to be skipped."""
    backend, config_files = handle.backend, handle.backend.config_files
    is_read = handle.info.format == "huggingface" and handle.file is not None
    if not (is_read and config_files and handle.file and handle.file.name == "tokenizer.json"):
        return [], []
    if has_own_code(config_files):
        return _skipped("the folder has a class of its own, which tokviz never runs.")
    if class_of(backend, config_files).choice.name == GENERIC or handle.info.flavor:
        return [], []
    if handle.spec.roots is not None:
        return _skipped("transformers is not run on uploads, or for a guest.")
    if find_spec("transformers") is None:
        return _skipped("it needs transformers. Run `pip install transformers`.")
    try:
        name, loaded = auto_pipeline(handle.file.parent)
    except TokvizError as error:
        if config_files.errors or byte_order_marks(handle.spec):  # Those are reported already.
            return _skipped("AutoTokenizer cannot load the folder.")
        consequence = "Code that loads the model with transformers stops."
        return [Finding("broken-file", "warning", str(error), consequence, "Correct that.")], []
    if loaded is None:
        return _skipped(f"{name} does not read tokenizer.json.")
    return [*_differences(handle, name, loaded)], []


def _skipped(reason: str) -> tuple[list[Finding], list[str]]:
    return [], [f"The check {CODE} was skipped: {reason}"]


def _differences(handle: TokenizerHandle, name: str, loaded: Backend) -> Iterator[Finding]:
    in_file = _untruncated(handle.backend)
    pair = TokenizerPair.of(in_file, loaded, (handle.origin, name))
    conflicts = " ".join(handle.info.config_conflicts)
    stages = {*_STAGES} - {stage for key, stage in _STAGE_OF_KEY.items() if key in conflicts}
    causes = [cause for cause in search_causes(pair).causes.values() if cause.stage in stages]
    if not causes:
        return

    def ids(backend: Backend, text: str) -> list[int]:
        return list(backend.encode(text, specials=True).tolist())

    causes.sort(key=lambda c: (ids(in_file, c.witness) == ids(loaded, c.witness), not c.witness))
    text = causes[0].witness
    outputs = [ids(backend, text) for backend in (in_file, loaded)]
    if outputs[0] != outputs[1]:
        first, second = (_ids_in_words(output) for output in outputs)
        effect = f"{quoted(text)} gives {first} from the file, and {second} from AutoTokenizer"
    else:
        first, second = (quoted(side.decode(outputs[0], True)) for side in (in_file, loaded))
        effect = f"{quoted(text)} decodes as {first} by the file, and {second} by AutoTokenizer"
    changed = [*dict.fromkeys(cause.stage.replace("_", "-") for cause in causes)]
    lead = f"{name} replaces the {listing(changed, len(changed))} of tokenizer.json: {effect}."
    yield Finding(
        CODE,
        "warning" if outputs[0] != outputs[1] else "info",
        f"{lead} {causes[0].summary}",
        "transformers gives other results than servers and converters that read the file.",
        'If the file is right, set "tokenizer_class" to "PreTrainedTokenizerFast". To see each '
        "difference, compare the folder with transformers:FOLDER.",
        text or None,
        message_with_readings=f"{lead} {causes[0].readable_summary}",
    )


def _untruncated(backend: Backend) -> Backend:
    """Take off truncation and padding, as transformers does on each call, but keep the template."""
    definition = backend.definition
    if not (backend.info.limits_length and definition and definition.build):
        return backend
    steps = definition.steps_of(Stage.POST_PROCESSOR)
    kept = [step for step in steps if step["type"] not in ("Truncation", "Padding")]
    return definition.build(
        replace(definition, steps={**definition.steps, Stage.POST_PROCESSOR: kept})
    )


def _ids_in_words(ids: list[int]) -> str:
    more = f" and {len(ids) - _MOST_IDS:,} more" * (len(ids) > _MOST_IDS)
    return " ".join(map(str, ids[:_MOST_IDS])) + more or "no ids"
