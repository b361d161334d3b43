"""Recognise a `vocab.json`, and open it as BPE with its merges or else as a CTC vocabulary."""

import re
from typing import Any

from tokviz.formats.bare import ctc, merges
from tokviz.formats.bare.builder import checked_ids
from tokviz.formats.file_format import FileFormat, TokenizerFile, json_body
from tokviz.model import config_files
from tokviz.model.backend import Backend

_EIGHT_ENTRIES = re.compile(rb'\s*(?:"(?:[^"\\]|\\.)*+"\s*:\s*[0-9]+\s*[,}]\s*){8}')
_ONE_CHARACTER_KEY = re.compile(
    rb'"(?:[^"\\\x80-\xff]|\\u....|[\xc0-\xff][\x80-\xbf]+)"\s*:\s*[0-9]'
)


def _recognizes(head: bytes) -> bool:
    """Look for a map to numbers. Unlike other such maps, a vocabulary has single characters."""
    body = json_body(head)
    return bool(_EIGHT_ENTRIES.match(body)) and len(_ONE_CHARACTER_KEY.findall(body)) >= 3


def _accepts(file: TokenizerFile) -> bool:
    if file.path.name in config_files.FILES:  # added_tokens.json maps tokens to ids too.
        return False
    return _has_a_vocabulary_per_language(file.json) or _is_vocabulary(file.json)


def _open(file: TokenizerFile) -> Backend:
    if _has_a_vocabulary_per_language(file.json):
        return ctc.open_ctc(file, ctc.choose_language(file))
    ids = checked_ids(file.path, file.json)
    if ctc.is_ctc(ids, file.config_files) and not file.siblings(merges.FORMAT.name):
        return ctc.open_ctc(file, ids)
    return merges.open_merges(file, ids)


def _is_vocabulary(entries: dict[str, Any]) -> bool:
    return sum(len(piece) == 1 and type(id) is int for piece, id in entries.items()) >= 2


def _has_a_vocabulary_per_language(entries: dict[str, Any]) -> bool:
    return bool(entries) and all(
        isinstance(value, dict) and _is_vocabulary(value) for value in entries.values()
    )


FORMAT = FileFormat(
    name="vocab.json",
    recognizes=_recognizes,
    open=_open,
    file_names=("vocab.json",),
    accepts_json=_accepts,
)
