import json

import pytest
from hypothesis import given

import tokviz
from tests import real
from tests.contract import texts
from tokviz.analysis.diff.disagreements import compare


def disagreements(text, *tokenizers):
    comparison = compare([tokenizer.inspect(text) for tokenizer in tokenizers])
    spans = zip(comparison.start, comparison.end, strict=True)
    return [text.encode()[a:b].decode() for a, b in spans], comparison.summary


def code_points(tmp_path, characters):
    path = tmp_path / characters
    path.write_text(json.dumps({"type": "codepoint", "id_to_char": list(characters)}))
    return tokviz.load(path)


@pytest.mark.slow
def test_other_cuts_disagree():
    found = disagreements("in 2024 the cat", real.load("gpt2"), real.load("smollm2"))
    assert found == ([" 2024"], "1 disagreement")


@pytest.mark.slow
def test_where_a_discarded_space_goes_is_no_disagreement():
    found = disagreements("the cat", real.load("gpt2"), real.load("bert"))
    assert found == ([], "Same cuts, different ids")


def test_a_loss_on_one_side_disagrees(tmp_path):
    assert disagreements("abc", code_points(tmp_path, "ab"), tokviz.load("bytes"))[0] == ["c"]


def test_swapped_ids_in_one_vocabulary_disagree(tmp_path):
    old, new = code_points(tmp_path, "abcde"), code_points(tmp_path, "abced")
    assert disagreements("abcde", old, new)[0] == ["d", "e"]


@pytest.mark.slow
@given(texts)
def test_a_tokenizer_agrees_with_itself(text):
    assert disagreements(text, real.load("t5"), real.load("t5")) == ([], "Same ids")


@pytest.fixture(scope="module")
def parity_aware():
    return tokviz.load("demo:pa")


@pytest.mark.slow
@given(text=texts)
def test_lossless_sides_disagree_wherever_their_tokens_do(parity_aware, text):
    results = [real.load("gpt2").inspect(text), parity_aware.inspect(text)]
    a, b = ({(token.start, token.end) for token in result.tokens} for result in results)
    comparison = compare(results)
    marked = {
        at for span in zip(comparison.start, comparison.end, strict=True) for at in range(*span)
    }
    assert marked >= {at for span in a ^ b for at in range(*span)}
