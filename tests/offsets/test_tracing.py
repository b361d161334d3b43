import re
import unicodedata
from functools import partial

import pytest
from hypothesis import given

from tests.contract import texts
from tokviz.offsets.tracing import trace

NFKC = partial(unicodedata.normalize, "NFKC")
COLLAPSE = partial(re.sub, r"\s+", " ")


def origins(original, *steps):
    alignment = trace(original, steps)
    spans = zip(alignment.low, alignment.high, strict=True)
    return list(zip(alignment.text, (original[a:b] for a, b in spans), strict=True))


@pytest.mark.parametrize(
    ("original", "step", "expected"),
    [
        ("ﬁe\u0301", NFKC, [("f", "ﬁ"), ("i", "ﬁ"), ("é", "e\u0301")]),
        ("aㄱㅏ", NFKC, [("a", "a"), ("가", "ㄱㅏ")]),
        ("ΟΣ", str.lower, [("ο", "Ο"), ("ς", "Σ")]),
        (" a b ", str.strip, [("a", "a"), (" ", " "), ("b", "b")]),
        ("a\n\tb", COLLAPSE, [("a", "a"), (" ", "\n\t"), ("b", "b")]),
        ("ab", "▁{}".format, [("▁", ""), ("a", "a"), ("b", "b")]),
    ],
)
def test_each_character_is_traced_to_its_origin(original, step, expected):
    assert origins(original, step) == expected


def test_a_long_text_is_traced_as_finely_as_a_short_one():
    unit = "E\u0301" + " " * 70 + "ΟΣ!"
    steps = NFKC, str.lower, COLLAPSE
    assert origins(unit * 300, *steps) == origins(unit, *steps) * 300


@given(texts)
def test_origins_are_in_order(original):
    alignment = trace(original, [NFKC, str.strip, str.lower, COLLAPSE])
    assert alignment.text == COLLAPSE(NFKC(original).strip().lower())
    assert len(alignment.low) == len(alignment.text)
    assert list(alignment.low) == sorted(alignment.low)
    assert all(alignment.low <= alignment.high)
