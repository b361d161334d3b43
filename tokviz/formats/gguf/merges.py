"""llama.cpp takes any merge; the tokenizers library, only one within the vocabulary."""

from collections.abc import Iterable

from tokviz.formats.gguf.header import Header
from tokviz.formats.gguf.vocabulary import PREFIX

Merges = list[str] | list[tuple[str, str]]


def read_merges(header: Header) -> list[str]:
    """Return the merges without repeats: llama.cpp ranks the first, the library the last."""
    merges = header.strings(f"{PREFIX}merges")
    return merges if len(set(merges)) == len(merges) else list(dict.fromkeys(merges))


def can_try_unchecked(merges: list[str], ids: dict[str, int]) -> bool:
    """Tell whether the library will report a bad merge itself, which is much faster.

    It skips one that starts with `#version`, and panics at one longer than every token.
    """
    try:
        too_long = _longest(merges) > _longest(ids) + 1
    except UnicodeEncodeError:
        return False
    return not too_long and "#version" not in "".join(merges)


def usable(merges: list[str], ids: dict[str, int]) -> list[tuple[str, str]]:
    pairs = []
    for merge in merges:
        at = merge.find(" ", 1)
        left, right = merge[:at], merge[at + 1 :]
        if at > 0 and left in ids and right in ids and left + right in ids:
            pairs.append((left, right))
    return pairs


def _longest(texts: Iterable[str]) -> int:
    return max(map(len, map(str.encode, texts)), default=0)
