"""Probes that suit any change."""

import random
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, product

from tokviz.runtime.samples import parallel_samples, topic_samples

# A character or two of each class that normalizers and regexes tell apart.
ALPHABET = [
    *"aesAS12 \t\n\r.,'-_(/$",
    *"\x00\x1f\x85\xa0\u200b\u200d\u2028\u3000\ufeff\ufffd▁éİß½²٣中あ한कि\u0301\u0323😀",
]
_PHRASES = [
    *["it's", "IT'S", "we'll", "They'Re", "I'd've", "don't", "do not", "a 's", "a n't", "a . b"],
    *["a , b ? c ! d ' e", "camelCase", "HTTPServer", "snake_case", "a.b.c", "3.14", "1,000,000"],
    *["a  1", "a \n b", "a\r\nb", " \n\n ", "!\n\n", "a/\n", "``a''", "<0x41>", "##a", "a</w>"],
    *[
        "Vie\u0323\u0302t",
        "e\u0302\u0323",
        "ΟΔΟΣ",
        "ｶﾞ",
        "👨‍👩‍👧",
        "👍🏽",
        "\U0001f999",
        "\U000e0067",
    ],
]
_RUN_LENGTHS = [*range(3, 18), 24, 32, 33, 64, 65, 101, 257]
_PACKED = 48


def everyday() -> list[str]:
    """The most telling first, for an engine too slow to take them all."""
    samples = [*topic_samples().values(), *(t[:600] for t in parallel_samples().values())]
    runs = [*(unit * n for unit in "a1 \n\t.-" for n in _RUN_LENGTHS)]
    runs += ["".join(str(n * 7 % 10) for n in range(length)) for length in _RUN_LENGTHS]
    return [
        *["", "a", " a", "a ", " ".join(_PHRASES), "".join(ALPHABET), *samples, *_PHRASES],
        *ALPHABET,
        *runs,
        *(f"a{run}a" for run in runs),
    ]


def mixtures(length: int) -> list[str]:
    """Three in a row matter to regexes, which tell fewer classes apart."""
    alphabet = ALPHABET if length < 3 else [*"asA1 \t\n\r.'_/\xa0é中\u0301\u0323▁😀"]
    return [*map("".join, product(alphabet, repeat=length))]


def around(token: str) -> list[str]:
    """An added token beside what its flags react to."""
    sides = ["", " ", "a", "\n", "  ", "a ", " a", "."]
    forms = dict.fromkeys([token, token.upper(), token.lower(), _full_width(token)])
    plain = [before + token + after for before in sides for after in sides]
    return [*plain, *forms, *(f"a {form} a" for form in forms), token * 2, f"{token} {token}"]


def packed(texts: Sequence[str], separator: str = " ", size: int = _PACKED) -> list[str]:
    return [separator.join(texts[at : at + size]) for at in range(0, len(texts), size)]


def unicode_sweep() -> list[str]:
    """Each character after a space and between letters, and each in its decomposed forms."""
    characters = _characters()
    decomposed = [d for c in characters if len(d := unicodedata.normalize("NFD", c)) > 1]
    reordered = [d[0] + d[:0:-1] for d in decomposed if len(d) > 2]
    return [
        *packed([f"{c} a{c}a" for c in characters]),
        *packed([*decomposed, *reordered]),
        *packed([f"{c}\u0301{c}1{c}." for c in characters if c < "\u3400"]),
    ]


def shuffles(surfaces: Sequence[str], count: int) -> Iterator[str]:
    """Pieces end to end, which puts merges across every kind of boundary to the test."""
    choose = random.Random(0).choices
    pool = [*surfaces, *ALPHABET * (len(surfaces) // 200 + 1)]
    return ("".join(choose(pool, k=6)) for _ in range(count))


def long_texts(lengths: Iterable[int], filler: str) -> list[str]:
    """Just past each length, in tokens. One end is marked, to show which end is cut."""
    return [start + filler * (length + 2) for length in lengths for start in ("", "a ")]


def _full_width(text: str) -> str:
    return text.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)})


@cache
def _characters() -> list[str]:
    """Of the blocks whose characters all behave alike, and of unassigned ones, a sample."""
    stretches = [
        *[
            range(0x3400),
            range(0x3400, 0xA000, 32),
            range(0xA000, 0xAC00),
            range(0xAC00, 0xD7B0, 32),
        ],
        *[range(0xD7B0, 0xD800), range(0xE000, 0xF900, 512), range(0xF900, 0x20000)],
        *[range(0x20000, 0x33500, 64), range(0x2F800, 0x2FA20), range(0xE0000, 0xE01F0)],
        range(0x40000, sys.maxunicode, 0x8000),
    ]
    characters = map(chr, chain(*stretches))
    return [c for c in characters if unicodedata.category(c) != "Cn" or ord(c) % 16 == 0]
