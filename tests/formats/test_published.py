"""Against ids that others published."""

import pytest

from tests import real
from tests.contract import check_contract


@pytest.mark.parametrize(
    ("name", "vocabulary"), [("gpt2", "gpt-2"), ("bert", "bert-bge"), ("roberta", "roberta-bpe")]
)
def test_llama_cpp_ids(name, vocabulary, outside_data):
    stem = outside_data / "llama-cpp-vocabs" / f"ggml-vocab-{vocabulary}.gguf"
    texts = stem.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = stem.with_suffix(".gguf.out").read_text().splitlines()
    assert len(lines) == 46
    for text, line in zip(texts[:-1], lines, strict=True):  # The last text ends in the separator.
        result = real.load(name).inspect(text, specials=False)
        assert result.ids == [int(id) for id in line.split()]
        check_contract(result)
