"""The regexes with which well-known byte-level BPEs cut a text into words."""

from typing import NamedTuple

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
    "qwen3.5": rf"{_SUFFIX}|{_LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}"
    rf"| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|{_BLANKS}",
    "o200k": rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}?|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}?"
    rf"|{_DIGITS}|{_SIGNS}[\r\n/]*|\s*[\r\n]+|{_BLANKS}",
}

TEKKEN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|\p{{N}}|{_SIGNS}[\r\n/]*"
    rf"|\s*[\r\n]+|{_BLANKS}"
)
CLIP_WORDS = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
WORDS_WITH_MARKS = rf" ?[\p{{L}}\p{{M}}]+| ?\p{{N}}+| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+|{_BLANKS}"
"""For the BPEs that tokviz trains. GPT-2's cuts at each mark, so no merge makes Hindi cheap."""
DIGITS_THEN_GPT2 = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+|\p{{N}}|{_SIGNS}|\s+(?![^\s\p{{N}}])|\s+"
"""One regex for two steps: each digit is cut off, and GPT-2's regex splits what lies between."""


class KnownPattern(NamedTuple):
    """Regexes that cut every text alike, and leave no character out."""

    name: str
    portable: tuple[str, ...]
    """These mean the same to the tokenizers library and to tiktoken."""
    tiktoken_only: tuple[str, ...] = ()
    """The tokenizers library reads `$` and `{1,3}+` otherwise."""


# Regexes for one language can still cut differently, as `a|ab` and `ab|a` do. So each of these is
# tested in both libraries, on every code point.
KNOWN_PATTERNS = [
    KnownPattern(
        "GPT-2's",
        (PATTERNS["gpt2"], rf"'(?:[sdmt]|ll|ve|re)| ?\p{{L}}+| ?\p{{N}}+|{_SIGNS}|{_BLANKS}"),
        (rf"'(?:[sdmt]|ll|ve|re)| ?\p{{L}}++| ?\p{{N}}++|{_SIGNS}+|\s++$|\s+(?!\S)|\s",),
    ),
    KnownPattern(
        "cl100k's",
        (PATTERNS["cl100k"],),
        (
            rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}+\p{{L}}++|{_DIGITS}+|{_SIGNS}+[\r\n]*+|\s++$"
            r"|\s*[\r\n]|\s+(?!\S)|\s",
        ),
    ),
    KnownPattern("Llama 3's", (PATTERNS["llama3"],)),
    KnownPattern("Qwen2's", (PATTERNS["qwen2"],)),
    KnownPattern("o200k's", (PATTERNS["o200k"],)),
    KnownPattern("Tekken's", (TEKKEN,)),
    KnownPattern("tokviz's own", (WORDS_WITH_MARKS,)),
]


def known_pattern(pattern: str, in_tiktoken: bool) -> KnownPattern | None:
    """Find a regex in `KNOWN_PATTERNS`, as tiktoken or else as the tokenizers library reads it."""
    for known in KNOWN_PATTERNS:
        if pattern in known.portable or (in_tiktoken and pattern in known.tiktoken_only):
            return known
    return None


def choose_pattern(assume: Assumptions, default: str, reason: str) -> str:
    """Return the regex to split with. The user can give a name from `PATTERNS`, or a regex."""
    pattern = assume.choose("pattern", default, reason, [*PATTERNS], free=True)
    if pattern not in PATTERNS and pattern.replace("-", "_").isidentifier():
        raise TokvizError(
            f"No pattern is called {pattern!r}. Give a regex, or one of {', '.join(PATTERNS)}."
        )
    return PATTERNS.get(pattern, pattern)
