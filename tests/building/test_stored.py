"""Directories that version 1 wrote. They are never trained again."""

from pathlib import Path

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

import tokviz

STORED = Path(__file__).with_name("trained-v1")
TEXT = "the cab 🦙"


def test_the_flavors_give_the_native_ids():
    unigram, bpe = (tokviz.load(STORED / flavor) for flavor in ("unigram", "bpe"))
    assert (unigram.name, bpe.name) == ("unigram_starved", "bpe_starved")
    pieces = SentencePieceProcessor(str(STORED / "unigram/sp.model"))
    merges = Tokenizer.from_file(str(STORED / "bpe/tokenizer.json"))
    assert unigram.encode(TEXT, bos=True, eos=True) == [1, *pieces.encode(TEXT), 2]
    assert bpe.encode(TEXT, bos=True, eos=True) == [1, *merges.encode(TEXT).ids, 2]


@pytest.mark.parametrize(
    ("flavor", "text", "ids"), [("char", "c?a<|end|>", [2, 0, 3]), ("codepoint", "c?a", [3, 0, 1])]
)
def test_the_alphabets(flavor, text, ids):
    assert tokviz.load(STORED / flavor).encode(text) == ids
