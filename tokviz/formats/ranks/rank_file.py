"""tiktoken's rank files: a piece in base64 and its rank on each line."""

import binascii
import json
import re
from pathlib import Path
from typing import Any

from tokviz.formats.file_format import FileFormat, TokenizerFile, first_lines
from tokviz.formats.huggingface.spelling import flatten
from tokviz.formats.patterns import choose_pattern
from tokviz.formats.ranks.backend import Ranks, RankTable
from tokviz.formats.ranks.specials import choose_specials
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG, ConfigFiles
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import read_object

_LINE = re.compile(rb"[ \t]*([A-Za-z0-9+/]+={0,2}|=)[ \t]+([0-9]{1,18})[ \t]*")

# By the number of ranks: the encoding, and the names of its pattern and its specials.
_KNOWN = {
    50_256: ("r50k_base", "gpt2", "gpt2"),
    50_257: ("Whisper", "gpt2", "none"),
    50_280: ("p50k_base", "gpt2", "gpt2"),
    100_256: ("cl100k_base", "cl100k", "cl100k"),
    128_000: ("Llama 3", "llama3", "llama3"),
    151_643: ("Qwen", "qwen2", "qwen2"),
    199_998: ("o200k_base", "o200k", "o200k"),
    200_000: ("Llama 4", "o200k", "none"),
}


def _recognizes(head: bytes) -> bool:
    """Tell whether most of the first lines are a piece in base64 and a number."""
    lines = first_lines(head)
    matches = [match for match in map(_LINE.fullmatch, lines) if match and len(match[1]) % 4 == 0]
    return len(lines) > 3 and 2 * len(matches) > len(lines)


def _open(file: TokenizerFile) -> Backend:
    """Read the ranks. The file holds neither the pattern nor the specials, so those are assumed.

    They come from the files beside it, or else from the known encoding with as many ranks.
    """
    ranks = parse_ranks(str(file.path), file.data)
    # Each of these two is a default value and the reason for it.
    pattern, specials = ("cl100k", "a guess"), ("none", "since nothing names any")
    if len(ranks) in _KNOWN:
        encoding, pattern_name, specials_name = _KNOWN[len(ranks)]
        reason = f"since {encoding} has as many ranks"
        pattern = pattern_name, reason
        specials = _known_specials(file.path, ranks, specials_name, reason)

    tokenizer_json = _tokenizer_json_beside(file.path)
    pattern = _configured_pattern(file.config_files, tokenizer_json) or pattern
    if added := _configured_specials(file.config_files, tokenizer_json, set(ranks.values())):
        specials = json.dumps(added, ensure_ascii=False), "from the files beside it"

    assume = file.assume
    table = RankTable(
        ranks,
        pattern=choose_pattern(assume, *pattern),
        specials=choose_specials(assume, *specials, len(ranks)),
        specials_match=True,
    )
    return Ranks(file.path, "tiktoken", table)


def parse_ranks(origin: str, data: bytes) -> dict[bytes, int]:
    """Return each piece's rank, or name the first line that is wrong."""
    ranks: dict[bytes, int] = {}
    taken: set[int] = set()
    for number, line in enumerate(data.splitlines(), 1):
        if not line.strip():
            continue
        fault = "it is not a piece in base64 and a rank"
        if (match := _LINE.fullmatch(line)) and (len(match[1]) % 4 == 0 or match[1] == b"="):
            piece, rank = binascii.a2b_base64(match[1]), int(match[2])
            if piece not in ranks and rank not in taken:
                ranks[piece] = rank
                taken.add(rank)
                continue
            fault = f"an earlier line has the same {'piece' if piece in ranks else 'rank'}"
        raise TokvizError(
            f"{origin}, line {number}: {fault}. Correct it or, if the file was cut, copy it again."
        )
    return ranks


def _known_specials(path: Path, ranks: dict[bytes, int], name: str, reason: str) -> tuple[str, str]:
    """Refine the default and its reason, where encodings with as many ranks differ in specials."""
    if name == "llama3":
        return name, "as in Llama 3; those of Llama 3.1 and later differ, and are llama3.1"
    if len(ranks) == 50_257 and ranks.get(b"") == 50_256:  # Whisper's last piece is empty.
        return "whisper", reason
    if len(ranks) == 50_256 and path.name == "gpt2.tiktoken":
        if path.with_name("multilingual.tiktoken").is_file():
            return "whisper", "since Whisper's multilingual.tiktoken lies beside it"
        return name, "as in GPT-2; those of Whisper's English models differ, and are whisper"
    return name, reason


def _tokenizer_json_beside(path: Path) -> dict[str, Any]:
    try:
        return read_object(path.with_name("tokenizer.json"))
    except TokvizError:  # It is a tokenizer of its own, and says what is wrong when it is opened.
        return {}


def _configured_specials(
    config_files: ConfigFiles, tokenizer_json: dict[str, Any], taken: set[int]
) -> dict[str, int]:
    """Return the added tokens of the config files, or else of tokenizer.json, with free ids."""
    added = {t.content: t.id for t in config_files.added if t.id is not None and t.id not in taken}
    try:
        return added or {
            t["content"]: t["id"] for t in tokenizer_json["added_tokens"] if t["id"] not in taken
        }
    except (KeyError, TypeError):
        return {}


def _configured_pattern(
    config_files: ConfigFiles, tokenizer_json: dict[str, Any]
) -> tuple[str, str] | None:
    """Return the split pattern that the files beside it state, and the file that does."""
    for key in ("pat_str", "pattern"):
        if isinstance(pattern := config_files.config.get(key), str):
            return pattern, f"from {CONFIG}"
    try:
        (step,) = (s for s in flatten(tokenizer_json["pre_tokenizer"]) if s.get("use_regex", True))
        split = "gpt2" if step["type"] == "ByteLevel" else step["pattern"]["Regex"]
        return split, "from tokenizer.json"
    except (AttributeError, KeyError, TypeError, ValueError):  # It does not cut with one regex.
        return None


FORMAT = FileFormat(name="rank file", recognizes=_recognizes, open=_open, suffixes=(".tiktoken",))
