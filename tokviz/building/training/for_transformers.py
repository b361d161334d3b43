"""Add the files with which `AutoTokenizer` loads a trained directory, with its ids and roles."""

import json
import shutil
from pathlib import Path

from tokviz.building.auto_config import first_config
from tokviz.building.destination import SENTENCEPIECE_MODEL
from tokviz.formats import exporting
from tokviz.formats.detect import FOR_TRANSFORMERS
from tokviz.loading.handle import open_spec
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.config_files import CONFIG, VERSIONED_FILES


def add_files_for_transformers(folder: Path) -> None:
    """Write the config, and the tokenizer again if transformers cannot find or read its file."""
    handle = open_spec(TokenizerSpec(folder))
    assert handle.file
    files = {CONFIG: first_config(handle.backend)}
    if handle.info.format == "sentencepiece":
        shutil.copyfile(handle.file, folder / SENTENCEPIECE_MODEL)
    elif handle.info.format != "huggingface":
        files[CONFIG][VERSIONED_FILES] = [FOR_TRANSFORMERS]
        files[FOR_TRANSFORMERS] = exporting.tokenizer_json(handle.backend)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")
