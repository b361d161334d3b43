"""A token on the Inspect page is explained as it was encoded."""

import pytest

import tokviz
from tokviz.analysis.explain.shown import explainer
from tokviz.loading.chosen import ChosenTokenizer, inspect_chosen


def explained(name, text, bos=False, as_yaml=False, preprocess=None):
    """Return each token with its explanation."""
    choice = ChosenTokenizer(tokviz.load(name)._handle, bos, False, preprocess, None)
    outcome = inspect_chosen(choice, text, True, as_yaml)
    tokens = outcome[0].tokens
    assert tokens
    return [(token, explainer(choice, outcome, at, True)()) for at, token in enumerate(tokens)]


def test_the_two_of_a_doubled_bos_have_their_own_reasons():
    (first, inserted), (second, typed), *_ = explained("demo:chat", "<s>Hi")
    assert (first.id, first.start) == (second.id, second.start)
    assert not inserted.reasons
    assert "did not choose" in inserted.note
    assert typed.reasons[0].pieces == ["<s>"]


def test_tokens_that_one_character_became_are_told_apart():
    found = explained("demo:bpe", "∬", preprocess="match")  # NFKC makes it two integral signs.
    assert len({(token.start, token.id) for token, _ in found}) < len(found)
    assert [why.focus for _, why in found] == [*range(len(found))]


@pytest.mark.parametrize("preprocess", [None, "match"])
def test_yaml_is_explained_scalar_by_scalar(preprocess):
    text = f'name: "The\\tRiver"\nlist:\n  - the the\n  - {"river " * 15}end\nlong: {"x" * 300}\n'
    *chosen, (last, replaced) = explained("demo:yaml", text, as_yaml=True, preprocess=preprocess)
    assert last.piece == "[LONG_VALUE]"
    assert "The value long has 300 characters" in replaced.note
    for token, why in chosen:
        assert why.reasons[0].pieces[why.focus] == token.piece
        assert ":" not in why.text
    assert any("list[1] was encoded on its own, cut to 64" in why.note for _, why in chosen)
