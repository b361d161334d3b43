"""Tell what a file or a folder is, and so which page opens it."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

from tokviz.analysis.chat import parsing
from tokviz.corpus import streams
from tokviz.corpus.reading import Corpus, files_under
from tokviz.formats import detect
from tokviz.formats.file_format import json_body, read_head
from tokviz.formats.folder_files import ADAPTER_CONFIG
from tokviz.loading.discovery import discover
from tokviz.loading.ids import parse_ids
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.versions import checkpoints
from tokviz.model.config_files import CONFIG
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, open_binary, read_file
from tokviz.ui.state.corpora import DATA_FILE

Kind = Literal["tokenizer", "run", "data", "conversation", "ids", "workspace", "text"]

KINDS = "a tokenizer, a run of checkpoints, a data set, a conversation, ids, a text or a workspace"

_MODEL_CONFIGS = (CONFIG, ADAPTER_CONFIG)
_LEADING_ZERO = re.compile(r"\b0[0-9]")
_BESIDE_DATA = re.compile(r".*\.(idx|index|loss|metadata)|(dataset_\w+|state)\.json")
_NEXT_OBJECT = re.compile(r"}\s*\n\s*{")
_MODEL_FILE = re.compile(
    r"(\w+_)?config\.json|(special_tokens_map|added_tokens)\.json|chat_template\.\w+"
    r"|.*\.(model(\.v[0-9]+)?|spm|tiktoken|gguf)"
)


def is_of_a_model(name: str) -> bool:
    """Tell by a file's name that it belongs to a tokenizer or to its model, sound or not."""
    return name.lower() in detect.CUSTOMARY_NAMES or bool(_MODEL_FILE.fullmatch(name.lower()))


def is_a_model_folder(names: Collection[str]) -> bool:
    """Tell by its files' names that a folder is a model's. A data set can have a config too."""
    own = [name.lower() for name in names if is_of_a_model(name)]
    if any(name in _MODEL_CONFIGS or not name.endswith("config.json") for name in own):
        return True
    return bool(own) and not any(DATA_FILE.fullmatch(name) for name in names)


def kind_of(path: Path) -> Kind:
    """Recognize what exists at a path. What only looks like a tokenizer fails when it is opened."""
    if path.is_dir():
        return _kind_of_folder(path)
    if is_of_a_model(path.name) or detect.is_recognized(path):
        return "tokenizer"
    if detect.is_snapshot(path):
        raise TokvizError(f"{path.name}: this is a snapshot. Run `tokviz check` on it.")
    if path.suffix == ".tokviz" or json_body(read_head(path)).startswith(b'"tokviz_workspace"'):
        return "workspace"
    if streams.inner_suffix(path) == ".txt" or not DATA_FILE.fullmatch(path.name):
        return _kind_of_content(path)
    return "data"


def is_of_a_data_set(file: Path) -> bool:
    """Tell a folder's data from its scripts, keys and settings, which an upload must not keep."""
    if DATA_FILE.fullmatch(file.name) or _BESIDE_DATA.fullmatch(file.name):
        return True
    with suppress(TokvizError):
        return _kind_of_content(file) != "text"
    return False


def _kind_of_folder(folder: Path) -> Kind:
    if not discover(folder):
        names = [file.name for file, _ in zip(files_under(folder), range(5000), strict=False)]
        return "data" if names and not is_a_model_folder(names) else "tokenizer"
    found = checkpoints(TokenizerSpec(folder))
    # Only numbers give an order. A model's folder can hold a second tokenizer, as in `original`.
    below = [one.name for one in found.versions if one.spec.named.path != folder]
    is_run = len(found.versions) > 1 and any(re.search("[0-9]", name) for name in below)
    return "run" if is_run or (found.runs and not found.versions) else "tokenizer"


def _kind_of_content(file: Path) -> Kind:
    if (size := file.stat().st_size) <= limits.CHAT_BYTES:
        with suppress(TokvizError):
            text = decode_text(read_file(file), file.name)
            with suppress(TokvizError):
                if parsing.read_conversation(parsing.parse_json(text, ""), "").messages:
                    return "conversation"
            with suppress(TokvizError):
                # Two bare numbers are a text, and so is 1,000,000.
                if len(parse_ids(text)) > 2 * ("[" not in text) and not _LEADING_ZERO.search(text):
                    return "ids"
            if text.lstrip().startswith("{") and not _NEXT_OBJECT.search(text):
                return "text"  # One object is no data set.
    with open_binary(file) as opened, streams.unpacked(opened, file.name) as content:
        rows = Corpus([file], named_from=file.parent).row_file(file, content)
    if rows is None and not DATA_FILE.fullmatch(file.name):
        raise TokvizError(f"{file.name}: not {KINDS}.")
    is_packed = streams.inner_suffix(file) != file.suffix.lower()
    is_text = rows and rows.container == "text" and size <= limits.TEXT_BYTES and not is_packed
    return "text" if is_text else "data"
