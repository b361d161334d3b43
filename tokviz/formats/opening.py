"""From a file to the backend for its format."""

import codecs
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokviz.formats import detect
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.bare import ctc
from tokviz.formats.bare.builder import checked_ids
from tokviz.formats.bare.byte_config import open_byte_config
from tokviz.formats.bare.merges import open_merges
from tokviz.formats.bare.word_piece import open_word_piece
from tokviz.formats.characters import Characters
from tokviz.formats.code_points import CodePoints
from tokviz.formats.config_files import FILES, ConfigFiles
from tokviz.formats.detect import EXPECTED, Content
from tokviz.formats.gguf.backend import open_gguf
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.huggingface.conflicts import config_conflicts
from tokviz.formats.ranks.rank_file import open_rank_file
from tokviz.formats.ranks.tekken import open_tekken
from tokviz.formats.roles import with_roles
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.model.backend import Backend
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, open_binary, read_file
from tokviz.runtime.json_files import parse_object

_RECORD_THEIR_ROLES = ("sentencepiece", "tekken")


def open_file(path: Path, assume: Assumptions) -> Backend:
    if path.is_file():  # A pipe can be read only once.
        with open_binary(path) as file:
            if detect.identify(file.read(4)) is Content.GGUF:
                return open_gguf(path, assume)
    config_files = ConfigFiles(path.parent)
    backend = _open(path, read_file(path), config_files, assume)
    backend.info = with_roles(backend, config_files, backend.info.format in _RECORD_THEIR_ROLES)
    return backend


def _open(path: Path, data: bytes, config_files: ConfigFiles, assume: Assumptions) -> Backend:
    content = detect.identify(data[: detect.HEAD])
    if content is Content.SENTENCEPIECE:
        return SentencePieceModel(path, data)
    if content is Content.RANKS:
        return open_rank_file(path, data, config_files, assume)
    if detect.JSON_START.match(data) or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _open_json(path, decode_text(data, str(path)), config_files, assume)
    _refuse_stand_ins(path, data)
    content = content or detect.identify(data) or detect.CUSTOMARY_NAMES.get(path.name.lower())
    if content is Content.VOCABULARY_LIST:
        return open_word_piece(path, decode_text(data, str(path)), config_files, assume)
    if content is Content.MERGES:
        return open_file(_companion(path, Content.VOCABULARY_MAP, "vocab.json"), assume)
    raise TokvizError(f"{path}: not a tokenizer. Expected {EXPECTED}.")


def _open_json(path: Path, text: str, config_files: ConfigFiles, assume: Assumptions) -> Backend:
    definition = parse_object(path, text)
    kind = str(definition.get("type", "")).lower()
    if isinstance(definition.get("model"), dict):
        backend = HuggingFace(path, definition, text)
        found = config_conflicts(backend, definition, config_files)
        backend.info = replace(
            backend.info,
            notices=[*backend.info.notices, *found],
            config_conflicts=found,
            flags_specials=True,
        )
        return backend
    if kind == "codepoint" or isinstance(definition.get("id_to_char"), list):
        return CodePoints(path, definition)
    if kind == "char" or isinstance(definition.get("itos"), list):
        return Characters(path, definition)
    if isinstance(definition.get("config"), dict) and isinstance(definition.get("vocab"), list):
        return open_tekken(path, definition)
    if str(definition.get("tokenizer_class")) in ("ByT5Tokenizer", "PerceiverTokenizer"):
        return open_byte_config(path, config_files, assume)
    if path.name in FILES:
        raise TokvizError(f"{path}: a config file, not a tokenizer. Name its directory instead.")
    if definition and all(isinstance(v, dict) and _is_map(v) for v in definition.values()):
        ids = ctc.choose_language(path, definition, config_files, assume)
        return ctc.open_ctc(path, ids, config_files, assume)
    if _is_map(definition):
        return _open_map(path, checked_ids(path, definition), config_files, assume)
    raise TokvizError(f"{path}: this JSON is not a tokenizer. Expected {EXPECTED}.")


def _is_map(entries: dict[str, Any]) -> bool:
    """From pieces to ids. Every such vocabulary has single characters."""
    return sum(len(piece) == 1 and type(id) is int for piece, id in entries.items()) >= 2


def _open_map(
    path: Path, ids: dict[str, int], config_files: ConfigFiles, assume: Assumptions
) -> Backend:
    if (
        ctc.is_ctc(ids, config_files)
        and Content.MERGES not in detect.contents(path.parent).values()
    ):
        return ctc.open_ctc(path, ids, config_files, assume)
    merges_file = _companion(path, Content.MERGES, "merges.txt")
    _refuse_stand_ins(merges_file, read_file(merges_file))
    return open_merges(path, ids, merges_file, config_files, assume)


def _companion(path: Path, content: Content, usual_name: str) -> Path:
    """Of several, the one that is named alike, as `de-merges.txt` is for `de-vocab.json`."""
    found = [file for file, kind in detect.contents(path.parent).items() if kind is content]
    found = [file for file in found if file != path]
    alike = [file for file in found if _family(file) == _family(path)]
    if len(alike) == 1 or len(found) == 1:
        return (alike or found)[0]
    if found:
        raise TokvizError(
            f"{path}: it could go with {' or '.join(file.name for file in found)}. "
            "Put each pair in a directory of its own."
        )
    raise TokvizError(f"{path}: its {usual_name} is missing. Put that in the same directory.")


def _family(path: Path) -> str:
    return path.stem.lower().replace("vocab", "").replace("merges", "")


def _refuse_stand_ins(path: Path, data: bytes) -> None:
    """What a failed download or checkout leaves in a file's place."""
    start = data[:200].removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if not data.removeprefix(codecs.BOM_UTF8).strip():
        raise TokvizError(f"{path}: the file is empty. Copy or download it again.")
    if start.startswith(b"version https://git-lfs"):
        raise TokvizError(f"{path}: a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    if start.startswith((b"<!doctype html", b"<html")):
        raise TokvizError(f"{path}: a web page, not the file itself. Download the raw file.")
