import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import tokviz
from tests.contract import check_accounting
from tokviz.loading.rules.yaml_fields import inspect_yaml

YAML = tokviz.load("demo:yaml")


@pytest.mark.parametrize(
    ("role", "length", "kept"),
    [("key", 300, 300), ("value", 64, 64), ("value", 65, 64), ("value", 255, 64)],
)
def test_keys_are_whole_and_values_are_cut_by_characters(role, length, kept):
    result = YAML.inspect("é" * length, role=role)
    assert result.ids == YAML.encode("é" * kept)
    assert result.losses == [("truncated", 2 * kept, 2 * length)] * (kept < length)


def test_a_long_value_is_one_token():
    result = YAML.inspect("é" * 256, role="value")
    assert [token[:6] for token in result.tokens] == [(3, "[LONG_VALUE]", b"", 0, 512, "special")]
    assert result.losses == [("rewritten", 0, 512)]


def test_the_rule_names_the_tokens_that_it_misses():
    with pytest.raises(ValueError, match=r"needs \[UNK\], \[MASK\], \[LONG_VALUE\] "):
        tokviz.load("demo:small-bpe").inspect("a", role="key")


def test_each_scalar_is_encoded_in_its_role():
    document = (
        f"é: &x 'it''s'\r\nlist:  # note\r\n- {'b' * 70}\r\n- *x\r\n- k: |\r\n    {'c' * 300}\r\n"
    )
    result, fields = inspect_yaml(document, YAML.inspect)
    assert [(field.path, field.role, field.outcome) for field in fields] == [
        *[("é", "key", "whole"), ("é", "value", "whole"), ("list", "key", "whole")],
        *[("list[0]", "value", "cut"), ("list[2].k", "key", "whole")],
        ("list[2].k", "value", "replaced"),
    ]
    parts = ["é", "it's", "list", "b" * 64, "k"]
    assert result.ids == [*(id for part in parts for id in YAML.encode(part)), 3]
    lost = [loss for loss in result.losses if loss.kind != "separator"]
    assert [loss.kind for loss in lost] == ["truncated", "rewritten"]
    assert document.encode()[lost[0].start : lost[0].end] == b"b" * 6


scalars = st.text(min_size=1, max_size=20) | st.text("ab \n", min_size=60, max_size=300)


@given(
    st.dictionaries(scalars, scalars, max_size=4), st.booleans(), st.sampled_from([None, *"'\"|>"])
)
def test_any_style_gives_the_ids_of_the_loaded_values(mapping, flow, style):
    document = yaml.safe_dump(mapping, default_flow_style=flow, default_style=style)
    result, _ = inspect_yaml(document, YAML.inspect)
    assert result.ids == [
        id
        for key, value in yaml.safe_load(document).items()
        for id in YAML.inspect(key, role="key").ids + YAML.inspect(value, role="value").ids
    ]
    check_accounting(result)


@pytest.mark.parametrize(
    ("document", "cause"),
    [("a: 1\n b: 2", "line 2"), ("a: \x01", "control"), ("[" * 300, "nested")],
)
def test_bad_yaml_says_where(document, cause):
    with pytest.raises(ValueError, match=cause):
        inspect_yaml(document, YAML.inspect)
