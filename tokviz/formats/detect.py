"""Tell a file's format from its content, and which files of a directory are tokenizers."""

import re
from enum import IntEnum, auto
from functools import lru_cache
from pathlib import Path

from tokviz.formats import config_files
from tokviz.formats.ranks.rank_file import LINE
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import Stamp, may_read, open_binary, stamp

EXPECTED = (
    "a tokenizer.json, a SentencePiece model, a vocab.json or vocab.txt, a rank file, "
    "a tekken.json or a GGUF file"
)


class Content(IntEnum):
    """In order of preference."""

    DEFINITION = auto()
    TEKKEN = auto()
    SENTENCEPIECE = auto()
    RANKS = auto()
    VOCABULARY_MAP = auto()
    VOCABULARY_LIST = auto()
    GGUF = auto()
    BYTE_CONFIG = auto()
    MERGES = auto()
    """Not a tokenizer by itself."""


# These count even when broken, so that the fault gets reported.
CUSTOMARY_NAMES = {
    "tokenizer.json": Content.DEFINITION,
    "tekken.json": Content.TEKKEN,
    "tokenizer.model": Content.SENTENCEPIECE,
    "sp.model": Content.SENTENCEPIECE,
    "spiece.model": Content.SENTENCEPIECE,
    "sentencepiece.bpe.model": Content.SENTENCEPIECE,
    "sentencepiece.model": Content.SENTENCEPIECE,
    "spm.model": Content.SENTENCEPIECE,
    "vocab.json": Content.VOCABULARY_MAP,
    "vocab.txt": Content.VOCABULARY_LIST,
    "merges.txt": Content.MERGES,
}
_CUSTOMARY_SUFFIXES = {".tiktoken": Content.RANKS, ".gguf": Content.GGUF}

HEAD = 65_536
JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_DEFINITION = re.compile(
    rb'"(?:added_tokens|itos|id_to_char)"\s*:\s*\[|"(?:pre_tokenizer|stoi)"\s*:\s*[{n]'
    rb'|"type"\s*:\s*"(?:BPE|Unigram|WordPiece|WordLevel)"'
)
_TEKKEN = re.compile(rb'"(?:token_bytes|default_num_special_tokens)"\s*:\s*["0-9]')
_BYTE_CONFIG = re.compile(rb'"tokenizer_class"\s*:\s*"(?:ByT5|Perceiver)Tokenizer"')
_MAP = re.compile(rb'\s*(?:"(?:[^"\\]|\\.)*+"\s*:\s*[0-9]+\s*[,}]\s*){8}')
_LETTER_KEY = re.compile(rb'"(?:[^"\\\x80-\xff]|\\u....|[\xc0-\xff][\x80-\xbf]+)"\s*:\s*[0-9]')
_UNKNOWN_LINE = re.compile(rb"(?:\A|[\r\n])(?:\[UNK\]|<unk>)[ \t]*(?:[\r\n]|\Z)")
_LATER_SHARD = re.compile(r"-(?!00001)[0-9]{5}-of-[0-9]{5}\.gguf$")


def identify(head: bytes) -> Content | None:
    if head.startswith(b"GGUF"):
        return Content.GGUF
    if _starts_like_sentencepiece(head):
        return Content.SENTENCEPIECE
    if start := JSON_START.match(head):
        return _identify_json(head, start.end())
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    rows = [row for row in head[:2000].splitlines()[:20] if row.strip()]
    if head.startswith(b"#version"):
        return Content.MERGES
    if len(rows) > 3 and 2 * sum(map(_is_rank, rows)) > len(rows):
        return Content.RANKS
    if _UNKNOWN_LINE.search(head) and sum(len(row.split()) > 1 for row in rows) < 3:
        return Content.VOCABULARY_LIST
    return None


def contents(directory: Path) -> dict[Path, Content]:
    """The files that are tokenizers or parts of one, the preferred one first."""
    try:
        files = sorted(path for path in directory.iterdir() if path.is_file())
    except OSError as error:
        raise TokvizError(f"{directory}: cannot be read: {error.strerror}.") from error
    found = {path: content for path in files if (content := _content(path))}
    names = [*CUSTOMARY_NAMES]

    def preference(path: Path) -> tuple[int, ...]:
        name = path.name.lower()
        return name != names[0], found[path], names.index(name) if name in names else len(names)

    return {path: found[path] for path in sorted(found, key=preference)}


def tokenizer_files(directory: Path) -> list[Path]:
    found = {path: kind for path, kind in contents(directory).items() if kind != Content.MERGES}
    configs = [path for path, kind in found.items() if kind is Content.BYTE_CONFIG]
    return [path for path in found if path not in configs[:-1]]


def _content(path: Path) -> Content | None:
    name = path.name.lower()
    if name.startswith(".") or name == config_files.ADDED or _LATER_SHARD.search(name):
        return None
    by_name = CUSTOMARY_NAMES.get(name) or _CUSTOMARY_SUFFIXES.get(path.suffix.lower())
    if name.endswith(("merges.txt", "vocab.bpe")):
        return Content.MERGES
    return (_identify_file(path, stamp(path)) if may_read(path) else None) or by_name


@lru_cache(maxsize=20_000)
def _identify_file(path: Path, _: Stamp) -> Content | None:
    try:
        with open_binary(path) as file:
            return identify(file.read(HEAD))
    except TokvizError:
        return None


def _identify_json(head: bytes, body: int) -> Content | None:
    if _TEKKEN.search(head):
        return Content.TEKKEN
    if _DEFINITION.search(head):
        return Content.DEFINITION
    if _BYTE_CONFIG.search(head):
        return Content.BYTE_CONFIG
    if _MAP.match(head, body) and len(_LETTER_KEY.findall(head)) >= 3:
        return Content.VOCABULARY_MAP
    return None


def _is_rank(row: bytes) -> bool:
    match = LINE.fullmatch(row)
    return match is not None and len(match[1]) % 4 == 0


def _starts_like_sentencepiece(data: bytes) -> bool:
    """A model opens with its first piece: a spelling, followed by a score or a type."""
    if len(data) < 4 or data[0] != 0x0A or data[2] != 0x0A:
        return False
    size, spelling = data[1], data[3]
    return spelling < size and data[4 + spelling : 5 + spelling] in (b"\x15", b"\x18")
