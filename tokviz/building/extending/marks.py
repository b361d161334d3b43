r"""Make a pre-tokenizer count a script's combining marks as letters.

GPT-2's regex and its heirs cut a word at each vowel sign, and no piece can cross a cut.

>>> print(with_marks(r" ?\p{L}+|[^\s\p{L}]+", r"\u093e"))
 ?[\p{L}\u093e]+|[^\s\p{L}\u093e]+
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from itertools import groupby

from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.spelling import flatten
from tokviz.formats.patterns import PATTERNS
from tokviz.model.definition import Step

_LETTER = r"\p{L}"
_REGEX_PART = re.compile(r"\\p\{L\}|\\.|.", re.DOTALL)
_BLOCK = 0x80
"""Unicode keeps a script's marks together, within one or two blocks of this size."""
_LEAST_SHARE = 0.01
_OF_EMOJI = re.compile("[\ufe00-\ufe0f\u20e3]")


def marks_of(characters: Mapping[str, int]) -> str:
    """Return the marks of the corpus's scripts, written for a regex's character class."""
    blocks: Counter[int] = Counter()
    for character, count in characters.items():
        if _is_mark(character):
            blocks[ord(character) // _BLOCK] += count
    least = blocks.total() * _LEAST_SHARE
    starts = sorted(block * _BLOCK for block, count in blocks.items() if count >= least)
    codes = [c for start in starts for c in range(start, start + _BLOCK) if _is_mark(chr(c))]
    runs = (list(run) for _, run in groupby(enumerate(codes), lambda pair: pair[1] - pair[0]))
    return "".join("-".join(map(_escape, sorted({run[0][1], run[-1][1]}))) for run in runs)


def joining(pre_tokenizer: Step | None, marks: str) -> Step | None:
    """Return the pre-tokenizer with these marks wherever one of its regexes has letters."""
    joined: list[Step] = []
    for step in flatten(pre_tokenizer):
        if step["type"] == "ByteLevel" and step.get("use_regex", True):
            if step["add_prefix_space"]:  # After the split, it would add one to every word.
                joined.append(steps.metaspace("always", marker=" "))
            joined.append(steps.split(with_marks(PATTERNS["gpt2"], marks)))
            joined.append(step | {"use_regex": False, "add_prefix_space": False})
        elif step["type"] == "Split" and "Regex" in step["pattern"]:
            regex = with_marks(step["pattern"]["Regex"], marks)
            joined.append(step | {"pattern": {"Regex": regex}})
        else:
            joined.append(step)
    return steps.sequence("pre_tokenizer", joined)


def with_marks(regex: str, marks: str) -> str:
    parts, depth = [], 0
    for part in _REGEX_PART.findall(regex):
        depth = max(0, depth + (part == "[") - (part == "]"))
        if part == _LETTER:
            parts.append(part + marks if depth else f"[{part}{marks}]")
        else:
            parts.append(part)
    return "".join(parts)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M") and not _OF_EMOJI.match(character)


def _escape(code: int) -> str:
    """Regex engines agree on the escape of four digits, but on no longer one."""
    return f"\\u{code:04x}" if code <= 0xFFFF else chr(code)
