import random
import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokviz
from tests.scale import scaled
from tokviz.building.training.long_words import WordCutter
from tokviz.building.training.recipes import ALPHABETS, FLAVORS
from tokviz.runtime.samples import parallel_samples


@given(st.text("ab \n\t", max_size=40))
def test_no_text_is_lost_and_no_long_word_is_left(text):
    too_long, cutter = re.compile(r"[^ ]{5}|\s{5}"), WordCutter(longest=4)
    parts = cutter.cut([text])
    assert "".join(parts) == text
    assert not any(map(too_long.search, parts))
    assert (len(parts) > 1) == bool(cutter.notices()) == bool(too_long.search(text))


@pytest.mark.slow
@pytest.mark.parametrize("flavor", FLAVORS)
def test_every_flavor_takes_a_huge_word(flavor, run, tmp_path):
    length = scaled(30_000, 300_000)
    word = "".join(random.Random(0).choices(string.ascii_lowercase, k=length))
    (corpus := tmp_path / "corpus").mkdir()
    for group, last in [("eng_Latn", word), ("deu_Latn", "kurz")]:
        (corpus / group).write_text(parallel_samples()[group] + last, encoding="utf-8")
    out = tmp_path / "out"
    status, output = run("train", flavor, "--corpus", corpus, "--vocab-size", 600, "--out", out)
    assert status == 0, output
    assert ("Cut 1 word of over 1,000 characters" in output) == (flavor not in ALPHABETS)
    assert (f"The longest had {length:,}" in output) == (flavor not in ALPHABETS)
    assert flavor in ALPHABETS or tokviz.load(out).vocab_size == 600
