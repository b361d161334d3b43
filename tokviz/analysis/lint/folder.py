"""Open a tokenizer's folder as other loaders do: by its other files, and with transformers."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

from tokviz.analysis.diff.folder.loading import byte_order_marks
from tokviz.formats.auto.choosing import GENERIC, has_own_code
from tokviz.formats.auto.rebuilding import class_of
from tokviz.formats.config_files import config_paths
from tokviz.formats.detect import CUSTOMARY_NAMES, STAND_INS, tokenizer_files
from tokviz.formats.engines.auto_tokenizer import auto_pipeline
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.model.backend import Backend
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, may_read, stamp


class AutoLoad(NamedTuple):
    """What the installed `AutoTokenizer` makes of a folder. Empty if it runs the file as it is."""

    name: str = ""
    pipeline: Backend | None = None
    why_skipped: str = ""
    error: str = ""


def other_files(handle: TokenizerHandle) -> Iterator[TokenizerHandle | TokvizError]:
    """Open each other tokenizer file in the directory that a loader might read instead.

    If the user named a file, only customary names count: others may be unrelated tokenizers.
    """
    named, loaded = handle.spec.path, handle.file
    if named is None or loaded is None or (loaded == named and loaded.name not in CUSTOMARY_NAMES):
        return
    with confined(handle.spec.roots):
        files = tokenizer_files(loaded.parent)
    read = {loaded.name, *handle.info.other_files, *(STAND_INS if handle.info.flavor else ())}
    for file in files:
        if file.name not in read and (named.is_dir() or file.name in CUSTOMARY_NAMES):
            try:
                yield open_spec(replace(handle.spec, path=file, assume=()))
            except TokvizError as error:
                yield error


def dead_links(handle: TokenizerHandle) -> dict[str, str]:
    """Describe each config file that is a link to nothing, by its name. Loaders pass over those."""
    with confined(handle.spec.roots):
        paths = [*filter(may_read, config_paths(handle.file.parent))] if handle.file else []
    return {
        path.name: f"{path.name} is a link to a file that does not exist."
        for path in paths
        if path.is_symlink() and not stamp(path)
    }


def auto_load(handle: TokenizerHandle) -> AutoLoad:
    """Load the folder with transformers, whose version decides what a class does to the file."""
    file, config_files = handle.file, handle.backend.config_files
    is_json = handle.info.format == "huggingface" and file and file.name == "tokenizer.json"
    if not (is_json and file and config_files):
        return AutoLoad()
    if has_own_code(config_files):
        return AutoLoad(why_skipped="the folder has a class of its own, which tokviz never runs.")
    if class_of(handle.backend, config_files).choice.name == GENERIC or handle.info.flavor:
        return AutoLoad()
    if handle.spec.roots is not None:
        return AutoLoad(why_skipped="transformers is not run on uploads, or for a guest.")
    if find_spec("transformers") is None:
        return AutoLoad(why_skipped="it needs transformers. Run `pip install transformers`.")
    try:
        name, pipeline = auto_pipeline(file.parent)
    except TokvizError as error:
        if config_files.errors or byte_order_marks(handle.spec):  # Those are reported already.
            return AutoLoad(why_skipped="AutoTokenizer cannot load the folder.")
        return AutoLoad(error=str(error))
    return AutoLoad(name, pipeline, "" if pipeline else f"{name} does not read tokenizer.json.")
