"""Each spelling of a known regex cuts alike, in the tokenizers library and in tiktoken."""

import sys
from itertools import pairwise, product

import pytest
import tiktoken
from tokenizers import Regex, pre_tokenizers

from tests.scale import scaled
from tokviz.formats.patterns import DIGITS_THEN_GPT2, KNOWN_PATTERNS, PATTERNS
from tokviz.formats.ranks.regex_engines import classes_agree
from tokviz.model.byte_alphabet import unspell_bytes

# One of each class that a known regex tells apart, and the letters of the contractions.
_CLASSES = " \t\n\r'slSa\u01c5\u02b0中\u03011!/"
SHORT_TEXTS = [
    *map("".join, product(_CLASSES, repeat=3)),
    *map("".join, product(" \n\ra1!", repeat=5)),
    *(f"a'{a}{b}x" for a, b in product("sdmtlverSDMTLVERſ", repeat=2)),
]


def words_in_tokenizers(pattern, texts):
    split = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    return [[word.encode() for word, _ in split.pre_tokenize_str(text)] for text in texts]


def words_in_tiktoken(pattern, texts, expected):
    """Cut by tiktoken. It shows no words, but a word that has a rank is one token.

    Neighbouring words get a rank together too, so that a missing cut shows.
    """
    words = [bytes([byte]) for byte in range(256)]
    for cut in expected:
        words += [*cut, *map(b"".join, pairwise(cut))]
    ranks = {word: rank for rank, word in enumerate(dict.fromkeys(words))}
    encoding = tiktoken.Encoding("cut", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return [encoding.decode_tokens_bytes(encoding.encode_ordinary(text)) for text in texts]


def check_spellings(known, texts):
    first, *others = known.portable
    expected = words_in_tokenizers(first, texts)
    assert [b"".join(words).decode() for words in expected] == texts
    for pattern in others:
        assert words_in_tokenizers(pattern, texts) == expected
    for pattern in (*known.portable, *known.tiktoken_only):
        assert words_in_tiktoken(pattern, texts, expected) == expected


@pytest.mark.parametrize("known", KNOWN_PATTERNS, ids=lambda known: known.name)
def test_short_texts_are_cut_alike(known):
    check_spellings(known, SHORT_TEXTS)


@pytest.mark.slow
@pytest.mark.parametrize("known", KNOWN_PATTERNS, ids=lambda known: known.name)
def test_code_points_are_cut_alike(known):
    """The thorough profile tries all. The sample has each white space, of which U+3000 is last."""
    assert classes_agree(known.portable[0])
    step = scaled(53, 1)
    points = [*range(0x3001), *range(0x3001, 0xD800, step)]
    points += range(0xE000, sys.maxunicode + 1, step)
    blocks = (points[start : start + 4096] for start in range(0, len(points), 4096))
    check_spellings(known, ["".join(f"a{chr(point)}" for point in block) for block in blocks])


@pytest.mark.parametrize(
    ("pattern", "first_steps"),
    [(PATTERNS["gpt2"], []), (DIGITS_THEN_GPT2, [pre_tokenizers.Digits(individual_digits=True)])],
    ids=["ByteLevel", "Digits, ByteLevel"],
)
def test_one_regex_cuts_as_the_library_s_own_steps(pattern, first_steps):
    steps = pre_tokenizers.Sequence([*first_steps, pre_tokenizers.ByteLevel(False)])
    cut = map(steps.pre_tokenize_str, SHORT_TEXTS)
    expected = [[unspell_bytes(word) for word, _ in words] for words in cut]
    assert words_in_tokenizers(pattern, SHORT_TEXTS) == expected
