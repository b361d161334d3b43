"""Tell a file's format from its content."""

import codecs
import re
from pathlib import Path

from tokviz.core import limits
from tokviz.core.backend import Backend
from tokviz.core.errors import TokvizError
from tokviz.core.files import decode_text, read_file
from tokviz.formats.characters import Characters
from tokviz.formats.code_points import CodePoints
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.json_files import parse_object
from tokviz.formats.sentencepiece_model import SentencePieceModel

EXPECTED = "a tokenizer.json, a SentencePiece model, or a character or code-point vocabulary"

# In order of preference. These count even when broken, so that the fault gets reported.
CUSTOMARY_NAMES = (
    "tokenizer.json",
    "tokenizer.model",
    "sp.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
)

_HEAD = 65_536
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_JSON_KEYS = re.compile(
    rb'"(?:added_tokens|itos|id_to_char)"\s*:\s*\[|"(?:pre_tokenizer|stoi)"\s*:\s*[{n]'
    rb'|"type"\s*:\s*"(?:BPE|Unigram|WordPiece|WordLevel)"'
)


def open_file(path: Path) -> Backend:
    data = read_file(path, limits.TOKENIZER_FILE_BYTES)
    if _starts_like_sentencepiece(data):
        return SentencePieceModel(path, data)
    if _JSON_START.match(data) or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _open_json(path, decode_text(data, str(path)))
    if not data.strip():
        raise TokvizError(f"{path}: the file is empty.")
    if data.startswith(b"version https://git-lfs"):
        raise TokvizError(f"{path}: a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    raise TokvizError(f"{path}: not a tokenizer. Expected {EXPECTED}.")


def tokenizer_files(directory: Path) -> list[Path]:
    """The files in a directory that seem to be tokenizers, the preferred one first."""
    try:
        files = sorted(path for path in directory.iterdir() if path.is_file())
    except OSError as error:
        raise TokvizError(f"{directory}: cannot be read: {error.strerror}.") from error
    heads = {path: _head(path) for path in files if not path.name.startswith(".")}
    ranks = {name: rank for rank, name in enumerate(CUSTOMARY_NAMES)}
    found = [path for path, head in heads.items() if path.name.lower() in ranks or _seems_one(head)]
    return sorted(
        found,
        key=lambda path: (
            path.name.lower() != CUSTOMARY_NAMES[0] and not _JSON_START.match(heads[path]),
            ranks.get(path.name.lower(), len(ranks)),
        ),
    )


def _open_json(path: Path, text: str) -> Backend:
    definition = parse_object(path, text)
    kind = str(definition.get("type", "")).lower()
    if isinstance(definition.get("model"), dict):
        return HuggingFace(path, definition, text)
    if kind == "codepoint" or isinstance(definition.get("id_to_char"), list):
        return CodePoints(path, definition)
    if kind == "char" or isinstance(definition.get("itos"), list):
        return Characters(path, definition)
    raise TokvizError(
        f'{path}: this JSON is not a tokenizer: it has no "model", "itos" or "id_to_char". '
        f"Expected {EXPECTED}."
    )


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD)
    except OSError:
        return b""


def _seems_one(head: bytes) -> bool:
    is_json = _JSON_START.match(head) and _JSON_KEYS.search(head)
    return bool(is_json) or _starts_like_sentencepiece(head)


def _starts_like_sentencepiece(data: bytes) -> bool:
    """A model opens with its first piece: a spelling, followed by a score or a type."""
    if len(data) < 4 or data[0] != 0x0A or data[2] != 0x0A:
        return False
    size, spelling = data[1], data[3]
    return spelling < size and data[4 + spelling : 5 + spelling] in (b"\x15", b"\x18")
