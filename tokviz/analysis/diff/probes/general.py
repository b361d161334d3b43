"""Make the probes that suit any change.

`tokviz snapshot` stores some of them, so a change here changes the snapshots that users write.
"""

import random
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, product
from typing import TypeVar

from tokviz.runtime.samples import parallel_samples, topic_samples

T = TypeVar("T")

# A character or two of each class that normalizers and regexes tell apart.
ALPHABET = [
    *"aesAS12 \t\n\r.,'-_(/$",
    *"\x00\x1f\x85\xa0\u200b\u200d\u2028\u3000\ufeff\ufffd▁éİß½²٣中あ한कि\u0301\u0323😀",
]
# Regexes tell fewer classes apart than normalizers do.
_REGEX_ALPHABET = "asA1 \t\n\r.'_/\xa0é中\u0301\u0323▁😀"
_PHRASES = [
    *["it's", "IT'S", "we'll", "They'Re", "I'd've", "don't", "do not", "a 's", "a n't", "a . b"],
    *["a , b ? c ! d ' e", "camelCase", "HTTPServer", "snake_case", "a.b.c", "3.14", "1,000,000"],
    *["a  1", "a \n b", "a\r\nb", " \n\n ", "!\n\n", "a/\n", "``a''", "<0x41>", "##a", "a</w>"],
    *["Vie\u0323\u0302t", "e\u0302\u0323", "ΟΔΟΣ", "ｶﾞ"],
    *["👨‍👩‍👧", "👍🏽", "\U0001f999", "\U000e0067"],
]
_RUN_LENGTHS = [*range(3, 18), 24, 32, 33, 64, 65, 101, 257]
_TOKEN_NEIGHBOURS = ["", " ", "a", "\n", "  ", "a ", " a", "."]
_SAMPLE_CHARACTERS = 600
_TEXTS_PER_PACK = 48
_PIECES_PER_RANDOM_TEXT = 6
_PIECES_PER_ALPHABET = 200
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}

_FIRST_IDEOGRAPH = "\u3400"
# Where all characters of a block behave alike, a step takes only a sample.
_SWEPT_CODE_POINTS = [
    range(0x3400),
    range(0x3400, 0xA000, 32),  # CJK ideographs
    range(0xA000, 0xAC00),
    range(0xAC00, 0xD7B0, 32),  # Hangul syllables
    range(0xD7B0, 0xD800),
    range(0xE000, 0xF900, 512),  # Private use
    range(0xF900, 0x20000),
    range(0x20000, 0x33500, 64),  # More CJK ideographs
    range(0x2F800, 0x2FA20),  # Those of them that normalize to others
    range(0xE0000, 0xE01F0),  # Tags and variation selectors
    range(0x40000, sys.maxunicode, 0x8000),
]
_UNASSIGNED_STEP = 16


def everyday() -> list[str]:
    """Return phrases, sample texts, single characters and runs of one character.

    The most telling come first, for an engine that is too slow to take them all.
    """
    runs = [unit * length for unit in "a1 \n\t.-" for length in _RUN_LENGTHS]
    runs += [_mixed_digits(length) for length in _RUN_LENGTHS]
    return [
        "",
        "a",
        " a",
        "a ",
        " ".join(_PHRASES),
        "".join(ALPHABET),
        *_sample_texts(),
        *_PHRASES,
        *ALPHABET,
        *runs,
        *(f"a{run}a" for run in runs),
    ]


def varied_texts() -> list[str]:
    """Return three texts that hold many different tokens between them."""
    return [" ".join(_PHRASES), "".join(ALPHABET), _sample_texts()[0]]


def character_pairs() -> list[str]:
    """Return every class of character before every other."""
    return ["".join(pair) for pair in product(ALPHABET, repeat=2)]


def character_triples() -> list[str]:
    """Return three classes of character in a row, which matter only to regexes."""
    return ["".join(triple) for triple in product(_REGEX_ALPHABET, repeat=3)]


def around(token: str) -> list[str]:
    """Return an added token beside, and in the forms of, what its flags react to."""
    texts = [before + token + after for before in _TOKEN_NEIGHBOURS for after in _TOKEN_NEIGHBOURS]
    forms = dict.fromkeys([token, token.upper(), token.lower(), token.translate(_FULL_WIDTH)])
    texts += forms
    texts += [f"a {form} a" for form in forms]
    return [*texts, token * 2, f"{token} {token}"]


def packed(texts: Sequence[str], separator: str = " ", size: int = _TEXTS_PER_PACK) -> list[str]:
    """Join short texts into fewer long ones, which are quicker to encode."""
    return [separator.join(texts[at : at + size]) for at in range(0, len(texts), size)]


def unicode_sweep() -> list[str]:
    """Return each character after a space, between letters, decomposed, and before a mark."""
    characters = _swept_characters()
    decompositions = (unicodedata.normalize("NFD", character) for character in characters)
    decomposed = [form for form in decompositions if len(form) > 1]
    marks_reversed = [form[0] + form[1:][::-1] for form in decomposed if len(form) > 2]
    return [
        *packed([f"{c} a{c}a" for c in characters]),
        *packed(decomposed + marks_reversed),
        *packed([f"{c}\u0301{c}1{c}." for c in characters if c < _FIRST_IDEOGRAPH]),
    ]


def random_concatenations(piece_texts: Sequence[str], count: int) -> list[str]:
    """Return pieces end to end, the same on every run, to test merges across every boundary."""
    choose = random.Random(0).choices
    alphabet_copies = len(piece_texts) // _PIECES_PER_ALPHABET + 1
    pool = list(piece_texts) + ALPHABET * alphabet_copies
    return ["".join(choose(pool, k=_PIECES_PER_RANDOM_TEXT)) for _ in range(count)]


def long_texts(lengths: Iterable[int], filler: str) -> list[str]:
    """Return texts just past each length, in tokens. One is marked, to show which end is cut."""
    return [start + filler * (length + 2) for length in lengths for start in ("", "a ")]


def even_sample(items: Sequence[T], most: int) -> Sequence[T]:
    """Return evenly spaced items, `most` at most."""
    return items[:: len(items) // most + 1]


def _sample_texts() -> list[str]:
    translations = [text[:_SAMPLE_CHARACTERS] for text in parallel_samples().values()]
    return [*topic_samples().values(), *translations]


def _mixed_digits(length: int) -> str:
    return "".join(str(n * 7 % 10) for n in range(length))


@cache
def _swept_characters() -> list[str]:
    """Return the characters of `_SWEPT_CODE_POINTS`, with only a sample of the unassigned."""
    characters = map(chr, chain(*_SWEPT_CODE_POINTS))
    return [
        character
        for character in characters
        if unicodedata.category(character) != "Cn" or ord(character) % _UNASSIGNED_STEP == 0
    ]
