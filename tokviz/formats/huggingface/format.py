"""Recognise and open a `tokenizer.json`."""

import re
from dataclasses import replace

from tokviz.formats.file_format import FileFormat, TokenizerFile, json_body
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.huggingface.conflicts import config_conflicts
from tokviz.model.backend import Backend

_TELLING_KEYS = re.compile(
    rb'"added_tokens"\s*:\s*\[|"pre_tokenizer"\s*:\s*[{n]'
    rb'|"type"\s*:\s*"(?:BPE|Unigram|WordPiece|WordLevel)"'
)


def _open(file: TokenizerFile) -> Backend:
    backend = HuggingFace(file.path, file.json, file.text)
    conflicts = config_conflicts(backend, file.json, file.config_files)
    backend.info = replace(backend.info, config_conflicts=conflicts, flags_specials=True)
    return backend


FORMAT = FileFormat(
    name="tokenizer.json",
    recognizes=lambda head: bool(_TELLING_KEYS.search(json_body(head))),
    open=_open,
    file_names=("tokenizer.json",),
    accepts_json=lambda file: isinstance(file.json.get("model"), dict),
)
