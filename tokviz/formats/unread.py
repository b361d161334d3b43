"""Name the formats that tokviz knows by their looks but does not read, and say what to do."""

import json
import re
from itertools import islice, pairwise
from pathlib import Path

from tokviz.formats.file_format import HEAD_BYTES, read_head
from tokviz.runtime.errors import TokvizError

_WORD_END = b"</w>"
_FEWEST_LINES = 5
_MOST_LINES = 200
_MOST_FILES = 200
_WAY_ROUND = (
    "On the command line or in Python, run the program that uses it as an exec:COMMAND engine "
    "or, if transformers loads its directory, name that as transformers:DIR."
)
_PICKLES = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_PICKLED_ENCODING = (
    "is a pickled tiktoken encoding, as nanochat saves it. tokviz never loads a pickle, since that "
    "can run code. If you trust the file, export it with two lines of Python: "
    '`import pickle, tokviz` and `tokviz.convert(pickle.load(open({name}, "rb")), "tiktoken", '
    '"exported")`. Then name the directory exported.'
)


def describe(path: Path, head: bytes) -> str | None:
    """Return advice on a file that starts with `head`, if its format is known but not read."""
    if head.startswith(_PICKLES) and b"tiktoken.core" in head[:100]:
        return _PICKLED_ENCODING.format(name=json.dumps(str(path), ensure_ascii=False))
    name = _name(head)
    return name and f"looks like {name}, which tokviz does not read. {_WAY_ROUND}"


def describe_directory(directory: Path) -> str | None:
    """Return the name of the first file in a directory that `describe` knows, and its advice."""
    for path in islice(filter(Path.is_file, sorted(directory.glob("[!.]*"))), _MOST_FILES):
        try:
            if description := describe(path, read_head(path)):
                return f"{path.name} {description}"
        except TokvizError:
            continue
    return None


def _name(head: bytes) -> str | None:
    lines = head.splitlines()
    whole = lines[:-1] if len(head) >= HEAD_BYTES else lines
    rows = [*islice(filter(None, map(bytes.split, whole)), _MOST_LINES)]
    if len(rows) < _FEWEST_LINES:
        return None
    marks_word_ends = any(row[1].endswith(_WORD_END) for row in rows if len(row) > 1)
    if rows[0] == [b"#version:", b"0.2"]:
        is_codes = marks_word_ends and all(len(row) == 2 for row in rows)
        return "subword-nmt codes (merges without ids)" if is_codes else None
    if marks_word_ends and all(len(row) == 3 and row[2].isdigit() for row in rows):
        return "fastBPE codes (merges with counts, and without ids)"
    return "a fairseq dictionary (pieces with counts)" if _is_dictionary(rows) else None


def _is_dictionary(rows: list[list[bytes]]) -> bool:
    """Look for distinct pieces with counts that never rise. Some files give all the same count."""
    rows = [row for row in rows if row[-1] != b"#fairseq:overwrite"]
    if not all(len(row) == 2 and re.fullmatch(rb"[0-9]{1,18}", row[1]) for row in rows):
        return False
    falling = all(int(a[1]) >= int(b[1]) for a, b in pairwise(rows))
    return falling and len({row[0] for row in rows}) == len(rows) >= _FEWEST_LINES
