import unicodedata

import pytest
from hypothesis import given

import tokviz
from scripts.demos import train_demos
from tests.contract import texts
from tokviz.runtime.resources import DEMOS
from tokviz.runtime.samples import parallel_samples

FLAVORS = {flavor: tokviz.load(f"demo:{flavor}") for flavor in ("unigram", "bpe", "pa")}


@pytest.mark.slow
def test_the_shipped_demos_are_what_training_gives(tmp_path):
    train_demos(tmp_path)
    text = "".join(parallel_samples().values())
    assert sorted(p.name for p in tmp_path.iterdir()) == sorted(p.name for p in DEMOS.iterdir())
    for directory in tmp_path.iterdir():
        assert tokviz.load(directory).encode(text) == tokviz.load(DEMOS / directory.name).encode(
            text
        )


def test_parity_aware_training_evens_out_the_languages():
    def spread(flavor):
        counts = [len(FLAVORS[flavor].encode(text)) for text in parallel_samples().values()]
        return max(counts) / min(counts)

    assert spread("pa") < 1.1 < spread("bpe")


@pytest.mark.parametrize("flavor", FLAVORS)
@given(text=texts.filter(lambda text: "▁" not in text and "<" not in text))
def test_the_flavors_lose_nothing(flavor, text):
    result = FLAVORS[flavor].inspect(text)
    assert (result.losses, result.decoded) == ([], text)


def test_the_parallel_samples_are_parallel():
    samples = parallel_samples().values()
    assert {len(text.splitlines()) for text in samples} == {40}
    assert all(unicodedata.is_normalized("NFC", text) for text in samples)
