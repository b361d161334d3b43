"""The regexes with which well-known byte-level BPEs cut a text into words."""

from tokviz.formats.assumptions import Assumptions
from tokviz.runtime.errors import TokvizError

_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_BLANKS = r"\s+(?!\S)|\s+"
_DIGITS = r"\p{N}{1,3}"
_START = rf"{_SUFFIX}|{_LEAD}\p{{L}}+"

PATTERNS = {
    "gpt2": rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SIGNS}|{_BLANKS}",
    "cl100k": rf"{_START}|{_DIGITS}|{_SIGNS}[\r\n]*|\s+\z|\s*[\r\n]|{_BLANKS}",
    "llama3": rf"{_START}|{_DIGITS}|{_SIGNS}[\r\n]*|\s*[\r\n]+|{_BLANKS}",
    "qwen2": rf"{_START}|\p{{N}}|{_SIGNS}[\r\n]*|\s*[\r\n]+|{_BLANKS}",
    "o200k": rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}?|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}?"
    rf"|{_DIGITS}|{_SIGNS}[\r\n/]*|\s*[\r\n]+|{_BLANKS}",
}


def choose_pattern(assume: Assumptions, default: str, reason: str) -> str:
    """Return the regex to split with. The user can give a name from `PATTERNS`, or a regex."""
    pattern = assume.choose("pattern", default, reason, [*PATTERNS], free=True)
    if pattern not in PATTERNS and pattern.replace("-", "_").isidentifier():
        raise TokvizError(
            f"No pattern is called {pattern!r}. Give a regex, or one of {', '.join(PATTERNS)}."
        )
    return PATTERNS.get(pattern, pattern)
