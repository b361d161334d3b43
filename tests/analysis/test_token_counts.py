"""A text that no space cuts is counted in overlapping parts, with the number of the whole."""

import random

import pytest
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

import tokviz
from tests.byte_level import ENGLISH, Vocabulary, write_ranks
from tokviz.analysis import token_counts
from tokviz.analysis.token_counts import Source, count_tokens
from tokviz.formats.patterns import PATTERNS
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import SAMPLE_TEXTS

SAMPLES = "".join(file.read_text("utf-8") for file in sorted(SAMPLE_TEXTS.glob("parallel/*_*.txt")))
WITHOUT_SPACES = "".join(
    random.Random(0).choices(["the", "ring", "中", "12", "\n", "é,"], k=20_000)
)


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    for name, size in {"CHARACTERS": 6000, "AHEAD": 500, "_SHORT_BYTES": 5000}.items():
        monkeypatch.setattr(token_counts, name, size)
    monkeypatch.setattr(limits, "SENTENCEPIECE_BYTES", 30_000)


def count(tokenizer, text):
    """Return the number and the notices' codes. The limit for one text is below its size."""
    chunks = [text[at : at + 3001] for at in range(0, len(text), 3001)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "TEXT_BYTES", 30_000)
        assert len(text.encode()) > limits.TEXT_BYTES
        counts = count_tokens(tokenizer._handle, [Source("text", chunks, size=None)])
    return counts.tokens, [notice.code for notice in counts.notices]


@pytest.mark.parametrize("text", [SAMPLES[:60_000], WITHOUT_SPACES], ids=["spaces", "none"])
@pytest.mark.parametrize("name", ["demo:bpe", "demo:instruct", "bytes", "demo:unigram"])
def test_the_parts_add_up_to_the_whole(name, text):
    tokenizer = tokviz.load(name)
    whole = len(tokenizer._handle.backend.encode(text, specials=False))
    assert count(tokenizer, text) == (whole, ["counted-in-overlaps"] * (name == "demo:unigram"))


@pytest.mark.parametrize("text", ["1" * 50_000, "x" + "1" * 50_003, WITHOUT_SPACES], ids=len)
def test_digits_keep_their_groups_in_a_rank_file(text, tmp_path):
    ranks = Vocabulary(["11", "111", *ENGLISH.pieces], []).ranks
    tokenizer = tokviz.load(write_ranks(tmp_path / "ranks", ranks, {}, PATTERNS["cl100k"]))
    tokens, codes = count(tokenizer, text)
    assert tokens == len(tokenizer.encode(text))
    assert "counted-in-overlaps" not in codes


def test_a_token_that_swallows_white_space_is_awaited():
    native = ENGLISH.tokenizer()
    native.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    text = "a\n" * 2000 + "\n" * 25_000 + "<mask>" + "a\n" * 9000
    assert count(tokviz.load(native), text) == (len(native.encode(text)), [])


@pytest.mark.parametrize(
    ("name", "text"),
    [("llama3", "a\n" + " " * 20_000 + "\n"), ("o200k", "ª" + "A" * 20_000 + "a")],
    ids=["spaces", "capitals"],
)
def test_the_end_of_a_run_can_change_its_start(name, text, tmp_path):
    ranks = Vocabulary(["\n ", "  ", "ª", "ªA", "AA"], []).ranks
    tokenizer = tokviz.load(write_ranks(tmp_path / "ranks", ranks, {}, PATTERNS[name]))
    for start in (text, text[:5] + text[6:]):
        whole = start + WITHOUT_SPACES
        assert count(tokenizer, whole)[0] == len(tokenizer.encode(whole))


def test_a_long_word_below_the_limit_is_passed():
    native = Tokenizer(models.WordLevel({"?": 0, "a": 1}, "?"))
    native.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    assert count(tokviz.load(native), "b" * 27_000 + "\na" * 20_000) == (20_001, [])


def test_a_token_longer_than_the_limit_is_refused():
    whole_words = tokviz.load(Tokenizer(models.WordLevel({"?": 0}, "?")))
    with pytest.raises(TokvizError, match="one huge word"):
        count(whole_words, WITHOUT_SPACES)
