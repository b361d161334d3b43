"""Counting through tiktoken gives the ids of the tokenizers library."""

import json
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Tokenizer, normalizers

import tokviz
from tests import real
from tests.byte_level import END, ENGLISH
from tests.scale import thorough
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.ranks import fast_encoder
from tokviz.formats.ranks.fast_encoder import TiktokenEncoder, corpus_encoder

LARGE = 10**9
PARTS = [END, " the", "ing", "rer", " 12", "xyz", "é", "\n", " ", "'s", "\U0010fffe"]


def encoder_of(tokenizer, corpus_bytes=LARGE):
    return corpus_encoder(HuggingFace(Path("small"), json.loads(tokenizer.to_str())), corpus_bytes)


def check(encoder, tokenizer, texts):
    expected = [each.ids for each in tokenizer.encode_batch(texts, add_special_tokens=False)]
    encoded = encoder(texts)
    assert encoded.lengths.tolist() == [*map(len, expected)]
    assert encoded.ids.tolist() == [id for ids in expected for id in ids]


@pytest.fixture(scope="module", params=[True, False], ids=["whole words", "merges only"])
def small(request):
    """Its ids are not in the order of its merges."""
    tokenizer = ENGLISH._replace(pieces=ENGLISH.pieces[::-1]).tokenizer(ignore_merges=request.param)
    encoder = encoder_of(tokenizer)
    assert isinstance(encoder, TiktokenEncoder)
    return encoder, tokenizer


@given(st.lists(st.lists(st.sampled_from(PARTS) | st.text(max_size=3)).map("".join), min_size=1))
@example(["", "a ", " b", "xyz"])
def test_any_texts_get_the_native_ids(small, texts):
    check(*small, texts)


@pytest.mark.slow
def test_a_text_on_which_tiktoken_gives_up_gets_the_native_ids(small):
    check(*small, [" " * 1_100_000 + "a"])


def test_a_small_corpus_and_a_normalizer_stay_with_the_library():
    tokenizer = ENGLISH.tokenizer()
    assert not isinstance(encoder_of(tokenizer, corpus_bytes=100), TiktokenEncoder)
    tokenizer.normalizer = normalizers.NFC()
    assert not isinstance(encoder_of(tokenizer), TiktokenEncoder)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", thorough("roberta"), "smollm2"])
def test_flores_gets_the_native_ids(name, outside_data):
    files = sorted((outside_data / "flores200/devtest").iterdir())
    lines = [line for file in files for line in file.read_text().splitlines()[:100]]
    tokenizer = Tokenizer.from_file(str(real.path(name)))
    encoder = encoder_of(tokenizer)
    assert isinstance(encoder, TiktokenEncoder) or name != "gpt2"
    check(encoder, tokenizer, lines)


def test_stats_are_the_same_either_way(tmp_path, monkeypatch):
    ENGLISH.tokenizer().save(str(tmp_path / "tokenizer.json"))
    corpus = Path(tokviz.__file__).parent.parent / "sample_texts/parallel"
    encoders = []
    monkeypatch.setattr(
        fast_encoder,
        "TiktokenEncoder",
        lambda *given: encoders.append(TiktokenEncoder(*given)) or encoders[-1],
    )
    through_tiktoken = tokviz.stats(tmp_path, corpus=corpus).to_dict()
    monkeypatch.setattr(fast_encoder, "_BYTES_PER_PIECE", LARGE)
    assert tokviz.stats(tmp_path, corpus=corpus).to_dict() == through_tiktoken
    assert len(encoders) == 1
