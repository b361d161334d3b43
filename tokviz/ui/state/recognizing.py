"""Tell what a file or a folder is, and so which page opens it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from tokviz.analysis.chat import parsing
from tokviz.corpus import streams
from tokviz.corpus.reading import Corpus, files_under
from tokviz.formats import detect
from tokviz.formats.file_format import json_body, read_head
from tokviz.loading.discovery import discover
from tokviz.loading.ids import parse_ids
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.versions import checkpoints
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, open_binary, read_file
from tokviz.ui.state.corpora import DATA_FILE

Kind = Literal["tokenizer", "run", "data", "conversation", "ids", "workspace", "text"]

KINDS = "a tokenizer, a run of checkpoints, a data set, a conversation, ids, a text or a workspace"

_NEXT_OBJECT = re.compile(r"}\s*\n\s*{")
_MODEL_FILE = re.compile(
    r"(\w+_)?config\.json|(special_tokens_map|added_tokens)\.json|chat_template\.\w+"
    r"|.*\.(model(\.v[0-9]+)?|spm|tiktoken|gguf)"
)


def is_of_a_model(name: str) -> bool:
    """Tell by a file's name that it belongs to a tokenizer or to its model, sound or not."""
    return name.lower() in detect.CUSTOMARY_NAMES or bool(_MODEL_FILE.fullmatch(name.lower()))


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


def _kind_of_folder(folder: Path) -> Kind:
    if not discover(folder):
        names = [file.name for file, _ in zip(files_under(folder), range(5000), strict=False)]
        return "data" if names and not any(map(is_of_a_model, names)) else "tokenizer"
    found = checkpoints(TokenizerSpec(folder))
    # A model's folder can hold a second tokenizer, as in `original` or `onnx`.
    below = [one.name for one in found.versions if one.spec.named.path != folder]
    is_run = len(found.versions) > 1 and (
        len(below) == len(found.versions) or any(re.search("[0-9]", name) for name in below)
    )
    return "run" if is_run or (found.runs and not found.versions) else "tokenizer"


def _kind_of_content(file: Path) -> Kind:
    if (size := file.stat().st_size) <= limits.CHAT_BYTES:
        with suppress(TokvizError):
            text = decode_text(read_file(file), file.name)
            with suppress(TokvizError):
                if parsing.read_conversation(parsing.parse_json(text, ""), "").messages:
                    return "conversation"
            with suppress(TokvizError):
                if len(parse_ids(text)) > ("[" not in text):  # One bare number is a text.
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
