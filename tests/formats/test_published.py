"""Against ids and counts that others published."""

import pytest

import tokviz
from tests import real
from tests.contract import check_contract

# Petrov, La Malfa, Torr and Bibi (NeurIPS 2023): GPT-2, XLM-RoBERTa and UTF-8 bytes on FLORES-200.
FLORES = {
    "eng_Latn": (52_567, 59_656, 259_396),
    "arb_Arab": (231_316, 70_160, 413_881),
    "zho_Hans": (168_850, 57_887, 240_075),
    "hin_Deva": (392_092, 74_861, 661_374),
}


@pytest.mark.parametrize(
    ("name", "vocabulary"), [("gpt2", "gpt-2"), ("bert", "bert-bge"), ("roberta", "roberta-bpe")]
)
def test_llama_cpp_ids(name, vocabulary, outside_data):
    stem = outside_data / "llama-cpp-vocabs" / f"ggml-vocab-{vocabulary}.gguf"
    texts = stem.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = stem.with_suffix(".gguf.out").read_text().splitlines()
    assert len(lines) == 46
    for text, line in zip(texts, lines, strict=False):
        result = real.load(name).inspect(text, specials=False)
        assert result.ids == [int(id) for id in line.split()]
        check_contract(result)


@pytest.mark.parametrize("language", FLORES)
def test_flores_token_counts(language, outside_data):
    files = [
        outside_data / "flores200" / part / f"{language}.{part}" for part in ("dev", "devtest")
    ]
    text = " ".join(line for file in files for line in file.read_bytes().decode().split("\n"))
    tokenizers = real.load("gpt2"), real.load("xlmr"), tokviz.load("bytes")
    counts = tuple(
        tokenizer.inspect(text, specials=False).counts.tokens for tokenizer in tokenizers
    )
    assert counts == FLORES[language]
