"""Compare the Unicode tables of two regex engines: the tokenizers library's, and tiktoken's.

Each follows the Unicode version that it was built with, so this depends on what is installed.
"""

import re
import sys
from functools import cache

import numpy as np
from tokenizers import Regex, normalizers

_CLASS = re.compile(r"\\p\{\w+\}|\\s")
_LETTERS_IN_ANY_CASE = "(?i:[sdmtlver])"


def classes_agree(pattern: str) -> bool:
    """Tell whether each class in a known pattern holds the same characters in both."""
    classes = sorted({*_CLASS.findall(pattern), *[_LETTERS_IN_ANY_CASE] * ("(?i:" in pattern)})
    return all(map(_agrees_everywhere, classes))


@cache
def _agrees_everywhere(character_class: str) -> bool:
    points = np.r_[:0xD800, 0xE000 : sys.maxunicode + 1]  # Without the surrogates.
    return _agrees(character_class, points.astype("<u4").tobytes().decode("utf-32-le"))


def _agrees(character_class: str, characters: str) -> bool:
    """Have each engine keep the members. tiktoken drops whatever its pattern does not match."""
    import tiktoken  # Most runs never need it.

    single_bytes = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding(
        "class", pat_str=character_class, mergeable_ranks=single_bytes, special_tokens={}
    )
    members = bytes(encoding.encode_ordinary(characters)).decode()
    others = Regex(f"(?:(?!{character_class})[\\s\\S]){{1,1000}}")
    return bool(members == normalizers.Replace(others, "").normalize_str(characters))
